// Package cherry describes the Cherry Servers API: its servers, plans and errors, and what can be read from it.
// The client is under internal/fleet, which alone may order and delete.
package cherry

import (
	"context"
	"fmt"
	"strconv"
)

// PageSize is the number of items asked for at a time.
const PageSize = 100

// Reader is all that the product reads from Cherry Servers.
type Reader interface {
	// CheckProject proves that the key works and may see the project.
	CheckProject(ctx context.Context, project int) error
	// TeamOf finds the team that owns a project. IsNotFound holds for the error if none does.
	TeamOf(ctx context.Context, project int) (int, error)
	// Credit reads what a team has left to spend.
	Credit(ctx context.Context, team int) (Credit, error)
	// Plans lists the catalogue at a team's prices, or at list prices for team 0.
	Plans(ctx context.Context, team int) ([]Plan, error)
	// SSHKeys lists the ids of the keys that an order in the project may name.
	SSHKeys(ctx context.Context, project int) ([]int, error)
	// Servers lists the whole project. A listing short of the API's own total is an error.
	Servers(ctx context.Context, project int) ([]Server, error)
	// Server reads one server. IsNotFound holds for the error once it is gone.
	Server(ctx context.Context, id int) (Server, error)
}

// Order describes one hourly server to buy.
type Order struct {
	Plan            string            `json:"plan"`
	Region          string            `json:"region"`
	Image           string            `json:"image"`
	Hostname        string            `json:"hostname"`
	SSHKeys         []int             `json:"ssh_keys,omitempty"`
	Tags            map[string]string `json:"tags"`
	Spot            bool              `json:"spot_market"`
	OSPartitionSize int               `json:"os_partition_size,omitempty"`
	UserData        string            `json:"-"`
	// Secrets are kept out of errors, in case the API quotes the request.
	Secrets []string `json:"-"`
}

// ParseID reads the id of a project, server or SSH key.
func ParseID(text string) (int, error) {
	id, err := strconv.Atoi(text)
	if err != nil || id <= 0 {
		return 0, fmt.Errorf("%q is not a positive whole number", text)
	}
	return id, nil
}

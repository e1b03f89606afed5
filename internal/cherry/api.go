// Package cherry is a small client for the Cherry Servers REST API.
//
// All calls share one pacer. Reads and deletes are retried; an order never is,
// because the API has no idempotency key. Bodies hold passwords and user data,
// so they are never logged.
package cherry

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

// API is all that the product asks of Cherry Servers.
type API interface {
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
	// Order buys one server. lastCheck runs when the pacer lets the request go, and stops it by failing.
	// Unless IsRefused or IsNotSent holds for an error, the server may have been bought.
	Order(ctx context.Context, project int, order Order, lastCheck func() error) (Server, error)
	// Delete gives a server back. Deleting one that is gone succeeds.
	Delete(ctx context.Context, id int) error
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

// CheckProject implements API.
func (c *Client) CheckProject(ctx context.Context, project int) error {
	_, err := c.retry(ctx, get("projects/{id}", project))
	return err
}

// TeamOf implements API. A project does not name its team, so each team is asked.
func (c *Client) TeamOf(ctx context.Context, project int) (int, error) {
	teams, err := list[wireID](ctx, c, get("teams", 0))
	if err != nil {
		return 0, err
	}
	for _, team := range teams {
		projects, err := list[wireID](ctx, c, get("teams/{id}/projects", team.id()))
		if err != nil && !IsDenied(err) {
			return 0, err
		}
		if slices.Contains(projects, wireID{number(project)}) {
			return team.id(), nil
		}
	}
	return 0, &Error{Status: http.StatusNotFound, Message: fmt.Sprintf("none of the key's teams has project %d", project)}
}

// Credit implements API.
func (c *Client) Credit(ctx context.Context, team int) (Credit, error) {
	reply, err := c.retry(ctx, get("teams/{id}", team))
	if err != nil {
		return Credit{}, err
	}
	var wire wireTeam
	if json.Unmarshal(reply.body, &wire) != nil {
		return Credit{}, errGarbled
	}
	return wire.credit(), nil
}

// Plans implements API.
func (c *Client) Plans(ctx context.Context, team int) ([]Plan, error) {
	req := get("plans", 0)
	if team != 0 {
		req = get("teams/{id}/plans", team)
	}
	wire, err := list[wirePlan](ctx, c, req)
	plans := make([]Plan, 0, len(wire))
	for _, p := range wire {
		if p.Slug != "" {
			plans = append(plans, p.plan())
		}
	}
	return plans, err
}

// SSHKeys implements API.
func (c *Client) SSHKeys(ctx context.Context, project int) ([]int, error) {
	var ids []int
	for _, req := range []request{get("ssh-keys", 0), get("projects/{id}/ssh-keys", project)} {
		keys, err := list[wireID](ctx, c, req)
		if err != nil && !IsNotFound(err) {
			return nil, err
		}
		for _, key := range keys {
			ids = append(ids, key.id())
		}
	}
	return ids, nil
}

// Servers implements API.
func (c *Client) Servers(ctx context.Context, project int) ([]Server, error) {
	wire, err := list[wireServer](ctx, c, get("projects/{id}/servers", project))
	servers := make([]Server, len(wire))
	for i := range wire {
		servers[i] = wire[i].server()
	}
	return servers, err
}

// Server implements API.
func (c *Client) Server(ctx context.Context, id int) (Server, error) {
	reply, err := c.retry(ctx, get("servers/{id}", id))
	if err != nil {
		return Server{}, err
	}
	return decodeServer(reply.body)
}

// Order implements API.
func (c *Client) Order(ctx context.Context, project int, order Order, lastCheck func() error) (Server, error) {
	encoded := base64.StdEncoding.EncodeToString([]byte(order.UserData))
	body, err := json.Marshal(struct {
		Order
		Cycle    string `json:"cycle"`
		UserData string `json:"user_data,omitempty"`
	}{order, "hourly", encoded})
	if err != nil {
		return Server{}, NotSent(err)
	}
	reply, err := c.send(ctx, request{
		method: http.MethodPost, route: "projects/{id}/servers", id: project, body: body,
		timeout: writeTimeout, lastCheck: lastCheck,
		secrets: append([]string{encoded, order.UserData}, order.Secrets...),
	})
	if err != nil {
		return Server{}, err
	}
	return decodeServer(reply.body)
}

// Delete implements API.
func (c *Client) Delete(ctx context.Context, id int) error {
	_, err := c.retry(ctx, request{method: http.MethodDelete, route: "servers/{id}", id: id, timeout: writeTimeout})
	if IsNotFound(err) {
		return nil
	}
	return err
}

// ParseID reads the id of a project, server or SSH key.
func ParseID(text string) (int, error) {
	id, err := strconv.Atoi(text)
	if err != nil || id <= 0 {
		return 0, fmt.Errorf("%q is not a positive whole number", text)
	}
	return id, nil
}

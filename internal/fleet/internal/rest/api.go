// Package rest is the HTTP client for the Cherry Servers API. It lives under the fleet, so that nothing else can order or delete.
//
// All calls share one pacer. Reads and deletes are retried; an order or a reboot never is,
// because the API has no idempotency key. Bodies hold passwords and user data,
// so they are never logged.
package rest

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"cherry-autoscaler/internal/cherry"
)

// CheckProject implements cherry.Reader.
func (c *Client) CheckProject(ctx context.Context, project int) error {
	_, err := c.retry(ctx, get("projects/{id}", project))
	return err
}

// TeamOf implements cherry.Reader. A project does not name its team, so each team is asked.
func (c *Client) TeamOf(ctx context.Context, project int) (int, error) {
	teams, err := list[wireID](ctx, c, get("teams", 0))
	if err != nil {
		return 0, err
	}
	for _, team := range teams {
		projects, err := list[wireID](ctx, c, get("teams/{id}/projects", team.id()))
		if err != nil && !cherry.IsDenied(err) {
			return 0, err
		}
		if slices.Contains(projects, wireID{number(project)}) {
			return team.id(), nil
		}
	}
	return 0, &cherry.Error{Status: http.StatusNotFound, Message: fmt.Sprintf("none of the key's teams has project %d", project)}
}

// Credit implements cherry.Reader.
func (c *Client) Credit(ctx context.Context, team int) (cherry.Credit, error) {
	reply, err := c.retry(ctx, get("teams/{id}", team))
	if err != nil {
		return cherry.Credit{}, err
	}
	var wire wireTeam
	if json.Unmarshal(reply.body, &wire) != nil {
		return cherry.Credit{}, errGarbled
	}
	return wire.credit(), nil
}

// Plans implements cherry.Reader.
func (c *Client) Plans(ctx context.Context, team int) ([]cherry.Plan, error) {
	req := get("plans", 0)
	if team != 0 {
		req = get("teams/{id}/plans", team)
	}
	wire, err := list[wirePlan](ctx, c, req)
	plans := make([]cherry.Plan, 0, len(wire))
	for _, p := range wire {
		if p.Slug != "" {
			plans = append(plans, p.plan())
		}
	}
	return plans, err
}

// SSHKeys implements cherry.Reader.
func (c *Client) SSHKeys(ctx context.Context, project int) ([]int, error) {
	var ids []int
	for _, req := range []request{get("ssh-keys", 0), get("projects/{id}/ssh-keys", project)} {
		keys, err := list[wireID](ctx, c, req)
		if err != nil && !cherry.IsNotFound(err) {
			return nil, err
		}
		for _, key := range keys {
			ids = append(ids, key.id())
		}
	}
	return ids, nil
}

// Servers implements cherry.Reader.
func (c *Client) Servers(ctx context.Context, project int) ([]cherry.Server, error) {
	wire, err := list[wireServer](ctx, c, get("projects/{id}/servers", project))
	servers := make([]cherry.Server, len(wire))
	for i := range wire {
		servers[i] = wire[i].server()
	}
	return servers, err
}

// Server implements cherry.Reader.
func (c *Client) Server(ctx context.Context, id int) (cherry.Server, error) {
	reply, err := c.retry(ctx, get("servers/{id}", id))
	if err != nil {
		return cherry.Server{}, err
	}
	return decodeServer(reply.body)
}

// Order buys one server. lastCheck runs when the pacer lets the request go, and stops it by failing.
// Unless IsRefused or IsNotSent holds for an error, the server may have been bought.
func (c *Client) Order(ctx context.Context, project int, order cherry.Order, lastCheck func() error) (cherry.Server, error) {
	encoded := base64.StdEncoding.EncodeToString([]byte(order.UserData))
	body, err := json.Marshal(struct {
		cherry.Order
		Cycle    string `json:"cycle"`
		UserData string `json:"user_data,omitempty"`
	}{order, "hourly", encoded})
	if err != nil {
		return cherry.Server{}, cherry.NotSent(err)
	}
	reply, err := c.send(ctx, request{
		method: http.MethodPost, route: "projects/{id}/servers", id: project, body: body,
		timeout: writeTimeout, lastCheck: lastCheck,
		secrets: append([]string{encoded, order.UserData}, order.Secrets...),
	})
	if err != nil {
		return cherry.Server{}, err
	}
	return decodeServer(reply.body)
}

// Delete gives a server back. lastCheck runs each time that the pacer lets a try go, and ends all tries by failing.
// IsNotFound holds for the error if the server is said to be gone already.
func (c *Client) Delete(ctx context.Context, id int, lastCheck func() error) error {
	_, err := c.retry(ctx, request{method: http.MethodDelete, route: "servers/{id}", id: id, timeout: writeTimeout, lastCheck: lastCheck})
	return err
}

// Reboot restarts a server. lastCheck runs when the pacer lets the request go, and stops it by failing.
// It is sent once, since a second reboot would interrupt the first.
func (c *Client) Reboot(ctx context.Context, id int, lastCheck func() error) error {
	_, err := c.send(ctx, request{
		method: http.MethodPost, route: "servers/{id}/actions", id: id, body: []byte(`{"type":"reboot"}`),
		timeout: writeTimeout, lastCheck: lastCheck,
	})
	return err
}

// SetTags writes a server's tags. The API may replace all of them or merge them, so pass the old ones too.
func (c *Client) SetTags(ctx context.Context, id int, tags map[string]string) error {
	body, err := json.Marshal(struct {
		Tags map[string]string `json:"tags"`
	}{tags})
	if err != nil {
		return cherry.NotSent(err)
	}
	_, err = c.retry(ctx, request{method: http.MethodPut, route: "servers/{id}", id: id, body: body, timeout: readTimeout})
	return err
}

package simulator

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The real texts for most refusals are unknown, so the invented ones say that they are.
const invented = " (simulated message)"

func (s *State) route(req request) response {
	switch {
	case req.key != s.Key && req.Route != "GET plans":
		return s.failure(http.StatusUnauthorized, "Bad API key"+invented)
	case strings.Contains(req.Route, " teams") && s.Quirks.NoTeams:
		return s.failure(http.StatusForbidden, "No access to teams"+invented)
	case strings.Contains(req.Route, " projects/") && req.ID != Project, strings.Contains(req.Route, " teams/") && req.ID != Team:
		return s.failure(http.StatusNotFound, "Not found"+invented)
	}
	switch req.Route {
	case ListServers:
		return s.listServers(req)
	case GetServer:
		return s.get(s.Machine(req.ID))
	case TagServer:
		return s.tag(s.Machine(req.ID), req.body)
	case OrderServer:
		return s.order(req.body)
	case DeleteServer:
		return s.delete(s.Machine(req.ID))
	case RebootServer:
		return s.reboot(s.Machine(req.ID), req.body)
	case ListPlans, "GET plans":
		return s.page(req, len(s.Plans), func(i int) []byte { return s.renderPlan(i) })
	}
	return s.account(req)
}

func (s *State) get(m *Machine) response {
	if !s.exists(m) || time.Since(m.Created) < s.Quirks.GetLag {
		return s.failure(http.StatusNotFound, "Server not found"+invented)
	}
	return ok(http.StatusOK, s.renderServer(m))
}

func (s *State) tag(m *Machine, data []byte) response {
	var body struct {
		Tags map[string]string `json:"tags"`
	}
	switch {
	case !s.exists(m):
		return s.failure(http.StatusNotFound, "Server not found"+invented)
	case json.Unmarshal(data, &body) != nil:
		return s.failure(http.StatusBadRequest, "Malformed body"+invented)
	case body.Tags == nil:
	case s.Quirks.MergeTags && m.Tags != nil:
		maps.Copy(m.Tags, body.Tags)
	default:
		m.Tags = body.Tags
	}
	return ok(http.StatusCreated, s.renderServer(m))
}

func (s *State) reboot(m *Machine, data []byte) response {
	var body struct {
		Type string `json:"type"`
	}
	switch {
	case !s.exists(m):
		return s.failure(http.StatusNotFound, "Server not found"+invented)
	case json.Unmarshal(data, &body) != nil || body.Type != "reboot":
		return s.failure(http.StatusBadRequest, "No such action"+invented)
	}
	m.Reboots++
	m.upAgain = time.Now().Add(RebootTime)
	return ok(http.StatusAccepted, s.renderServer(m))
}

func (s *State) account(req request) response {
	one := func(item []byte) response { return s.page(req, 1, func(int) []byte { return item }) }
	switch req.Route {
	case "GET projects/{id}":
		return ok(http.StatusOK, []byte(projectJSON))
	case "GET teams/{id}/projects":
		return one([]byte(projectJSON))
	case "GET teams":
		return one(s.renderTeam())
	case "GET teams/{id}":
		return ok(http.StatusOK, s.renderTeam())
	case "GET ssh-keys", "GET projects/{id}/ssh-keys":
		return one(fmt.Appendf(nil, `{"id":%d,"label":"simulated","href":"/ssh-keys/%[1]d"}`, SSHKey))
	}
	return s.failure(http.StatusNotFound, "No such route"+invented)
}

func (s *State) exists(m *Machine) bool {
	return m != nil && (m.Live() || time.Since(m.Deleted) < s.Quirks.Terminating)
}

func (s *State) listServers(req request) response {
	shown := slices.DeleteFunc(slices.Clone(s.current), func(m *Machine) bool { return time.Since(m.Created) < s.Quirks.ListLag })
	shown = shown[min(req.omit, len(shown)):]
	if s.Quirks.Reorder && len(s.Calls)/7%2 == 1 {
		slices.Reverse(shown)
	}
	return s.page(req, len(shown), func(i int) []byte { return s.renderServer(shown[i]) })
}

func (s *State) page(req request, total int, item func(int) []byte) response {
	size := min(cmp.Or(req.limit, total), cmp.Or(s.Quirks.PageLimit, total))
	parts := [][]byte{[]byte("[")}
	for i := req.offset; i < min(total, req.offset+size); i++ {
		if i > req.offset {
			parts = append(parts, []byte(","))
		}
		parts = append(parts, item(i))
	}
	out := ok(http.StatusOK, append(parts, []byte("]"))...)
	if !s.Quirks.NoTotal {
		out.header.Set("X-Total-Count", strconv.Itoa(total))
	}
	return out
}

type orderBody struct {
	Plan      string            `json:"plan"`
	Region    string            `json:"region"`
	Image     string            `json:"image"`
	Hostname  string            `json:"hostname"`
	SSHKeys   []int             `json:"ssh_keys"`
	UserData  string            `json:"user_data"`
	Tags      map[string]string `json:"tags"`
	Spot      bool              `json:"spot_market"`
	Cycle     string            `json:"cycle"`
	Partition int               `json:"os_partition_size"`
}

func (s *State) order(data []byte) response {
	var body orderBody
	if json.Unmarshal(data, &body) != nil {
		return s.failure(http.StatusBadRequest, "Malformed body"+invented)
	}
	userData, err := base64.StdEncoding.DecodeString(body.UserData)
	m := &Machine{
		Hostname: body.Hostname, Plan: s.Plan(body.Plan), Region: body.Region, Image: cmp.Or(body.Image, Images[0]), Spot: body.Spot,
		Prepaid: cmp.Or(body.Cycle, "hourly") != "hourly", Tags: body.Tags, UserData: string(userData), SSHKeys: body.SSHKeys, PartitionGB: body.Partition,
	}
	if m.Plan == nil {
		return s.failure(http.StatusBadRequest, "Given server plan was not found.")
	}
	if refusal := s.refusal(m, err); refusal != "" {
		return s.failure(http.StatusBadRequest, refusal+invented)
	}
	if s.Quirks.OwnHostnames {
		m.Hostname = ""
	}
	s.Add(m)
	if stock := m.Plan.stock(m.Spot); stock[m.Region] <= 0 {
		m.Fate = StaysPending
	} else if stock[m.Region]--; s.Fate != nil {
		m.Fate = s.Fate(m)
	}
	if s.OnOrder != nil {
		s.OnOrder(m)
	}
	return ok(http.StatusCreated, s.renderServer(m))
}

func (s *State) refusal(m *Machine, base64Err error) string {
	_, sold := m.Plan.Stock[m.Region]
	switch {
	case !sold || (m.Spot && m.Plan.SpotHourly.IsZero()):
		return "The plan is not sold in this region or market"
	case !slices.Contains(Images, m.Image):
		return "No such image"
	case slices.ContainsFunc(m.SSHKeys, func(id int) bool { return id != SSHKey }):
		return "No such SSH key"
	case base64Err != nil, m.UserData != "" && !strings.HasPrefix(m.UserData, "#!/bin/bash") && !strings.HasPrefix(m.UserData, "#cloud-config"):
		return "Bad user data"
	case m.Plan.stock(m.Spot)[m.Region] <= 0 && !s.Quirks.Backorder:
		return "Out of stock"
	}
	return ""
}

func (s *State) delete(m *Machine) response {
	switch {
	case !s.exists(m):
		return s.failure(http.StatusNotFound, "Server not found"+invented)
	case s.Quirks.NoEarlyDelete && m.Live() && time.Now().Before(m.Booted):
		return s.failure(http.StatusBadRequest, "The server is being deployed"+invented)
	case m.Live() && s.OnDelete != nil:
		s.OnDelete(m)
	}
	s.Remove(m)
	return response{status: http.StatusNoContent, header: http.Header{}}
}

func ok(status int, parts ...[]byte) response {
	return response{status, http.Header{"Content-Type": {"application/json"}}, parts}
}

func (s *State) failure(status int, message string) response {
	if status >= http.StatusInternalServerError {
		return response{status, http.Header{"Content-Type": {"text/html"}}, [][]byte{[]byte("<html><body>Error</body></html>")}}
	}
	out := ok(status, fmt.Appendf(nil, `{"code":%d,"message":%s}`, status, quote(cmp.Or(message, http.StatusText(status)+invented))))
	if status == http.StatusTooManyRequests && s.Quirks.RetryAfter {
		out.header.Set("Retry-After", "2")
	}
	return out
}

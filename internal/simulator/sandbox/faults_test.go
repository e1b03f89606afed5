package sandbox

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/simulator"
)

func poster(t *testing.T, cloud *simulator.Cloud) func(path string) string {
	handler := FaultHandler(cloud)
	return func(path string) string {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, nil))
		return reply.Body.String()
	}
}

func TestStockComesBackAfterOverlappingFaults(t *testing.T) {
	cloud := simulator.NewCloud()
	post := poster(t, cloud)
	var plan *simulator.Plan
	cloud.With(func(s *simulator.State) {
		plan = s.Plan(simulator.Metal)
		plan.Stock[simulator.Lithuania], plan.SpotStock[simulator.Lithuania] = 2, 0
		s.Add(&simulator.Machine{Plan: plan, Region: simulator.Lithuania, Hostname: "steady"})
		s.Add(&simulator.Machine{Plan: plan, Region: simulator.Lithuania, Hostname: "cheap", Spot: true})
	})
	assert.Contains(t, post("/fault/spot-reclaim"), "takes cheap back")
	post("/fault/stock-out")
	post("/fault/stock-out")
	post("/undo/spot-reclaim")
	assert.Zero(t, plan.Stock[simulator.Lithuania]+plan.SpotStock[simulator.Lithuania])
	post("/undo/stock-out")
	assert.Equal(t, 2, plan.Stock[simulator.Lithuania])
	assert.Equal(t, 1, plan.SpotStock[simulator.Lithuania])
}

func TestBadFaultsAreNamed(t *testing.T) {
	post := poster(t, simulator.NewCloud())
	for path, want := range map[string]string{
		"/cause/stock-out":        `"cause" must be fault or undo`,
		"/fault/flood":            `"flood" must be one of stock-out, spot-reclaim`,
		"/fault/stock-out?node=a": "takes no node",
		"/fault/spot-reclaim":     "there is no spot server",
		"/fault/dead-node?node=a": `no working server has the node "a"`,
	} {
		assert.Contains(t, post(path), want)
	}
}

package nodematch_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/nodematch"
)

func TestServerID(t *testing.T) {
	assert.Equal(t, "cherryservers://42", nodematch.ProviderID(42))
	for providerID, want := range map[string]int{
		"cherryservers://42": 42, "42": 42,
		"": 0, "cherryservers://": 0, "cherryservers://-4": 0, "cherryservers://042": 0, "cherryservers://42x": 0, "hcloud://42": 0,
		nodematch.OrderProviderID("42"): 0,
	} {
		assert.Equal(t, want, nodematch.ServerID(providerID), "%q", providerID)
	}
}

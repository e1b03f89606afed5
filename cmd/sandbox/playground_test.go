package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUsageListsTheFaults(t *testing.T) {
	var usage strings.Builder
	writeUsage(&usage)
	for _, name := range []string{"stock-out", "spot-reclaim", "failed-join", "dead-node"} {
		assert.Contains(t, usage.String(), "sandbox fault "+name)
		assert.Contains(t, usage.String(), "sandbox undo "+name)
	}
}

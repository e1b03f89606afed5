package controller

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
)

func TestObjectName(t *testing.T) {
	taken := map[string]*capacity.Server{"web-copied": {}, "web-9": {}}
	for _, tc := range []struct {
		server capacity.Server
		want   string
	}{
		{capacity.Server{Pool: "web", Order: "abc"}, "web-abc"},
		{capacity.Server{Pool: "web", Order: "abc", ID: 7}, "web-abc"},
		{capacity.Server{Pool: "web", ID: 7}, "web-7"},
		{capacity.Server{Pool: "_GPU Pool", ID: 7}, "gpu-pool-7"},
		{capacity.Server{Pool: "web", Order: "copied", ID: 7}, "web-7"},
		{capacity.Server{Pool: "web", Order: "copied", ID: 9}, "server-9"},
		{capacity.Server{Pool: strings.Repeat("a", 300), ID: 7}, strings.Repeat("a", 251) + "-7"},
	} {
		assert.Equal(t, tc.want, objectName(&tc.server, taken))
	}
}

func TestMirrorLeavesAnotherClustersObjects(t *testing.T) {
	for cluster, want := range map[string]bool{"prod": true, "": true, "staging": false} {
		obj := &v1alpha1.CherryServer{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.ClusterLabel: cluster}}}
		assert.Equal(t, want, Mirror{Cluster: "prod"}.owns(obj), cluster)
	}
}

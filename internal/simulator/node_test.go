package simulator

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKubeletVersion(t *testing.T) {
	installs := func(version string) string {
		return "#cloud-config\nwrite_files:\n- path: /etc/cherry-join/settings\n  content: |\n    CONFIG='x'\n    VERSION='" + version + "'\n"
	}
	for name, c := range map[string]struct{ userData, override, want string }{
		"kubeadm":    {installs("1.37.2"), "", "v1.37.2"},
		"k3s":        {installs("v1.37.2+k3s1"), "", "v1.37.2+k3s1"},
		"overridden": {installs("1.37.2"), "v1.36.0", "v1.36.0"},
		"a script":   {"#!/bin/bash\nVERSION=2", "", ""},
	} {
		node := NewNode(&Machine{Plan: Catalogue()[0], Kubelet: c.override}, ReadUserData(c.userData))
		assert.Equal(t, c.want, node.Status.NodeInfo.KubeletVersion, name)
	}
}

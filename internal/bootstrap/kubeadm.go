package bootstrap

import (
	_ "embed"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/internal/pool"
)

// dir is on disk, because bare metal may reboot in the middle of its first boot.
const dir = "/etc/cherry-autoscaler/"

//go:embed join.sh
var joinScript string

//go:embed join.service
var joinUnit string

type cloudConfig struct {
	WriteFiles []file     `json:"write_files"`
	RunCmd     [][]string `json:"runcmd"`
}

type file struct {
	Path        string `json:"path"`
	Permissions string `json:"permissions"`
	Content     string `json:"content"`
}

// joinConfiguration is the part of kubeadm's v1beta4 JoinConfiguration that is set here.
type joinConfiguration struct {
	metav1.TypeMeta `json:",inline"`

	Discovery struct {
		BootstrapToken struct {
			APIServerEndpoint string   `json:"apiServerEndpoint"`
			Token             string   `json:"token"`
			CACertHashes      []string `json:"caCertHashes"`
		} `json:"bootstrapToken"`
	} `json:"discovery"`
	NodeRegistration struct {
		Taints           []corev1.Taint `json:"taints,omitempty"`
		KubeletExtraArgs []arg          `json:"kubeletExtraArgs"`
	} `json:"nodeRegistration"`
}

type arg struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// kubeadmUserData builds a cloud-config. The user's text enters only through the YAML encoder.
func kubeadmUserData(p *pool.Pool, f Fields) (string, error) {
	k := p.Bootstrap.Kubeadm
	join := joinConfiguration{TypeMeta: metav1.TypeMeta{APIVersion: "kubeadm.k8s.io/v1beta4", Kind: "JoinConfiguration"}}
	token := &join.Discovery.BootstrapToken
	token.APIServerEndpoint = hostPort(f.APIServerEndpoint)
	token.Token = f.BootstrapTokenID + "." + f.BootstrapTokenSecret
	token.CACertHashes = []string{f.CACertHash}

	args := map[string]string{"node-labels": f.Labels, "kube-reserved": f.KubeReserved}
	if pods, ok := p.Capacity[corev1.ResourcePods]; ok {
		args["max-pods"] = pods.AsDec().String()
	}
	maps.Copy(args, k.KubeletExtraArgs)
	for _, name := range slices.Sorted(maps.Keys(args)) {
		join.NodeRegistration.KubeletExtraArgs = append(join.NodeRegistration.KubeletExtraArgs, arg{name, args[name]})
	}
	join.NodeRegistration.Taints = p.RegistrationTaints()
	joinYAML, err := yaml.Marshal(join)
	if err != nil {
		return "", err
	}

	data, err := yaml.Marshal(cloudConfig{
		WriteFiles: []file{
			{dir + "kubeadm.yaml", "0600", string(joinYAML)},
			{dir + "version", "0644", f.KubernetesVersion + "\n"},
			{dir + "pre-join.sh", "0700", script(k.PreJoinCommands)},
			{dir + "post-join.sh", "0700", script(k.PostJoinCommands)},
			{dir + "join.sh", "0700", joinScript},
			{"/etc/systemd/system/cherry-join.service", "0644", joinUnit},
		},
		RunCmd: [][]string{{"systemctl", "enable", "--now", "--no-block", "cherry-join.service"}},
	})
	return "#cloud-config\n" + string(data), err
}

func script(commands []string) string {
	return strings.Join(append([]string{"#!/bin/bash", "set -euo pipefail"}, commands...), "\n") + "\n"
}

// hostPort gives an endpoint in the only form that kubeadm takes.
func hostPort(endpoint string) string {
	address, isURL := strings.CutPrefix(strings.TrimSuffix(endpoint, "/"), "https://")
	switch {
	case strings.LastIndex(address, ":") > strings.LastIndex(address, "]"):
		return address
	case isURL:
		return address + ":443"
	}
	return address + ":6443"
}

package bootstrap

import (
	_ "embed"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

const (
	// dir is on disk, because bare metal may reboot in the middle of its first boot.
	dir = "/etc/cherry-autoscaler/"
	// privateAddress is what join.sh replaces with the server's private address. No label or flag can hold its space.
	privateAddress = "private address"
	// rewriteAfterPowerCut runs at every boot. cloud-init marks a module as run before its files are on the disk,
	// so the marks are removed until join.sh has seen the files there.
	rewriteAfterPowerCut = "test -e " + dir + "done/user_data || rm -f /var/lib/cloud/instance/sem/config_write_files " +
		"/var/lib/cloud/instance/sem/config_runcmd /var/lib/cloud/instance/sem/config_scripts_user"
)

var (
	//go:embed scripts/join.sh
	joinScript string
	//go:embed scripts/join.service
	joinUnit string
)

// distribution is all that differs between kubeadm, k3s and RKE2.
type distribution struct {
	// script defines the steps that join.sh runs, and settings are the variables that it reads.
	script   string
	settings map[string]string
	// config is the node's configuration, which holds the token. It goes into the file configName.
	configName string
	config     []byte
	// runtimeUnit is the systemd service that pulls images.
	runtimeUnit string
}

type cloudConfig struct {
	BootCmd    []string   `json:"bootcmd"`
	WriteFiles []file     `json:"write_files"`
	RunCmd     [][]string `json:"runcmd"`
}

type file struct {
	Path        string `json:"path"`
	Permissions string `json:"permissions"`
	Content     string `json:"content"`
}

// builtInUserData builds a cloud-config. The user's text enters only through the YAML encoder or in shell quotes.
func builtInUserData(p *pool.Pool, f Fields, info ClusterInfo) (string, error) {
	build := rancherDistribution
	if p.Bootstrap.Kubeadm != nil {
		build = kubeadmDistribution
	}
	d, err := build(p, f, info)
	if err != nil {
		return "", err
	}
	d.settings["CONFIG"] = d.configName
	d.settings["FIND_PRIVATE_IP"] = strconv.FormatBool(kubeletArgs(p, f)["node-ip"] == privateAddress)

	join := p.Bootstrap.BuiltIn()
	files := []file{
		{dir + d.configName, "0600", string(d.config)},
		{dir + "settings", "0600", variables(d.settings)},
		{dir + "pre-install.sh", "0700", script(join.PreInstallCommands)},
		{dir + "pre-join.sh", "0700", script(join.PreJoinCommands)},
		{dir + "post-join.sh", "0700", script(join.PostJoinCommands)},
		{dir + "distribution.sh", "0600", d.script},
		{dir + "join.sh", "0700", joinScript},
		{"/etc/systemd/system/cherry-join.service", "0644", joinUnit},
	}
	if join.Proxy != nil {
		files = append(files, proxyFiles(join.Proxy, directHosts(p, f.APIServerEndpoint, info.PublishedEndpoint), d.runtimeUnit)...)
	}
	data, err := yaml.Marshal(cloudConfig{
		BootCmd:    []string{rewriteAfterPowerCut},
		WriteFiles: files,
		RunCmd:     [][]string{{"systemctl", "enable", "--now", "--no-block", "cherry-join.service"}},
	})
	return "#cloud-config\n" + string(data), err
}

// kubeletArgs returns the kubelet flags that every distribution passes on.
func kubeletArgs(p *pool.Pool, f Fields) map[string]string {
	args := map[string]string{"kube-reserved": f.KubeReserved}
	if pods, ok := p.Capacity[corev1.ResourcePods]; ok {
		args["max-pods"] = pods.AsDec().String()
	}
	// Left alone, a kubelet uses the public address, and follows it if Cherry changes it during the deployment.
	if f.NodeIP == string(v1alpha1.PrivateIP) {
		args["node-ip"] = privateAddress
	}
	maps.Copy(args, p.Bootstrap.BuiltIn().KubeletExtraArgs)
	return args
}

// directHosts lists what is reached without the proxy: private ranges, the cluster's own names and its API server.
func directHosts(p *pool.Pool, endpoints ...string) []string {
	direct := []string{"localhost", "127.0.0.1", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", ".svc", ".cluster.local"}
	for _, endpoint := range endpoints {
		host, _, _ := net.SplitHostPort(hostPort(endpoint, apiServerPort)) // hostPort always gives a port.
		if host != "" && !slices.Contains(direct, host) {
			direct = append(direct, host)
		}
	}
	if kubeadm := p.Bootstrap.Kubeadm; kubeadm != nil {
		// apt knows no ranges.
		for _, mirror := range []v1alpha1.URL{kubeadm.KubernetesMirror, kubeadm.DockerMirror} {
			if address, err := url.Parse(string(mirror)); err == nil && net.ParseIP(address.Hostname()).IsPrivate() {
				direct = append(direct, address.Hostname())
			}
		}
	}
	return direct
}

// proxyFiles gives the proxy to the join's unit, which reads proxy.env, and to the container runtime.
func proxyFiles(proxy *v1alpha1.Proxy, direct []string, runtimeUnit string) []file {
	env := map[string]string{}
	for name, value := range map[string]string{
		"http_proxy":  proxy.URL,
		"https_proxy": proxy.URL,
		"no_proxy":    strings.Join(append(direct, proxy.NoProxy...), ","),
	} {
		// apt reads only the lower case, and k3s passes on only the upper.
		env[name] = value
		env[strings.ToUpper(name)] = value
	}
	return []file{
		{dir + "proxy.env", "0600", variables(env)},
		{"/etc/systemd/system/" + runtimeUnit + ".service.d/proxy.conf", "0644", "[Service]\nEnvironmentFile=" + dir + "proxy.env\n"},
	}
}

// variables writes assignments that both a shell and systemd can read.
func variables(values map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(&text, "%s=%s\n", name, shellQuote(values[name]))
	}
	return text.String()
}

func script(commands []string) string {
	return strings.Join(append([]string{"#!/bin/bash", "set -euo pipefail"}, commands...), "\n") + "\n"
}

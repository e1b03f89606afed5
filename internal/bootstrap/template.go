// Package bootstrap makes what a server needs to join: its host name, its user data and its token.
package bootstrap

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	kubeletapis "k8s.io/kubelet/pkg/apis"

	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

const (
	// largeUserData is the size above which Cherry's unknown limit becomes a worry.
	largeUserData = 16 << 10
	maxHostname   = 63
	randomLength  = 8
)

// Fields is what a user data template sees. No value holds a character that is special to a shell.
type Fields struct {
	ClusterName          string `doc:"The cluster's name."`
	NodeGroup            string `doc:"The pool's name."`
	Hostname             string `doc:"The host name that was ordered."`
	APIServerEndpoint    string `doc:"Where to reach the API server."`
	BootstrapTokenID     string `doc:"The first part of the join token."`
	BootstrapTokenSecret string `doc:"The second part. The token is the two with a dot between."`
	CACertHash           string `doc:"The pin of the cluster's CA: sha256, a colon and the hash of its public key."`
	KubernetesVersion    string `doc:"The API server's version, such as 1.37.2."`
	Labels               string `doc:"The labels that a kubelet may give itself, as k=v,k2=v2."`
	Taints               string `doc:"The taints to register with, as k=v:NoSchedule,k2:NoExecute."`
	KubeReserved         string `doc:"The pool's reserved resources, as cpu=100m,memory=256Mi."`
	NodeIP               string `doc:"The kind of address that the node should use: public or private."`
}

func shellQuote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// uses reports whether a pool's user data depends on a field whose name starts so.
func uses(p *pool.Pool, field string) bool {
	return p.Bootstrap.BuiltIn() != nil || strings.Contains(p.Bootstrap.UserData, "."+field)
}

// MintsTokens reports whether each of a pool's servers gets a token of its own.
func MintsTokens(p *pool.Pool) bool {
	return p.Token.ID == "" && uses(p, "BootstrapToken")
}

// RegistersTaints reports whether a pool's nodes arrive with its taints.
func RegistersTaints(p *pool.Pool) bool {
	return uses(p, "Taints")
}

func nodeFields(cluster string, p *pool.Pool, o offering.Offering, hostname string) Fields {
	var labels, taints, reserved []string
	all := o.Labels(p)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if kubeletMaySet(key) {
			labels = append(labels, key+"="+all[key])
		}
	}
	for _, taint := range p.RegistrationTaints() {
		taints = append(taints, taint.ToString())
	}
	for name, amount := range p.ReservedResources() {
		reserved = append(reserved, string(name)+"="+amount.String())
	}
	slices.Sort(reserved)
	return Fields{
		ClusterName: cluster, NodeGroup: p.Name, Hostname: hostname,
		Labels: strings.Join(labels, ","), Taints: strings.Join(taints, ","), KubeReserved: strings.Join(reserved, ","),
	}
}

// kubeletMaySet is false for labels that would stop the kubelet. The autoscaler adds those after the join.
func kubeletMaySet(key string) bool {
	domain, _, namespaced := strings.Cut(key, "/")
	restricted := namespaced && (strings.HasSuffix("."+domain, ".kubernetes.io") || strings.HasSuffix("."+domain, ".k8s.io"))
	return !restricted || kubeletapis.IsKubeletLabel(key)
}

type hostnameFields struct {
	ClusterName, NodeGroup, RandString8 string
}

// Hostname renders a pool's pattern as a valid host name. Cutting a long one keeps its random end.
func Hostname(cluster string, p *pool.Pool, random string) (string, error) {
	name, err := execute(p.HostnamePattern, hostnameFields{undotted(cluster), undotted(p.Name), random[:randomLength]})
	if err != nil {
		return "", err
	}
	name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
	if len(name) > maxHostname {
		name = strings.TrimRight(name[:maxHostname-randomLength-1], ".-") + "-" + random[:randomLength]
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("gives %q, which is not a host name", name)
	}
	return name, nil
}

// undotted keeps the default host name to one DNS label, since Cherry's rules for more are unknown.
func undotted(name string) string {
	return strings.ReplaceAll(name, ".", "-")
}

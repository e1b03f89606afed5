package bootstrap

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	_ "embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

const rke2JoinPort = "9345"

//go:embed scripts/rancher.sh
var rancherScript string

// rancherFlavor is k3s or RKE2, whose agents are set up alike.
type rancherFlavor struct {
	*v1alpha1.Rancher
	name string
	// port is where agents join, unless the endpoint says.
	port string
}

// flavorOf returns false for a pool that uses neither.
func flavorOf(p *pool.Pool) (rancherFlavor, bool) {
	switch b := p.Bootstrap; {
	case b.K3s != nil:
		return rancherFlavor{Rancher: b.K3s, name: b.Distribution(), port: apiServerPort}, true
	case b.RKE2 != nil:
		return rancherFlavor{Rancher: b.RKE2, name: b.Distribution(), port: rke2JoinPort}, true
	}
	return rancherFlavor{}, false
}

// checkRelease makes sure that an API server's version names a release of this flavor, such as v1.37.2+k3s1.
func (r rancherFlavor) checkRelease(version string) error {
	if !regexp.MustCompile(`^v[0-9A-Za-z.-]+\+` + r.name + `r?[0-9]+$`).MatchString(version) {
		return fmt.Errorf("bootstrap.%s: the API server's version %q is not a release of %[1]s", r.name, version)
	}
	return nil
}

// agentConfig is the part of an agent's config.yaml that is set here.
type agentConfig struct {
	Server      string   `json:"server"`
	Token       string   `json:"token"`
	NodeIP      string   `json:"node-ip,omitempty"`
	Labels      []string `json:"node-label,omitempty"`
	Taints      []string `json:"node-taint,omitempty"`
	KubeletArgs []string `json:"kubelet-arg"`
}

func rancherDistribution(p *pool.Pool, f Fields, info ClusterInfo) (distribution, error) {
	flavor, _ := flavorOf(p)
	isComma := func(r rune) bool { return r == ',' }
	args := kubeletArgs(p, f)
	agent := agentConfig{
		Server: "https://" + hostPort(f.APIServerEndpoint, flavor.port),
		Token:  fmt.Sprintf("K10%s::%s.%s", info.RancherCAHash, f.BootstrapTokenID, f.BootstrapTokenSecret),
		NodeIP: args["node-ip"],
		Labels: strings.FieldsFunc(f.Labels, isComma),
		Taints: strings.FieldsFunc(f.Taints, isComma),
	}
	// The agent needs the address for its certificates too, and passes it on to the kubelet.
	delete(args, "node-ip")
	for _, name := range slices.Sorted(maps.Keys(args)) {
		agent.KubeletArgs = append(agent.KubeletArgs, name+"="+args[name])
	}
	config, err := yaml.Marshal(agent)

	return distribution{
		script: rancherScript,
		settings: map[string]string{
			"DISTRIBUTION": flavor.name,
			"VERSION":      info.Release,
			"INSTALLER":    cmp.Or(string(flavor.InstallerURL), "https://get."+flavor.name+".io"),
		},
		configName:  "agent.yaml",
		config:      config,
		runtimeUnit: flavor.name + "-agent",
	}, err
}

// rancherCAHash is the pin in a k3s or RKE2 token. For one certificate it is the hash of the file.
// For a bundle it is the hash of the root that the first certificate leads to, or of the file if there is none.
func rancherCAHash(file []byte, certs []*x509.Certificate) string {
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	for _, cert := range certs[1:] {
		if selfSigned := len(cert.AuthorityKeyId) == 0 || bytes.Equal(cert.AuthorityKeyId, cert.SubjectKeyId); selfSigned {
			options.Roots.AddCert(cert)
		} else {
			options.Intermediates.AddCert(cert)
		}
	}
	chains, err := certs[0].Verify(options)
	if err != nil {
		return fmt.Sprintf("%x", sha256.Sum256(file))
	}
	root := chains[0][len(chains[0])-1]
	return fmt.Sprintf("%x", sha256.Sum256(root.Raw))
}

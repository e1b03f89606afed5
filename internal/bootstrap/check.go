package bootstrap

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// placeholder stands in for a cluster that has not been asked.
var placeholder = ClusterInfo{
	Endpoint: "API-SERVER:6443", CACertHash: "sha256:" + strings.Repeat("0", 64), Version: "1.37.0",
	RancherCAHash: strings.Repeat("0", 64), Release: "RELEASE",
}

// Preview renders user data with the token masked. What info leaves empty gets a placeholder.
func Preview(cluster string, p *pool.Pool, o offering.Offering, info ClusterInfo) (string, error) {
	hostname, _ := Hostname(cluster, p, "xxxxxxxx") // CheckHostname reports a bad pattern.
	info.Endpoint = cmp.Or(p.Bootstrap.APIServerEndpoint, info.Endpoint, placeholder.Endpoint)
	info.CACertHash = cmp.Or(info.CACertHash, placeholder.CACertHash)
	info.RancherCAHash = cmp.Or(info.RancherCAHash, placeholder.RancherCAHash)
	info.Version = cmp.Or(info.Version, placeholder.Version)
	info.Release = cmp.Or(info.Release, placeholder.Release)
	return Joiner{Cluster: cluster}.UserData(p, o, hostname, info, pool.Token{ID: "xxxxxx", Secret: "xxxxxxxxxxxxxxxx"})
}

// secrets matches what a template may hold besides our token: a value under a telling name, credentials in a URL,
// a join token, or a private key. The groups are the text to keep before each.
var secrets = regexp.MustCompile(`(?i)((?:token|secret|passw(?:or)?d|api[_-]?key|auth[_-]?key|credentials?|bearer)(?:(?:_\w+)?["']?[ \t]*[=:][ \t]*|[ \t]+)["']?)[^\s"'$-][^\s"'$]{5,}` +
	`|(://(?:[^/\s:@]+:\b)?)[^/\s@]+(@)|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|\bK10[0-9a-f]{64}::\S+` +
	`|(-----BEGIN [A-Z ]*PRIVATE KEY-----)(?s:.*?)(-----END)`)

// Mask hides what looks like a secret in rendered user data. It cannot know them all.
func Mask(userData string) string {
	return secrets.ReplaceAllString(userData, "${1}${2}${4}xxxxxx.xxxxxxxxxxxxxxxx${3}${5}")
}

// CheckUserData renders a pool's user data once. The warning is for a form that Cherry may or may not take.
func CheckUserData(cluster string, p *pool.Pool) (warning string, err error) {
	if p.Bootstrap.BuiltIn() == nil && p.Bootstrap.UserData == "" {
		return "", nil // Missing or still in its Secret, which is reported elsewhere.
	}
	text, err := Preview(cluster, p, offering.Offering{}, ClusterInfo{})
	switch {
	case err != nil:
		return "", err
	case text == "":
		return "", errors.New("renders nothing")
	case p.Bootstrap.NodeIP != "" && !uses(p, "NodeIP"):
		return "", errors.New("nodeIP would have no effect, since the template does not use {{.NodeIP}}")
	case !strings.HasPrefix(text, "#!/bin/bash") && !strings.HasPrefix(text, "#cloud-config"):
		return "the user data starts with neither #!/bin/bash nor #cloud-config, so Cherry may refuse it", nil
	case len(text) > largeUserData:
		return fmt.Sprintf("the user data has %d KiB, and Cherry's limit is unknown", len(text)>>10), nil
	case p.Bootstrap.NodeIP == v1alpha1.PrivateIP && len(p.Regions) > 1:
		return "the nodes use private addresses in several regions, and Cherry may not route between those", nil
	}
	return "", nil
}

// CheckHostname makes sure that no two servers of a pool get one name.
func CheckHostname(cluster string, p *pool.Pool) error {
	cluster = cmp.Or(cluster, "cluster")
	first, err := Hostname(cluster, p, "aaaaaaaa")
	if second, _ := Hostname(cluster, p, "bbbbbbbb"); err == nil && first == second && p.MaxSize > 1 {
		return errors.New("must use {{.RandString8}}, or all servers would join as one node")
	}
	return err
}

// Check runs both checks on a pool object, naming its fields.
func Check(cluster string, p *pool.Pool) (warning string, err error) {
	warning, err = CheckUserData(cluster, p)
	return warning, errors.Join(pool.Within("bootstrap", err), pool.Within("hostnamePattern", CheckHostname(cluster, p)))
}

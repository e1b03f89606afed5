package nodematch

import (
	"slices"
	"strconv"
	"strings"
)

const providerPrefix = "cherryservers://"

// ProviderID is the provider id that Cherry's cloud controller manager gives a server's node.
func ProviderID(server int) string {
	return providerPrefix + strconv.Itoa(server)
}

// OrderProviderID stands in for the provider id of an order that has no server yet.
func OrderProviderID(order string) string {
	return providerPrefix + "order-" + order
}

// ServerID reads a provider id, with or without its scheme. It is 0 for any other kind.
func ServerID(providerID string) int {
	digits := strings.TrimPrefix(providerID, providerPrefix)
	if digits == "" || digits[0] < '1' || digits[0] > '9' {
		return 0
	}
	id, err := strconv.Atoi(digits)
	if err != nil {
		return 0
	}
	return id
}

// otherClouds are the schemes of provider ids that rule Cherry out. Others, such as k3s, say nothing of the machine.
var otherClouds = []string{
	"aws", "azure", "digitalocean", "equinixmetal", "exoscale", "gce", "hcloud", "hrobot", "ibm", "linode", "oci", "openstack", "scaleway",
	"vsphere", "vultr",
}

func inOtherCloud(providerID string) bool {
	scheme, _, _ := strings.Cut(providerID, "://")
	return slices.Contains(otherClouds, scheme)
}

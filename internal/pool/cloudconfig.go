package pool

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/gcfg.v1"
	"gopkg.in/warnings.v0"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/cherry"
)

const defaultSection = "default"

// section holds text alone, so that one bad number does not hide the other mistakes.
type section struct {
	ClusterName        string   `gcfg:"cluster-name"`
	ProjectID          string   `gcfg:"project-id"`
	APIServerEndpoint  string   `gcfg:"api-server-endpoint"`
	Region             string   `gcfg:"region"`
	Plan               string   `gcfg:"plan"`
	OS                 string   `gcfg:"os"`
	SSHKeyIDs          []string `gcfg:"ssh-key-ids"`
	CloudInit          string   `gcfg:"cloudinit"`
	HostnamePattern    string   `gcfg:"hostname-pattern"`
	OSPartitionSize    string   `gcfg:"os-partition-size"`
	DeleteLocalVolumes string   `gcfg:"delete-local-volumes"`
}

// CloudConfig is a file in the in-tree provider's format. The zero value is an empty file.
type CloudConfig struct {
	Global       section
	Nodegroupdef map[string]*section
}

// ParseCloudConfig reads a cloud-config. After unknown keys it returns both the rest and an error.
func ParseCloudConfig(text string) (*CloudConfig, error) {
	var c CloudConfig
	err := gcfg.ReadStringInto(&c, text)
	if fatal := gcfg.FatalOnly(err); fatal != nil {
		if strings.Contains(text, v1alpha1.PoolKind) {
			return nil, errors.New("holds pool objects, and is no cloud-config; to check it, pass it with -f")
		}
		return nil, fatal
	}
	var unknown []string
	for _, w := range warnings.WarningsOnly(err) {
		unknown = append(unknown, strings.Replace(w.Error(), "can't store data at", "unknown section or key:", 1))
	}
	slices.Sort(unknown)
	var errs []error
	for _, message := range slices.Compact(unknown) {
		errs = append(errs, errors.New(message))
	}
	return &c, errors.Join(errs...)
}

// value finds a key for a pool, and the section in which it stands or is missing.
func (c *CloudConfig) value(pool, key string, read func(*section) string) (value, place string) {
	for _, name := range []string{pool, defaultSection} {
		if s := c.Nodegroupdef[name]; s != nil && read(s) != "" {
			return strings.TrimSpace(read(s)), fmt.Sprintf("[nodegroupdef %q] %s", name, key)
		}
	}
	if read(&c.Global) != "" {
		return strings.TrimSpace(read(&c.Global)), "[global] " + key
	}
	return "", fmt.Sprintf("[nodegroupdef %q] %s", pool, key)
}

// Identity returns the cluster's name and project, each empty if the file has none. All sections must agree on them.
func (c *CloudConfig) Identity() (cluster string, project int, err error) {
	var m mistakes
	shared := func(key string, read func(*section) string) (string, string) {
		first, firstPlace := c.value(defaultSection, key, read)
		for _, name := range slices.Sorted(maps.Keys(c.Nodegroupdef)) {
			value, place := c.value(name, key, read)
			if first == "" {
				first = value
				firstPlace = place
			}
			m.check(value == "" || value == first, place, fmt.Sprintf("%q differs from %q in %s", value, first, firstPlace))
		}
		return first, firstPlace
	}
	cluster, place := shared("cluster-name", func(s *section) string { return s.ClusterName })
	if cluster != "" {
		m.add(place, CheckName(cluster))
	}
	if id, place := shared("project-id", func(s *section) string { return s.ProjectID }); id != "" {
		project, err = cherry.ParseID(id)
		m.add(place, err)
	}
	return cluster, project, errors.Join(m...)
}

// Place names the section and key from which a pool takes its cloudinit or its hostname-pattern.
func (c *CloudConfig) Place(pool string) (cloudInit, hostnamePattern string) {
	_, cloudInit = c.value(pool, "cloudinit", func(s *section) string { return s.CloudInit })
	_, hostnamePattern = c.value(pool, "hostname-pattern", func(s *section) string { return s.HostnamePattern })
	return cloudInit, hostnamePattern
}

// Pool builds the pool of one --nodes flag. As with FromObject, a pool that comes with an error must not buy.
func (c *CloudConfig) Pool(nodesFlag string) (*Pool, error) {
	p, sizeErr := parseNodesFlag(nodesFlag)
	if p == nil {
		return nil, sizeErr
	}
	m := mistakes{sizeErr}
	for name := range c.Nodegroupdef {
		for _, wanted := range []string{p.Name, defaultSection} {
			m.check(c.Nodegroupdef[wanted] != nil || !strings.EqualFold(name, wanted),
				fmt.Sprintf("[nodegroupdef %q]", name), fmt.Sprintf("differs from %q in letter case alone, so it would be ignored", wanted))
		}
	}
	required := func(key string, read func(*section) string) (string, string) {
		value, place := c.value(p.Name, key, read)
		m.check(value != "", place, "is missing, here and in the default section")
		return value, place
	}
	plan, _ := required("plan", func(s *section) string { return s.Plan })
	region, _ := required("region", func(s *section) string { return s.Region })
	p.Plans = []string{plan}
	p.Regions = []string{region}
	p.Image, _ = c.value(p.Name, "os", func(s *section) string { return s.OS })
	p.HostnamePattern, _ = c.value(p.Name, "hostname-pattern", func(s *section) string { return s.HostnamePattern })

	encoded, place := required("cloudinit", func(s *section) string { return s.CloudInit })
	template, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(encoded), ""), "="))
	m.add(place, Within("is not base64", err))
	if err == nil {
		p.Bootstrap.UserData = Text(template)
	}
	p.Bootstrap.APIServerEndpoint, place = c.value(p.Name, "api-server-endpoint", func(s *section) string { return s.APIServerEndpoint })
	m.add(place, CheckEndpoint(p.Bootstrap.APIServerEndpoint))

	keys, place := c.value(p.Name, "ssh-key-ids", func(s *section) string { return strings.Join(s.SSHKeyIDs, " ") })
	for _, key := range items(keys) {
		id, err := cherry.ParseID(key)
		m.add(place, err)
		p.SSHKeyIDs = append(p.SSHKeyIDs, id)
	}
	size, place := c.value(p.Name, "os-partition-size", func(s *section) string { return s.OSPartitionSize })
	p.OSPartitionSize, err = strconv.Atoi(cmp.Or(size, "0"))
	m.check(err == nil && p.OSPartitionSize >= 0, place, fmt.Sprintf("%q must be a whole number of GB", size))
	optOut, place := c.value(p.Name, "delete-local-volumes", func(s *section) string { return s.DeleteLocalVolumes })
	p.DeleteLocalVolumes, err = strconv.ParseBool(strings.ToLower(cmp.Or(optOut, "false")))
	m.check(err == nil, place, fmt.Sprintf("%q must be true or false", optOut))

	p.setDefaults()
	return p, errors.Join(m...)
}

func parseNodesFlag(flag string) (*Pool, error) {
	place := "--nodes=" + flag
	parts := strings.SplitN(flag, ":", 3)
	if len(parts) != 3 {
		return nil, fmt.Errorf("%s: must be min:max:pool", place)
	}
	var m mistakes
	p := &Pool{Name: parts[2]}
	m.add(place+": min", setSize(&p.MinSize, parts[0]))
	m.add(place+": max", setSize(&p.MaxSize, parts[1]))
	m.check(errors.Join(m...) != nil || p.MaxSize >= p.MinSize, place, "max must be at least min")
	m.add(place, CheckName(p.Name))
	return p, errors.Join(m...)
}

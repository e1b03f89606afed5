// Package settings reads the environment, our flags and the cloud-config, for the loop and the commands alike.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/shopspring/decimal"
	"github.com/spf13/pflag"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/pool"
)

// ProviderName is the value of --cloud-provider and of --node-group-auto-discovery.
const ProviderName = "cherryservers"

// Version is set by the linker.
var Version = "dev"

// Input is the raw configuration.
type Input struct {
	// These come from the core's flags.
	CloudConfig, ClusterName, Namespace string
	Nodes, AutoDiscovery                []string

	// These are our own flags.
	MaxHourlySpend, MaxMonthlySpend string
	Headroom, Steering              string
	DryRun                          bool
	DryRunPools                     string
	PaidHourHold                    bool
	RecordName, PriorityTable       string
	APIRate                         float64

	// Offline leaves out the API client, and so needs no key.
	Offline bool
	Getenv  func(string) string
	// Transport replaces the network, for simulations.
	Transport http.RoundTripper
}

// AddFlags declares the flags that the core does not have.
func (in *Input) AddFlags(fs *pflag.FlagSet) {
	fs.StringVar(&in.MaxHourlySpend, "max-hourly-spend", "",
		"Caps the hourly cost of all of this cluster's servers and orders, in the account's currency, such as 25.00.")
	fs.StringVar(&in.MaxMonthlySpend, "max-monthly-spend", "",
		"Stops purchases beyond pools' minimums once the month's spend, with the servers that run, would pass this amount. It deletes nothing.")
	fs.StringVar(&in.Headroom, "headroom", "",
		"How much free room pools have ready, unless they say: None, Balanced, Fast or Instant. Default: Balanced, or None without the paid-hour hold.")
	fs.StringVar(&in.Steering, "steering", string(v1alpha1.SteeringMild),
		"How firmly new pods are sent to servers in use, in pools that do not say: None, Mild or Strong.")
	fs.BoolVar(&in.DryRun, "dry-run", false,
		"Logs and exports what would be bought, released or replaced. Nothing is changed, at Cherry or in the cluster.")
	fs.StringVar(&in.DryRunPools, "dry-run-pools", "",
		"A file of CherryNodePools that a dry run uses as well as the cluster's, and in place of those of the same name.")
	fs.BoolVar(&in.PaidHourHold, "paid-hour-hold", true,
		"Keeps an unneeded server until the end of the hour already paid for. A pool's paidHourHold overrides this.")
	fs.StringVar(&in.RecordName, "order-record-name", "cherry-autoscaler-orders",
		"The ConfigMap in --namespace that records orders and deletes.")
	fs.StringVar(&in.PriorityTable, "priority-config-map-name", "",
		"The ConfigMap in --namespace that --expander=priority reads. Default: cluster-autoscaler-priority-expander.")
	fs.Float64Var(&in.APIRate, "cherry-api-rate", cherry.DefaultRate,
		"Requests a second to the Cherry API. Lower it if other clients share the address.")
}

// Settings is the checked configuration.
type Settings struct {
	// Client is nil when there is no usable key or address, or the command runs offline.
	Client  *cherry.Config
	Project int
	Cluster string
	// ClusterConflict is true when the cloud-config has overruled --cluster-name.
	ClusterConflict bool
	// Pools are those of --nodes.
	Pools []*pool.Pool
	// PoolObjects tells whether CherryNodePools are read as well.
	PoolObjects     bool
	MaxHourlySpend  decimal.NullDecimal
	MaxMonthlySpend decimal.NullDecimal
	PaidHourHold    bool
	// Headroom and Steering are for pools that set none. Headroom is empty where the flag was not given.
	Headroom v1alpha1.Headroom
	Steering v1alpha1.Steering
	DryRun   bool
	// DryRunPools is by name.
	DryRunPools       map[string]*v1alpha1.CherryNodePool
	ControlPlaneLabel string
	Namespace         string
	RecordName        string
	// Warnings are for what works but is probably not meant.
	Warnings []string
}

// Load checks everything and reports all mistakes together. It sends no request.
// With an error, the settings hold what could be read. An unset cluster or project is left to Require.
func Load(in Input) (*Settings, error) {
	env := func(name string) string { return strings.TrimSpace(in.Getenv(name)) }
	s := &Settings{
		PaidHourHold: in.PaidHourHold, Namespace: in.Namespace, RecordName: in.RecordName,
		ControlPlaneLabel: env("CHERRY_CONTROLLER_NODE_IDENTIFIER_LABEL"),
		MaxHourlySpend:    pool.Amount(v1alpha1.Price(in.MaxHourlySpend)),
		MaxMonthlySpend:   pool.Amount(v1alpha1.Price(in.MaxMonthlySpend)),
		DryRun:            in.DryRun,
		PoolObjects:       len(in.AutoDiscovery) > 0 || in.DryRunPools != "",
	}
	errs := []error{
		s.loadClient(in, env),
		pool.Within("--dry-run-pools", s.loadDryRunPools(in.DryRunPools)),
		pool.Within("--max-hourly-spend", pool.CheckPrice(v1alpha1.Price(in.MaxHourlySpend))),
		pool.Within("--max-monthly-spend", pool.CheckPrice(v1alpha1.Price(in.MaxMonthlySpend))),
		pool.Within("--headroom", choose(&s.Headroom, in.Headroom, v1alpha1.HeadroomNone, v1alpha1.HeadroomBalanced, v1alpha1.HeadroomFast, v1alpha1.HeadroomInstant)),
		pool.Within("--steering", choose(&s.Steering, in.Steering, v1alpha1.SteeringNone, v1alpha1.SteeringMild, v1alpha1.SteeringStrong)),
	}
	for _, spec := range in.AutoDiscovery {
		if strings.TrimSuffix(spec, ":") != ProviderName {
			errs = append(errs, fmt.Errorf("--node-group-auto-discovery: %q must be %s", spec, ProviderName))
		}
	}
	config, err := readCloudConfig(in)
	errs = append(errs, err, s.loadIdentity(in, env, cmp.Or(config, &pool.CloudConfig{})))
	token, err := readToken(env)
	errs = append(errs, err)
	if config != nil {
		errs = append(errs, s.loadPools(in.Nodes, config, token))
	}
	return s, distinct(errors.Join(errs...))
}

// choose reads one of a few words, in any letter case. No text leaves the setting empty.
func choose[T ~string](setting *T, text string, words ...T) error {
	text = strings.TrimSpace(text)
	for _, word := range words {
		if strings.EqualFold(text, string(word)) {
			*setting = word
		}
	}
	if *setting == "" && text != "" {
		return fmt.Errorf("%q must be one of %v", text, words)
	}
	return nil
}

// HistoryName is the ConfigMap that holds the costs and the demand of past days.
func (s *Settings) HistoryName() string {
	return s.RecordName + "-history"
}

// Require reports a cluster name or project that nothing has supplied.
func (s *Settings) Require(cluster bool) error {
	var errs []error
	if cluster && s.Cluster == "" {
		errs = append(errs, errors.New("--cluster-name: is not set, nor is cluster-name in the cloud-config"))
	}
	if s.Project == 0 {
		errs = append(errs, errors.New("CHERRY_PROJECT_ID: gives no project, nor does project-id in the cloud-config"))
	}
	return errors.Join(errs...)
}

// distinct drops repeats, which come from pools that inherit one mistake.
func distinct(err error) error {
	var kept []error
	seen := map[string]bool{}
	for _, problem := range pool.Split(err) {
		if message := problem.Error(); !seen[message] {
			seen[message] = true
			kept = append(kept, problem)
		}
	}
	return errors.Join(kept...)
}

func (s *Settings) loadClient(in Input, env func(string) string) error {
	if in.Offline {
		return nil
	}
	key, keyErr := readKey(env)
	var rateErr error
	if !(in.APIRate > 0) { // Unlike <= 0, this also refuses NaN.
		rateErr = errors.New("--cherry-api-rate: must be above 0")
	}
	base, urlErr := cherry.ParseURL(env("CHERRY_API_URL"))
	err := errors.Join(keyErr, rateErr, pool.Within("CHERRY_API_URL", urlErr))
	if err == nil {
		s.Client = &cherry.Config{Key: key, URL: base, Rate: in.APIRate, UserAgent: "cherry-autoscaler/" + Version, Transport: in.Transport, ReadOnly: in.DryRun}
	}
	return err
}

// readCloudConfig returns nil for a file that cannot be read at all.
func readCloudConfig(in Input) (*pool.CloudConfig, error) {
	if in.CloudConfig == "" {
		if len(in.Nodes) > 0 {
			return nil, errors.New("--cloud-config: is needed with --nodes")
		}
		return &pool.CloudConfig{}, nil
	}
	text, err := pool.ReadFile(in.CloudConfig)
	if err != nil {
		return nil, pool.Within("--cloud-config", err)
	}
	config, err := pool.ParseCloudConfig(text)
	return config, pool.Within("cloud-config", err)
}

func (s *Settings) loadIdentity(in Input, env func(string) string, config *pool.CloudConfig) error {
	cluster, project, err := config.Identity()
	errs := []error{pool.Within("cloud-config", err)}
	// The file wins, as in the in-tree provider, whose servers carry its name in their tags.
	s.Cluster = cmp.Or(cluster, in.ClusterName)
	s.Project = project
	if cluster == "" && in.ClusterName != "" {
		errs = append(errs, pool.Within("--cluster-name", pool.CheckName(in.ClusterName)))
	} else if in.ClusterName != "" && in.ClusterName != cluster {
		s.ClusterConflict = true
		s.Warnings = append(s.Warnings, fmt.Sprintf("--cluster-name=%s is ignored: the cloud-config says %q", in.ClusterName, cluster))
	}
	if text := env("CHERRY_PROJECT_ID"); text != "" {
		id, err := cherry.ParseID(text)
		if err == nil && project != 0 && id != project {
			err = fmt.Errorf("%d differs from project-id %d in the cloud-config", id, project)
		}
		s.Project = cmp.Or(project, id)
		errs = append(errs, pool.Within("CHERRY_PROJECT_ID", err))
	}
	return errors.Join(errs...)
}

// inert matches text that is safe in a script. It is wider than kubeadm's token format, since in-tree users pass other join secrets this way.
var inert = regexp.MustCompile(`^[A-Za-z0-9._:+/=@-]*$`)

func readToken(env func(string) string) (pool.Token, error) {
	token := pool.Token{ID: env("BOOTSTRAP_TOKEN_ID"), Secret: env("BOOTSTRAP_TOKEN_SECRET")}
	switch {
	case (token.ID == "") != (token.Secret == ""):
		return token, errors.New("BOOTSTRAP_TOKEN_ID, BOOTSTRAP_TOKEN_SECRET: set both, or neither for a new token per server")
	case !inert.MatchString(token.ID + token.Secret):
		return token, errors.New("BOOTSTRAP_TOKEN_ID, BOOTSTRAP_TOKEN_SECRET: one holds a space, quote or other character that no token has")
	}
	return token, nil
}

func (s *Settings) loadPools(flags []string, config *pool.CloudConfig, token pool.Token) error {
	var errs []error
	for _, flag := range flags {
		p, err := config.Pool(flag)
		errs = append(errs, err)
		if p == nil {
			continue
		}
		if slices.ContainsFunc(s.Pools, func(other *pool.Pool) bool { return other.Name == p.Name }) {
			errs = append(errs, fmt.Errorf("--nodes=%s: pool %q is given twice", flag, p.Name))
			continue
		}
		p.Token = token
		cloudInit, hostnamePattern := config.Place(p.Name)
		warning, err := bootstrap.CheckUserData(s.Cluster, p)
		if warning != "" {
			s.Warnings = append(s.Warnings, cloudInit+": "+warning)
		}
		errs = append(errs, pool.Within(cloudInit, err), pool.Within(hostnamePattern, bootstrap.CheckHostname(s.Cluster, p)))
		s.Pools = append(s.Pools, p)
	}
	return errors.Join(errs...)
}

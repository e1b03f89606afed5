package cherryservers

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander/factory"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander/priority"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
)

// chooseExpander leaves the choice to the core where the flags ask for nothing of ours.
func (p *Provider) chooseExpander(opts *coreoptions.AutoscalerOptions) (err error) {
	switch {
	case p.opts.OwnExpander:
		opts.ExpanderStrategy = expanderStrategy{p}
	case p.opts.PriorityTable != "":
		opts.ExpanderStrategy, err = p.withPriorityTable(opts, p.opts.PriorityTable)
	}
	return err
}

// withPriorityTable builds the expanders of --expander, with the priority expander reading the named ConfigMap.
// The core fixes that name, so a dry run would otherwise share its table with the live autoscaler.
func (p *Provider) withPriorityTable(opts *coreoptions.AutoscalerOptions, name string) (expander.Strategy, error) {
	expanders := factory.NewFactory()
	expanders.RegisterDefaultExpanders(p, opts.AutoscalingKubeClients, opts.KubeClient, opts.ConfigNamespace, opts.GRPCExpanderCert, opts.GRPCExpanderURL)
	expanders.RegisterFilter(expander.PriorityBasedExpanderName, func() expander.Filter {
		lister := kubernetes.NewConfigMapListerForNamespace(opts.KubeClient, nil, opts.ConfigNamespace)
		return priority.NewFilter(oneConfigMap{lister.ConfigMaps(opts.ConfigNamespace), name}, opts.AutoscalingKubeClients.Recorder)
	})
	return expanders.Build(strings.Split(opts.ExpanderNames, ","))
}

// oneConfigMap answers with the same ConfigMap, whichever is asked for.
type oneConfigMap struct {
	corelisters.ConfigMapNamespaceLister
	name string
}

func (l oneConfigMap) Get(string) (*corev1.ConfigMap, error) {
	return l.ConfigMapNamespaceLister.Get(l.name)
}

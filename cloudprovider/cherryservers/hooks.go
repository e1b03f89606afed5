package cherryservers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"k8s.io/client-go/informers"
	"sigs.k8s.io/cluster-autoscaler/pkg/builder"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	registry "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider/builder"
	"sigs.k8s.io/cluster-autoscaler/pkg/core"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup/orchestrator"
	"sigs.k8s.io/cluster-autoscaler/pkg/loop"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/scaledowncandidates"
	csiprovider "sigs.k8s.io/cluster-autoscaler/pkg/simulator/csi/provider"

	"cherry-autoscaler/internal/settings"
)

// The builder has no setter for processors. It hands them only to a registered provider,
// whose function takes no state of ours, so the provider rides along on the informer factory.
type carrier struct {
	informers.SharedInformerFactory
	provider *Provider
	upcoming *upcoming
	replacer *replacer
	err      error
}

func init() {
	registry.RegisterCloudProvider(settings.ProviderName, func(opts *coreoptions.AutoscalerOptions, _ cloudprovider.NodeGroupDiscoveryOptions,
		limiter *cloudprovider.ResourceLimiter, factory informers.SharedInformerFactory,
	) cloudprovider.CloudProvider {
		c := factory.(*carrier) //nolint:forcetypeassert // Only Build names this provider.
		c.provider.limiter = limiter
		c.err = c.hook(opts)
		return c.provider
	})
	registry.SetDefaultCloudProvider(settings.ProviderName)
}

// Build finishes a builder into the core with this provider and its hooks.
func (p *Provider) Build(ctx context.Context, b *builder.AutoscalerBuilder, factory informers.SharedInformerFactory) (*core.StaticAutoscaler, error) {
	c := &carrier{SharedInformerFactory: factory, provider: p, upcoming: &upcoming{provider: p}}
	// The loop has its own trigger, so the builder is kept from starting a second watch on pods.
	built, _, err := b.WithInformerFactory(c).WithPodObserver(&loop.UnschedulablePodObserver{}).Build(ctx)
	if err = errors.Join(err, c.err); err != nil {
		return nil, fmt.Errorf("build the autoscaler core: %w", err)
	}
	autoscaler, ok := built.(*core.StaticAutoscaler)
	if !ok {
		return nil, fmt.Errorf("the core built a %T, which the hooks do not know", built)
	}
	c.replacer.rules = NewDrainRules(autoscaler.AutoscalingOptions, autoscaler.ListerRegistry)
	c.upcoming.registry = autoscaler.ClusterStateRegistry
	c.upcoming.defaults = autoscaler.NodeGroupDefaults
	autoscaler.ClientSet = &drainClient{
		Interface: autoscaler.ClientSet, nodes: factory.Core().V1().Nodes().Lister(), pods: factory.Core().V1().Pods().Lister(),
		cordon: autoscaler.CordonNodeBeforeTerminate, draining: sets.New[string](),
	}
	autoscaler.CordonNodeBeforeTerminate = false
	autoscaler.ScaleDownActuator = presentDrains{autoscaler.ScaleDownActuator, autoscaler.ClusterSnapshot}
	if autoscaler.CsiProvider != nil {
		autoscaler.CsiProvider = csiprovider.NewCSINodeProvider(paddedCSINodes{
			factory.Storage().V1().CSINodes().Lister(), factory.Core().V1().Nodes().Lister(),
		})
	}
	p.syncGroups()
	return autoscaler, nil
}

func (c *carrier) hook(opts *coreoptions.AutoscalerOptions) error {
	p, processors := c.provider, opts.Processors
	opts.Backoff = noBackoff{}
	opts.LoopStartObservers = append(opts.LoopStartObservers, c.upcoming)
	if err := p.chooseExpander(opts); err != nil {
		return err
	}
	processors.CustomResourcesProcessor = readiness{processors.CustomResourcesProcessor, p}
	processors.TemplateNodeInfoProvider = templates{processors.TemplateNodeInfoProvider, p}
	unhelped := &backstopFilter{PodListProcessor: processors.PodListProcessor, provider: p, lister: c.Core().V1().Pods().Lister()}
	sizes := &sizeCheck{PodListProcessor: unhelped, provider: p}
	buying := &buyer{Orchestrator: opts.ScaleUpOrchestrator, own: orchestrator.New(), provider: p}
	opts.ScaleUpOrchestrator = buying
	c.replacer = &replacer{
		ScaleDownStatusProcessor: processors.ScaleDownStatusProcessor, provider: p, buyer: buying, drains: newDrainLog(),
		claims: c.Core().V1().PersistentVolumeClaims().Lister(), volumes: c.Core().V1().PersistentVolumes().Lister(),
	}
	processors.ScaleDownStatusProcessor = c.replacer
	surveying := &surveyor{provider: p, buyer: buying, replacer: c.replacer, refusedAt: map[string]time.Time{}}
	planning := &planner{PodListProcessor: sizes, buyer: buying, replacer: c.replacer, surveyor: surveying}
	processors.PodListProcessor = planning
	processors.NodeGroupListProcessor = stockCheck{processors.NodeGroupListProcessor, p, sizes}
	processors.ScaleUpStatusProcessor = explainer{processors.ScaleUpStatusProcessor, p, unhelped, planning}
	processors.AutoscalingStatusProcessor = unhealthyCheck{processors.AutoscalingStatusProcessor, p, planning}
	processors.ActionableClusterProcessor = emptyClusterCheck{processors.ActionableClusterProcessor, p}
	processors.ScaleDownSetProcessor = finalCut{processors.ScaleDownSetProcessor, p, surveying}
	return scaledowncandidates.RegisterCombinedScaleDownCandidateProcessor(processors.ScaleDownNodeProcessor, candidates{p})
}

package cherryservers

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	podutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"
)

// Pricing serves the core's price expander.
func (p *Provider) Pricing(context.Context) (cloudprovider.PricingModel, caerrors.AutoscalerError) {
	return pricing{p}, nil
}

type pricing struct {
	provider *Provider
}

// NodePrice fails for an unknown price, which drops the option.
func (p pricing) NodePrice(_ context.Context, node *corev1.Node, from, to time.Time) (float64, error) {
	price := emptyGroup.Price
	if g := p.provider.groups.Load().byID[node.Annotations[groupAnnotation]]; g != nil {
		price = g.atRefresh.Load().Price
	} else if s := p.provider.fleet.View().ServerOf(node); s != nil {
		price = s.Price
	}
	if !price.Valid {
		return 0, fmt.Errorf("the price of node %s is unknown", node.Name)
	}
	return price.Decimal.InexactFloat64() * math.Ceil(to.Sub(from).Hours()), nil
}

// PodPrice is the least that a pod's share of a server could cost.
func (p pricing) PodPrice(_ context.Context, pod *corev1.Pod, from, to time.Time) (float64, error) {
	requests, best := podutil.PodRequests(pod), math.Inf(1)
	for _, g := range p.provider.groups.Load().byKey {
		if o := g.atRefresh.Load(); o.Price.Valid && o.Hardware.CPUs > 0 && o.Hardware.Memory > 0 {
			share := max(requests.Cpu().AsApproximateFloat64()/float64(o.Hardware.CPUs), requests.Memory().AsApproximateFloat64()/float64(o.Hardware.Memory))
			best = min(best, share*o.Price.Decimal.InexactFloat64())
		}
	}
	if math.IsInf(best, 1) {
		return 0, errors.New("no offering has a known price")
	}
	return best * to.Sub(from).Hours(), nil
}

package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"cherry-autoscaler/internal/nodestate"
)

// podsShown is how many of a server's pods are named.
const podsShown = 3

// addPods notes the workloads on each selected server.
func (c *cleanup) addPods(ctx context.Context, r *cleanupReport) {
	if len(r.Selected) == 0 {
		return
	}
	if c.Fleet.Kube == nil {
		r.PodsUnknown = true
		return
	}
	var options metav1.ListOptions
	if len(r.Selected) == 1 {
		if r.Selected[0].Node == "" {
			return
		}
		options.FieldSelector = fields.OneTermEqualSelector("spec.nodeName", r.Selected[0].Node).String()
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := c.Fleet.Kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	if err != nil {
		fmt.Fprintln(c.log, "Warning: cannot list pods:", err)
		r.PodsUnknown = true
		return
	}
	onNode := map[string][]string{}
	for i := range list.Items {
		// Even a pod that a drain would not wait for is worth a mention.
		if pod := &list.Items[i]; pod.Spec.NodeName != "" && nodestate.IsWorkload(pod, math.MinInt) {
			onNode[pod.Spec.NodeName] = append(onNode[pod.Spec.NodeName], nodestate.PodName(pod))
		}
	}
	for i := range r.Selected {
		r.Selected[i].Pods = slices.Sorted(slices.Values(onNode[r.Selected[i].Node]))
	}
}

func (r *cleanupReport) printPods(w io.Writer) {
	if r.PodsUnknown {
		fmt.Fprintln(w, "It is unknown which pods run on them. None is drained.")
	}
	for _, s := range r.Selected {
		if len(s.Pods) == 0 {
			continue
		}
		names := strings.Join(s.Pods[:min(len(s.Pods), podsShown)], ", ")
		if len(s.Pods) > podsShown {
			names += fmt.Sprintf(" and %d more", len(s.Pods)-podsShown)
		}
		fmt.Fprintf(w, "Server %d runs %s, and is not drained: %s\n", s.ID, plural(len(s.Pods), "pod"), names)
	}
}

// losses is what the question before a delete says is lost.
func (r *cleanupReport) losses() string {
	var pods int
	for _, s := range r.Selected {
		pods += len(s.Pods)
	}
	if pods == 0 {
		return "all data"
	}
	return plural(pods, "pod") + " and all data"
}

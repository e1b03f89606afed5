package scenario

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/simulator"
)

func TestStockIsSaidToBeBackOnlyOnceItIs(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.cloud.With(func(s *simulator.State) { s.Plan(simulator.VDS).Deploy = 5 * time.Second })
		w.stock(simulator.VDS, simulator.Lithuania, 1)
		w.pool("workers", "{}")
		w.start()
		w.deploy("web", 1, "6")
		time.Sleep(10 * time.Minute)
		assert.Contains(t, w.events("OutOfStock"), "sold out")
		assert.Empty(t, w.events(fleet.EventRecovered))

		w.stock(simulator.VDS, simulator.Lithuania, 1)
		time.Sleep(10 * time.Minute)
		assert.Contains(t, w.events(fleet.EventRecovered), "is in stock again")
	})
}

func TestTheEndOfAFaultIsAnnounced(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{plans: [misspelt]}")
		w.existing("workers", nil)
		release := w.localVolume(w.firstNode())
		w.start()
		time.Sleep(10 * time.Minute)
		assert.Empty(t, w.events(fleet.EventRecovered))

		w.edit("workers", func(p *v1alpha1.CherryNodePool) { p.Spec.Plans = []string{simulator.VDS} })
		release()
		time.Sleep(2 * time.Minute)
		assert.Contains(t, w.events(fleet.EventRecovered), `The pool no longer has this problem: plan "misspelt"`)
		assert.Contains(t, w.events(fleet.EventRecovered), "is no longer kept as LocalVolume")
	})
}

func TestADeadNodeIsExplainedAtOnce(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(1, "")
		w.cutOff(w.firstNode(), true)
		time.Sleep(2 * time.Minute)
		assert.Contains(t, w.oldestReason(), "its node is not Ready")
	})
}

func TestANodeThatIsStartingSaysWhatItWaitsFor(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		const taint = "node.cilium.io/agent-not-ready"
		w.mirror = true
		w.pool("workers", "{}")
		w.setAdjust(func(_ *simulator.Machine, node *corev1.Node) { withTaint(taint)(node) })
		w.start()
		w.deploy("web", 1, "6")
		w.await(20*time.Minute, func() int { return len(w.kube.Nodes()) }, 1)
		time.Sleep(time.Minute)
		assert.Equal(t, "its node still has the start-up taint "+taint, w.oldestReason())
	})
}

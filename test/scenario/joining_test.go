package scenario

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

func TestNodeTakesNoPodUntilItsServerIsActive(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		w.cloud.With(func(s *simulator.State) {
			s.Plan(simulator.VDS).Deploy = 27 * time.Minute
			s.Quirks.EarlyBoot = 20 * time.Minute
		})
		// User data that sets no taint gets it a moment after it registers, which the scheduler must not beat here.
		w.veto = func(_ *corev1.Pod, node *corev1.Node) bool {
			return time.Since(node.CreationTimestamp.Time) < time.Second
		}
		w.start()
		w.deploy("web", 1, "6")
		time.Sleep(26 * time.Minute)
		require.Equal(t, 1, w.nodeCount())
		assert.Zero(t, w.running())
		assert.Contains(t, w.record(), `"orders":{"`, "it may still need its token after a reboot")

		w.await(90*time.Second, w.running, 1)
		w.await(15*time.Second, w.tokens, 0)
		assert.Equal(t, 1, w.bought())
		assert.Subset(t, w.cloud.Live()[0].Tags, map[string]string{"k8s-joined": "true", "k8s-cluster": "test", "k8s-nodepool": "workers"})
		assert.Equal(t, 1, w.calls(simulator.TagServer))
	})
}

func TestTokenLastsUntilTheNodeHasStarted(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 1}")
		w.fates(simulator.JoinsNotReady)
		w.start()
		time.Sleep(10 * time.Minute)
		require.Equal(t, 1, w.nodeCount())
		assert.Equal(t, 1, w.tokens())
		w.editNode(w.firstNode(), setReady(corev1.ConditionTrue))
		w.await(15*time.Second, w.tokens, 0)
	})
}

func TestRefusedTagHoldsPodsBackOnlyBriefly(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.fault(simulator.Next(simulator.TagServer, 8, simulator.Fault{Status: http.StatusForbidden}))
		w.start()
		w.deploy("web", 1, "6")
		w.await(4*time.Minute, w.running, 1)
		assert.Contains(t, w.events("TagFailed"), "403")
		assert.NotContains(t, w.cloud.Live()[0].Tags, "k8s-joined")
		time.Sleep(time.Hour)
		assert.Contains(t, w.cloud.Live()[0].Tags, "k8s-joined")
	})
}

func TestKubeadmNodeEndsWithItsProviderID(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.setAdjust(identities["empty"])
		w.pool("workers", "{minSize: 2}")
		w.pool("own", "{minSize: 1, bootstrap: {userData: '#!/bin/bash'}}")
		w.existing("workers", nil)
		w.start()
		time.Sleep(5 * time.Minute)
		require.Equal(t, 3, w.nodeCount())
		for _, m := range w.cloud.Live() {
			want := fmt.Sprint("cherryservers://", m.ID)
			if m.Tags[pool.PoolTag] == "own" {
				want = "" // Its distribution may be about to set one.
			}
			assert.Equal(t, want, w.kube.Node(m.Hostname).Spec.ProviderID)
		}
	})
}

func TestKubeadmNodeUnderAnotherNameGetsItsProviderID(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.setAdjust(func(_ *simulator.Machine, node *corev1.Node) {
			node.Name = "renamed"
			node.Spec.ProviderID = ""
		})
		w.pool("workers", "{minSize: 1}")
		w.start()
		time.Sleep(5 * time.Minute)
		assert.Equal(t, "cherryservers://900001", w.kube.Node("renamed").Spec.ProviderID)
	})
}

func TestPoolStaysReadyWhileItCannotBuy(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.stock(simulator.VDS, simulator.Lithuania, 0)
		w.pool("sold-out", "{}")
		w.pool("paused", "{paused: true}")
		w.start()
		time.Sleep(time.Minute)
		for name, reason := range map[string]string{"sold-out": "OutOfStock", "paused": "Paused"} {
			assert.Equal(t, "True Ready: the spec is accepted", w.ready(name))
			assert.Contains(t, w.canBuy(name), "False "+reason)
			assert.Equal(t, reason, w.getPool(name).Status.Reason)
		}
	})
}

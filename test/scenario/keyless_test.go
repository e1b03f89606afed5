package scenario

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/simulator"
)

// lead starts the autoscaler, and renews a lease for as long as it lives. A scenario's process holds no election,
// so without this a command knows of it only by its history.
func (w *world) lead() *process {
	w.t.Helper()
	p := w.start()
	leases := w.admin.CoordinationV1().Leases(metav1.NamespaceSystem)
	lease, err := leases.Create(w.ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "cluster-autoscaler"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("pod_ABCDEFGH"), LeaseDurationSeconds: new(int32(15))},
	}, metav1.CreateOptions{})
	w.must(err)
	go func() {
		for err == nil {
			lease.Spec.RenewTime = new(metav1.NowMicro())
			lease, err = leases.Update(w.ctx, lease, metav1.UpdateOptions{})
			select {
			case <-p.done:
				return
			case <-time.After(10 * time.Second):
			}
		}
	}()
	time.Sleep(10 * time.Second)
	return p
}

// withoutKey runs a command that can send Cherry nothing.
func (w *world) withoutKey(stdin, args string) result {
	delete(w.env, "CHERRY_API_KEY")
	defer func() { w.env["CHERRY_API_KEY"] = simulator.Key }()
	return w.command(stdin, args)
}

func TestStatusAndWaitReadKubernetesAlone(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.pool("workers", "{minSize: 2, maxSize: 6}")
		w.existing("forgotten", func(m *simulator.Machine) { m.Created = time.Now() })
		p := w.lead()
		r := w.withoutKey("", "wait workers")
		require.Zero(t, r.code, r.log)
		assert.Equal(t, "Pool workers has 2 ready nodes, at 0.5348 EUR an hour.\n", r.out)

		w.annotate("workers", ours+"min-size", "3")
		assert.Contains(t, w.withoutKey("", "wait workers").out, "3 ready nodes", "an edit that has only just been made counts")
		assert.Equal(t, 1, w.withoutKey("", "wait workers --ready=7").code)
		assert.Contains(t, w.withoutKey("", "wait wokers").log, `did you mean "workers"`)

		type status struct {
			Source           string
			HourlySpend      string
			HourlySpendMoney struct{ Amount, Currency string }
			Pools            []struct{ Name, HourlySpend, Reason string }
			Servers, Orphans []struct{ ID int }
		}
		var live, afterStop status
		require.NoError(t, json.Unmarshal([]byte(w.withoutKey("", "status -o json").out), &live))
		assert.Equal(t, "kubernetes", live.Source)
		assert.Equal(t, "1.0696", live.HourlySpendMoney.Amount)

		p.kill()
		time.Sleep(time.Minute)
		r = w.withoutKey("", "status")
		assert.Equal(t, 2, r.code)
		assert.Contains(t, r.log, "the autoscaler is not running, so Cherry must be asked")
		r = w.command("", "status -o json")
		assert.Contains(t, r.log, "Asking Cherry, because the autoscaler is not running")
		require.NoError(t, json.Unmarshal([]byte(r.out), &afterStop))
		live.Source = "cherry"
		assert.Equal(t, live, afterStop, "both ways show the same")
	})
}

func TestWaitOutlastsAPlanThatIsNotSold(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("partly", "{plans: [gone, "+simulator.VDS+"]}")
		w.pool("wholly", "{plans: [gone]}")
		w.lead()
		assert.Equal(t, 3, w.withoutKey("", "wait partly --ready=1 --timeout=1m").code)
		assert.Equal(t, 1, w.withoutKey("", "wait wholly --ready=1 --timeout=1m").code)
	})
}

func TestWaitForACloudConfigPoolNeedsNoKey(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.inTree("", "0:5:old")
		w.deploy("web", 1, "6")
		w.lead()
		assert.Contains(t, w.withoutKey("", "wait old --ready=1").out, "1 ready node")

		w.fates(simulator.FailsToDeploy, simulator.FailsToDeploy, simulator.FailsToDeploy)
		w.scale("web", 2)
		r := w.withoutKey("", "wait old --ready=2 --nodes=0:5:old "+w.flags[2])
		assert.Equal(t, 1, r.code, r.log)
		assert.Regexp(t, "Error: .*failed deployment", r.log)
	})
}

func TestServersThatNobodyKeepsUpAreNotShown(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 1}")
		w.existing("workers", nil)
		w.lead()
		assert.Contains(t, w.command("", "status").log, "no current CherryServers")

		w.must(w.objects.Create(w.ctx, &v1alpha1.CherryServer{
			ObjectMeta: metav1.ObjectMeta{Name: "left", Labels: map[string]string{ours + "cluster": clusterName}},
			Status:     v1alpha1.ServerStatus{ID: 77, Pool: "workers", PaidUntil: new(metav1.NewTime(time.Now().Add(-time.Hour)))},
		}))
		r := w.command("", "status")
		assert.Contains(t, r.log, "no current CherryServers")
		assert.Contains(t, r.out, "900001")
	})
}

func TestAnUnreadSecretIsNotShownAsDrift(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		_, err := w.admin.CoreV1().Secrets(metav1.NamespaceSystem).Create(w.ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "join"}, Data: map[string][]byte{"userData": []byte("#!/bin/bash\n")},
		}, metav1.CreateOptions{})
		w.must(err)
		w.pool("workers", "{minSize: 1, bootstrap: {userDataSecretRef: {name: join, key: userData}}}")
		w.start()
		time.Sleep(time.Minute)
		r := w.command("", "status -o json")
		require.Contains(t, r.out, `"id": 900001`)
		assert.Contains(t, r.out, `"stale": null`)
		assert.NotContains(t, r.out, `"drift"`)
	})
}

func TestCommandsLeaveMostOfTheRateLimit(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		took := func(args string) time.Duration {
			began := time.Now()
			require.Zero(t, w.command("", args).code)
			return time.Since(began)
		}
		w.pool("workers", "{minSize: 1}")
		w.existing("workers", nil)
		p := w.lead()
		const full = " --cherry-api-rate=3.8"
		assert.Greater(t, took("plans"), 2*took("plans"+full))
		beside := took("cleanup --dry-run")
		assert.Greater(t, beside, 2*took("cleanup --dry-run"+full))

		p.kill()
		time.Sleep(time.Minute)
		assert.Greater(t, beside, 2*took("cleanup --dry-run"), "a teardown has it all")
	})
}

func TestCleanupNamesThePodsThatItWouldStop(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.deploy("web", 5, "1")
		w.start()
		w.await(10*time.Minute, w.running, 5)
		r := w.command("no\n", "cleanup 900001")
		assert.Regexp(t, `Server 900001 runs 5 pods, and is not drained: \S+/web.* and 2 more\nDelete 1 server of cluster test, with 5 pods and all data`, r.log)
		assert.Contains(t, w.command("no\n", "offline cleanup --cluster-name=test 900001").log, "unknown which pods")
	})
}

func TestWaitEndsWhenItsPoolIsDeleted(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.pool("workers", "{}")
		w.lead()
		time.AfterFunc(time.Minute+time.Second/2, func() {
			// Without its finalizer it goes between two looks.
			obj := w.getPool("workers")
			obj.Finalizers = nil
			assert.NoError(t, errors.Join(w.objects.Update(w.ctx, obj), w.objects.Delete(w.ctx, obj)))
		})
		r := w.withoutKey("", "wait workers --ready=1 --timeout=5m")
		assert.Contains(t, r.log, `Error: there is no pool "workers"`)
	})
}

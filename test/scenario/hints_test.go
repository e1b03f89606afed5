package scenario

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestMistakenCommandsSayWhatToType(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.pool("workers", "{minSize: 1}")
		w.lead()
		time.Sleep(5 * time.Minute)
		for args, want := range map[string]string{
			"replace workers":         "for the pool, pass --pool=workers",
			"wait workers --ready=-2": "--ready: -2 must not be negative",
			"wait gpu":                `there is no pool "gpu"; the pools are workers`,
			"cleanup 1":               `cluster test has no server "1"`,
			"help stauts":             `did you mean "status"`,
		} {
			r := w.command("", args)
			assert.Equal(t, 2, r.code, args)
			assert.Contains(t, r.log, want, args)
		}
		assert.Contains(t, w.withoutKey("", "status --namespace=apps").log, "the autoscaler is not running in namespace apps")
		assert.Contains(t, w.command("", "help status").out, "autoscaler status [flags]")
		assert.Contains(t, w.withoutKey(goodPools, "validate -f -").log, "pass --offline")

		r := w.command("", "plans --type=metal")
		assert.Zero(t, r.code, "scripts may rely on an empty list")
		assert.Contains(t, r.log, `Warning: no plan has the type "metal"; the types are arm-vds, baremetal, `)
		assert.Empty(t, w.command("", "plans --type=BareMetal").log)
	})
}

func TestCommandsStateNothingFalse(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.pool("workers", "{minSize: 1}")
		w.lead()
		time.Sleep(5 * time.Minute)

		r := w.command(manifest("a", `maxSize: "40", plans: [amd-ryzen-9950x], regions: [LT-Siauliai], bootstrap: {kubeadm: {}}`), "validate -f -")
		assert.Contains(t, r.out, "spec.maxSize")
		assert.NotContains(t, r.out, "0.00 EUR", "a pool that could not be read has no known bill")

		project := w.env["CHERRY_PROJECT_ID"]
		w.env["CHERRY_PROJECT_ID"] = "9"
		r = w.command("", "status")
		assert.Contains(t, r.out, "Cluster test, project 123456:")
		assert.Contains(t, r.log, "Warning: project 9 was given, but this cluster's autoscaler uses project 123456.")
		w.env["CHERRY_PROJECT_ID"] = project

		assert.Contains(t, w.command("", "costs").log, "These figures were saved at")
		assert.Contains(t, w.command("no", "cleanup").log, "Warning: the autoscaler is running")
	})
}

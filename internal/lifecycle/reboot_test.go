package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/cherry"
)

func reboots(f *facts) { f.Pool.Disruption = &v1alpha1.Disruption{Reboot: true} }

func rebooted(age time.Duration) edit { return func(f *facts) { f.Silence.RebootedAt = ago(age) } }

func TestASilentServerIsRebootedOnceBeforeItIsGivenUp(t *testing.T) {
	stepCases{
		"by default":            {silent(time.Hour), nil},
		"its pool asks":         {silent(NodeGrace).with(reboots), []Action{Reboot}},
		"it is due to go":       {silent(3 * time.Hour).with(reboots), []Action{Reboot}},
		"not a second time":     {silent(time.Hour).with(reboots, rebooted(50*time.Minute)), nil},
		"it may be starting up": {silent(3*time.Hour).with(reboots, rebooted(9*time.Minute)), nil},
		"that did not help":     {silent(3*time.Hour).with(reboots, rebooted(10*time.Minute)), do(GiveUp)},
		"the cluster is unseen": {silent(time.Hour).with(reboots, blind), nil},
	}.run(t)
}

func TestWhatForbidsAReboot(t *testing.T) {
	for name, forbid := range map[string]edit{
		"it is Ready again":          ready,
		"NotReady for four minutes":  func(f *facts) { f.Silence.Since = ago(4 * time.Minute) },
		"it is prepaid":              prepaid,
		"it runs the control plane":  controlPlane,
		"it is not ours":             untagged,
		"it has no pool":             noPool,
		"Cherry is ending it":        stage(cherry.Terminating),
		"its pool is paused":         paused,
		"a person has cordoned it":   cordonedFor(time.Minute),
		"a second Node may be its":   secondNode,
		"its neighbours are silent":  manySilent,
		"this leader has just begun": justElected,
		"scale-down-disabled": func(f *facts) {
			f.Node.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := silent(time.Hour).with(reboots)
			assert.True(t, MayReboot(f.Machine, f.environment()))
			f = f.with(forbid)
			assert.False(t, MayReboot(f.Machine, f.environment()))
		})
	}
}

func TestARepairWaitsForARebootButNotForEver(t *testing.T) {
	for name, c := range map[string]struct {
		facts facts
		want  bool
	}{
		"its pool does not reboot": {silent(NodeGrace), false},
		"about to be rebooted":     {silent(NodeGrace).with(reboots), true},
		"just rebooted":            {silent(time.Hour).with(reboots, rebooted(9*time.Minute)), true},
		"that did not help":        {silent(time.Hour).with(reboots, rebooted(10*time.Minute)), false},
		"no reboot was allowed":    {silent(15 * time.Minute).with(reboots), false},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, c.facts.AwaitsReboot(now)) })
	}
}

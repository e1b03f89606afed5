package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/ledger"
)

func unneeded() facts    { return running().with(released(ledger.Unneeded), tainted) }
func neverJoined() facts { return booting(time.Hour).with(released(ledger.Failed)) }
func longSilent() facts  { return silent(3*time.Hour).with(released(ledger.Failed), tainted) }

func TestCheckDeleteAcceptsProof(t *testing.T) {
	for name, f := range map[string]facts{
		"a live kubelet shows it empty":          unneeded(),
		"its pool gives up local volumes":        unneeded().with(localVolume, dropsVolumes),
		"another's cordon is two hours old":      unneeded().with(cordonedFor(2 * time.Hour)),
		"its Node was deleted after the drain":   unneeded().with(nodeDeleted),
		"we ordered it and it never joined":      neverJoined(),
		"Cherry says that it failed":             neverJoined().with(noOrder, stage(cherry.Failed)),
		"it alone has been silent for hours":     longSilent(),
		"silent, with pods that a drain moves":   longSilent().with(busy),
		"its Node was deleted empty, hours ago":  lost(3 * time.Hour).with(released(ledger.Failed)),
		"a person asks, whatever is on the node": running().with(requested, busy, localVolume),
	} {
		t.Run(name, func(t *testing.T) { assert.NoError(t, CheckDelete(f.Machine, f.environment())) })
	}
}

func TestCheckDeleteRefusesWithoutProof(t *testing.T) {
	podsVanished := func(f *facts) {
		f.Silence = ledger.Silence{Since: ago(3 * time.Hour), Final: true, Blocker: "pods vanished"}
	}
	for name, c := range map[string]struct {
		facts facts
		want  string
	}{
		"its tags are gone":                     {unneeded().with(untagged), ErrNotOurs.Error()},
		"a person asks for another's server":    {running().with(untagged, requested), ErrNotOurs.Error()},
		"it has no pool tag":                    {unneeded().with(func(f *facts) { f.Server.Pool = "" }), ErrNotOurs.Error()},
		"it is prepaid":                         {unneeded().with(prepaid), "prepaid"},
		"it runs the control plane":             {unneeded().with(controlPlane), "control plane"},
		"its pool has been paused since":        {unneeded().with(paused), "paused or turned off"},
		"scale-down has been turned off since":  {unneeded().with(scaleDownOff), "paused or turned off"},
		"a pod has arrived":                     {unneeded().with(busy), "pod shop/db"},
		"a second Node may be its own":          {unneeded().with(secondNode), "node renamed"},
		"it holds a volume":                     {unneeded().with(localVolume), "volume data"},
		"its pool is gone and it has a volume":  {unneeded().with(localVolume, noPool), "volume data"},
		"someone else has cordoned it":          {unneeded().with(cordonedFor(119 * time.Minute)), "someone else has cordoned"},
		"its Node was deleted before the drain": {running().with(released(ledger.Unneeded), nodeDeleted), "before it was drained"},
		"its pods vanished unobserved":          {unneeded().with(podsVanished), "pods vanished"},
		"it joined after it was given up":       {starting(time.Hour).with(released(ledger.Failed), ready, busy), "pod shop/db"},

		"no node, but its tags say it joined":    {neverJoined().with(marked), "has joined"},
		"no node, failed, but it once joined":    {neverJoined().with(marked, stage(cherry.Failed)), "has joined"},
		"no node, and not this record's order":   {neverJoined().with(noOrder), "did not follow it"},
		"no node, and its order was adopted":     {neverJoined().with(unproven), "did not follow it"},
		"no node, but one that may be its own":   {neverJoined().with(suspectedNode), "node stranger"},
		"silent, and Ready again":                {longSilent().with(ready), "Ready again"},
		"silent, with a pod that stops a drain":  {longSilent().with(undrainable), "has no controller"},
		"silent, with a volume":                  {longSilent().with(localVolume), "volume data"},
		"silent, as its neighbours now are":      {longSilent().with(manySilent), "over a fifth"},
		"silent, in a pool that has been paused": {longSilent().with(paused), "paused"},
		"silent for under two hours":             {silent(time.Hour).with(released(ledger.Failed)), "it goes at Mar 2 13:00 UTC"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.ErrorContains(t, CheckDelete(c.facts.Machine, c.facts.environment()), c.want)
		})
	}
}

package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/ledger"
)

func TestHoldOf(t *testing.T) {
	const long = 3 * time.Hour
	for name, c := range map[string]struct {
		facts facts
		want  HoldReason
	}{
		"an empty node":                        {running(), ""},
		"a server on its way":                  {booting(time.Minute), ""},
		"an idle node with a volume":           {running().with(localVolume), HoldLocalVolume},
		"a busy node with a volume":            {running().with(localVolume, busy), ""},
		"a pool that gives up volumes":         {running().with(localVolume, dropsVolumes), ""},
		"a cordon that is not recorded yet":    {running().with(othersCordon), HoldCordoned},
		"a cordon of just under two hours":     {running().with(cordonedFor(119 * time.Minute)), HoldCordoned},
		"a cordon of two hours":                {running().with(cordonedFor(2 * time.Hour)), ""},
		"silent for an hour":                   {silent(time.Hour), HoldSilent},
		"silent for long enough":               {silent(long), ""},
		"silent, but mostly unwatched":         {silent(long).with(func(f *facts) { f.Silence.Unwatched = 2 * time.Hour }), HoldSilent},
		"silent, and not yet looked at":        {silent(long).with(func(f *facts) { f.Silence = ledger.Silence{} }), HoldSilent},
		"silent under a new leader":            {silent(long).with(justElected), HoldSilent},
		"silent and recently cordoned":         {silent(long).with(cordonedFor(time.Hour)), HoldSilent},
		"silent with a pod that stops a drain": {silent(long).with(undrainable), HoldMayBeInUse},
		"silent with a volume":                 {silent(long).with(localVolume), HoldLocalVolume},
		"silent with a second Node":            {silent(long).with(secondNode), HoldUnidentified},
		"silent in a paused pool":              {silent(long).with(paused), HoldScaleDownOff},
		"silent with scale-down off":           {silent(long).with(scaleDownOff), HoldScaleDownOff},
		"silent among many":                    {silent(long).with(manySilent), HoldManySilent},
		"deleted, and not seen to be empty":    {silent(long).with(nodeDeleted), HoldSilent},
		"deleted with pods on it":              {silent(long).with(nodeDeleted, func(f *facts) { f.Silence.Final = true }), HoldMayBeInUse},
		"beside an unidentified node":          {booting(time.Hour).with(suspectedNode), HoldUnidentified},
		"ordered by a twin cluster":            {booting(time.Hour).with(noOrder), HoldTwinCluster},
		"tagged by hand":                       {booting(time.Hour).with(noOrder, noOrderTag), HoldUnjoined},
		"of no pool":                           {running().with(noPool), HoldOrphaned},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, string(c.want), HoldOf(c.facts.Machine, c.facts.environment()).Reason)
		})
	}
}

func TestAHoldDatesFromItsCause(t *testing.T) {
	recorded := func(reason HoldReason) edit {
		return func(f *facts) { f.Hold = ledger.Hold{Reason: string(reason), Since: ago(9 * time.Hour)} }
	}
	for name, c := range map[string]struct {
		facts facts
		want  time.Time
	}{
		"the same reason as before": {running().with(localVolume, recorded(HoldLocalVolume)), ago(9 * time.Hour)},
		"another reason":            {running().with(localVolume, recorded(HoldCordoned)), now},
		"a cordon":                  {running().with(cordonedFor(time.Hour)), ago(time.Hour)},
		"a silence":                 {silent(3 * time.Hour).with(paused), ago(3 * time.Hour)},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, HoldOf(c.facts.Machine, c.facts.environment()).Since) })
	}
}

func TestAHoldSaysWhySinceWhenAndHowToEndIt(t *testing.T) {
	twin := booting(time.Hour).with(noOrder)
	message := ExplainHold(HoldOf(twin.Machine, twin.environment()), 7)
	for _, part := range []string{`a cluster named "prod"`, "since Mar 2 12:00 UTC", "give each cluster a name of its own", "autoscaler cleanup 7"} {
		assert.Contains(t, message, part)
	}
}

func TestEveryHoldReasonHasARemedy(t *testing.T) {
	for _, name := range constantsFrom(t, "hold.go", "HoldLocalVolume") {
		assert.NotEmpty(t, remedies[HoldReason(name[len("Hold"):])], name)
	}
}

package lifecycle

import (
	"go/ast"
	"go/parser"
	"go/token"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/ledger"
)

// constantsFrom returns the names in the block of constants that begins with the given one.
func constantsFrom(t *testing.T, file, first string) (names []string) {
	t.Helper()
	parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, 0)
	require.NoError(t, err)
	for _, decl := range parsed.Decls {
		block, ok := decl.(*ast.GenDecl)
		if !ok || block.Tok != token.CONST || block.Specs[0].(*ast.ValueSpec).Names[0].Name != first {
			continue
		}
		for _, spec := range block.Specs {
			names = append(names, spec.(*ast.ValueSpec).Names[0].Name)
		}
	}
	require.NotEmpty(t, names)
	return names
}

func TestClassify(t *testing.T) {
	const young, late = 10 * time.Minute, 31 * time.Minute
	tagsLag := func(f *facts) { f.Server.EverTagged = false }
	cases := map[string]struct {
		facts    facts
		want     State
		capacity bool
	}{
		"an order being sent":                   {ordered(0).with(func(f *facts) { f.Order.Sending = true }), Ordering, true},
		"an order with no answer":               {ordered(young), Unconfirmed, true},
		"an order that is no longer wanted":     {ordered(young).with(unwanted), Withdrawn, false},
		"being installed":                       {booting(young).with(stage(cherry.Creating)), Deploying, true},
		"active with no node":                   {booting(young), Booting, true},
		"its tags have yet to show":             {booting(young).with(tagsLag), Booting, true},
		"its tags never showed":                 {booting(late).with(tagsLag), Foreign, false},
		"a Ready node that cannot take pods":    {starting(young).with(ready), Starting, true},
		"a new node that can take pods":         {starting(young).with(ready, started), Running, true},
		"a Ready node outweighs a 404":          {running().with(notFound), Running, true},
		"NotReady for just under five minutes":  {silent(5*time.Minute - time.Second), Unready, true},
		"NotReady for five minutes":             {silent(5 * time.Minute), Silent, false},
		"silent by its own condition alone":     {silent(time.Hour).with(func(f *facts) { f.Silence = ledger.Silence{} }), Silent, false},
		"Node missing for four minutes":         {lost(4 * time.Minute), NodeAbsent, true},
		"Node missing for five minutes":         {lost(5 * time.Minute), NodeLost, false},
		"a failed deployment":                   {booting(young).with(stage(cherry.Failed)), DeployFailed, false},
		"of a scale-up that fell short":         {booting(young).with(unwanted), Unwanted, false},
		"ended by Cherry":                       {running().with(stage(cherry.Terminating)), Terminating, false},
		"released as unneeded":                  {running().with(released(ledger.Unneeded)), Releasing, false},
		"released as failed":                    {booting(late).with(released(ledger.Failed)), GivenUp, false},
		"taken back":                            {running().with(released(ledger.Reclaimed)), Reclaiming, false},
		"a 404 with a silent node":              {silent(time.Minute).with(notFound), Gone, false},
		"a 404 after our delete":                {running().with(deleteAccepted(time.Minute), notFound), Gone, false},
		"prepaid":                               {running().with(prepaid), Protected, false},
		"in the control plane":                  {running().with(controlPlane), Protected, false},
		"marked as joined, with no node here":   {booting(young).with(marked), Unjoined, false},
		"ordered by a twin cluster":             {booting(young).with(noOrder), Unjoined, false},
		"old, with neither order nor node":      {booting(late).with(noOrder, noOrderTag), Unjoined, false},
		"young, from the in-tree provider":      {booting(young).with(noOrder, noOrderTag), Booting, true},
		"young, from before this leader":        {booting(young).with(noOrder, func(f *facts) { f.Inherited = true }), Booting, true},
		"of an order that was dropped":          {booting(late).with(noOrder, func(f *facts) { f.Dropped = true }), Booting, true},
		"overdue beside an unidentified node":   {booting(late).with(suspectedNode), Unidentified, false},
		"on time beside an unidentified node":   {booting(young).with(suspectedNode), Booting, true},
		"of no configured pool":                 {running().with(noPool), Orphaned, false},
		"its tags were removed during a delete": {running().with(released(ledger.Unneeded), untagged), Foreign, false},
		"only its id is known":                  {running().with(func(f *facts) { f.Server.SeenAt = time.Time{} }), Unreadable, false},
	}
	names := constantsFrom(t, "state.go", "Ordering")
	covered := map[State]bool{}
	for name, c := range cases {
		covered[c.want] = true
		t.Run(name, func(t *testing.T) {
			got := Classify(c.facts.Machine, now)
			assert.Equal(t, names[c.want], names[got])
			assert.Equal(t, c.capacity, got.IsCapacity())
		})
	}
	assert.Len(t, covered, len(names), "each state has a case")
}

func TestEveryStateHasTraits(t *testing.T) {
	names := constantsFrom(t, "state.go", "Ordering")
	require.Len(t, traits, len(names))
	for i, name := range names {
		if state := State(i); state == Foreign || state == Unreadable {
			assert.Empty(t, state.Phase(), "%s is not shown to users", name)
		} else {
			assert.Contains(t, Phases, state.Phase(), name)
			assert.False(t, state.Phase().Leaving() && state.IsCapacity(), "%s leaves and counts as capacity", name)
		}
	}
}

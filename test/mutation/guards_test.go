//go:build mutation

package mutation

const (
	lifecycle = "internal/lifecycle/"
	rollout   = "internal/rollout/"
	provider  = "cloudprovider/cherryservers/"

	boughtTwice = "promise broken: bought twice.*"
	destroyed   = "promise broken: destroyed.*"
	leaked      = "promise broken: (leaked|never settled).*"
	overCap     = "promise broken: .*over its cap.*"
	wasted      = "promise broken: wasted.*"
	// assertion is for a named scenario, whose own checks say what is wrong.
	assertion = `Error: .*`
)

var guards = []guard{
	// Purchases.
	{
		name: "an order with no reply counts as placed", broken: boughtTwice,
		conditions: []condition{always("internal/fleet/purchase.go", "case «cherry.IsRefused(err)»:")},
	},
	{
		name: "the core is reminded of servers on their way", broken: boughtTwice,
		conditions: []condition{never(provider+"scaleup.go", "if «state.Awaited || now.Sub(state.NewestNode) < startup» {")},
	},
	{
		name: "a new node is on its way until it can take pods", broken: boughtTwice,
		conditions: []condition{never(provider+"readiness.go", "if «isUpcoming(view.ServerOf(node), node, now)» {")},
	},
	{
		name: "buying stops for a pod that no server helps", broken: wasted,
		conditions: []condition{never("internal/backstop/backstop.go", "return «!d.Stopped() && (d.Misses >= maxMisses || stuck)»")},
	},
	{
		name: "the spend cap holds", broken: overCap,
		conditions: []condition{always("internal/capacity/limits.go", "if «!limit.Valid» || a.room == 0 {")},
	},
	{
		name: "the cap counts hours that released servers have started", broken: overCap,
		conditions: []condition{always("internal/capacity/build.go", "if «!b.in.Now.Before(hour.Until)» {")},
	},
	{
		name: "a deposed leader cannot write", scenario: "TestDeposedLeaderCannotOrderOrDelete", broken: assertion,
		conditions: []condition{never("internal/ledger/store.go", `if «theirs.Epoch > s.epoch || (theirs.Holder != "" && theirs.Holder != s.holder)» {`)},
	},
	{
		name: "an overdue server is given up", broken: leaked,
		conditions: []condition{always(lifecycle+"join.go", "case «!m.overdue(env.Now)»:")},
	},

	// Replacements.
	{
		name: "the new server comes first", scenario: "TestSimulationWithRollouts", broken: "promise broken: capacity fell.*",
		conditions: []condition{
			never(rollout+"advance.go", "case «state == arriving»:"),
			always(rollout+"advance.go", "case «env.spare() > 0 && (fit == FitsNow || mustMakeRoom(s, env))»:"),
		},
	},
	{
		name: "the budget holds", scenario: "TestSimulationWithRollouts", broken: "promise broken: (.*over its budget|bought twice).*",
		conditions: []condition{never(rollout+"begin.go", "case «env.InProgress >= rollout.Budget»:")},
	},
	{
		name: "a failed first server stops a roll-out", scenario: "TestBadImageStopsTheRolloutAtItsFirstServer", broken: assertion,
		conditions: []condition{never(rollout+"begin.go", "case «!rollout.Stop.At.IsZero()» && !s.Request.Since.After(rollout.Stop.At):")},
	},
	{
		name: "a request lets go only what was not working", scenario: "TestServerThatFallsSilentAfterARequestIsKept", broken: assertion,
		conditions: []condition{never(lifecycle+"request.go", "case «!m.Request.LetGo»:")},
	},

	// Deletes.
	{
		name: "a prepaid server is kept", broken: destroyed,
		conditions: []condition{never(lifecycle+"machine.go", "case «m.Server.Prepaid»:")},
	},
	{
		name: "a server with a pod is kept", broken: destroyed,
		conditions: []condition{never(lifecycle+"check.go", "case «len(use.Pods) > 0»:")},
	},
	{
		name: "the last check follows the wait for the rate limit", broken: destroyed,
		conditions: []condition{never("internal/fleet/delete.go", "if «objection != nil» {")},
	},
	{
		name: "a local volume keeps its server", broken: destroyed,
		conditions: []condition{never(lifecycle+"machine.go", "return «!m.Request.Named» && (m.Pool == nil || !m.Pool.DeleteLocalVolumes)")},
	},
	{
		name: "a person's cordon keeps its server", broken: destroyed,
		conditions: []condition{never(lifecycle+"hold.go", "; «now.Before(until)» {")},
	},
	{
		name: "a person's cordon is never lifted", scenario: "TestRefusedDrainLiftsOnlyOurOwnCordon", broken: assertion,
		conditions: []condition{always("internal/nodeops/edits.go", "if «own» {")},
	},
	{
		name: "an eviction spares a pod that was made again elsewhere", scenario: "TestEvictionSparesAPodThatWasMadeAgainElsewhere", broken: assertion,
		conditions: []condition{never(provider+"drainclient.go", "«!p.client.isDraining(pod.Spec.NodeName)»")},
	},

	// Silent nodes.
	{
		name: "a silent server gets its time", broken: destroyed,
		conditions: []condition{never(lifecycle+"silence.go", "«env.Now.Before(due)»")},
	},
	{
		name: "what would stop a drain keeps a silent server", broken: destroyed,
		conditions: []condition{
			never(lifecycle+"silence.go", "case «use.DrainBlocker != \"\"»:\n\t\treturn"),
			never(lifecycle+"silence.go", `if «silence.Blocker != ""» &&`),
		},
	},
	{
		name: "no silent server goes while many are silent", broken: destroyed,
		conditions: []condition{never(lifecycle+"silence.go", "return «c.Silent > 1 && 5*c.Silent > c.Joined»")},
	},
	{
		name: "a deleted Node must have been seen empty", broken: destroyed,
		conditions: []condition{
			never(lifecycle+"silence.go", "case «len(use.Pods) > 0»:"),
			never(lifecycle+"silence.go", "case «silence.Pods > 0 || use.PodVanishedAt.After(silence.Since.Add(-vanishWindow))»:"),
			never(lifecycle+"silence.go", "case «use.DrainBlocker != \"\"»:\n\t\tfound"),
		},
	},
	{
		name: "a pause keeps a silent server", scenario: "TestDeletedNode", broken: assertion,
		conditions: []condition{never(lifecycle+"silence.go", "«m.Pool.Paused || env.ScaleDownDisabled»")},
	},

	// Proof that a server never joined, and identity.
	{
		name: "a join is marked on the server", scenario: "TestRestoreToJustBeforeAJoin", broken: destroyed,
		conditions: []condition{
			never(lifecycle+"state.go", `return «m.Server.JoinMark != ""» && !awaited`),
			never(lifecycle+"check.go", `case «m.Server.JoinMark != ""»:`),
		},
	},
	{
		name: "a join that could not be marked is doubted", scenario: "TestRestoreKeepsServersWhoseJoinCouldNotBeMarked", broken: destroyed,
		conditions: []condition{never("internal/fleet/state.go", "if «!order.Unproven» &&")},
	},
	{
		name: "only this record's orders are given up", scenario: "TestYoungServerOfTheInTreeProviderIsAwaitedAndNeverGivenUp", broken: assertion,
		conditions: []condition{
			never(lifecycle+"join.go", "case «m.Order.Unproven» && !m.Order.Provable:"),
			never(lifecycle+"join.go", "case «m.Order.Unproven»:"),
			never(lifecycle+"check.go", "m.Order == nil || «m.Order.Unproven»"),
		},
	},
	{
		name: "unwatched time does not count", scenario: "TestOutageOfTheControlPlaneCountsAgainstNoServer", broken: assertion,
		conditions: []condition{always("internal/ledger/watch.go", "if «now.Sub(last) <= maxGap» {")},
	},
	{
		name: "a heartbeat outweighs a 404", scenario: "TestHeartbeatOutweighsA404", broken: assertion,
		conditions: []condition{always("internal/inventory/server.go", "«!nodestate.IsReady(s.Node)» ||")},
	},
	{
		name: "a provider id outranks other clues", scenario: "TestStrangerWithAServersAddressIsNotItsNode", broken: assertion,
		conditions: []condition{never("internal/nodematch/match.go", "if «m.Evidence != other.Evidence» {")},
	},
	{
		name: "an unidentified node keeps its server", scenario: "TestNodeThatNothingIdentifiesProtectsItsServer", broken: assertion,
		conditions: []condition{never("internal/nodematch/match.go", "if «(named || !elsewhere)» &&")},
	},
}

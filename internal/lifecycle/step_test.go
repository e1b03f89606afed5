package lifecycle

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/ledger"
)

type stepCases map[string]struct {
	facts facts
	want  []Action
}

// run compares actions without their reasons, which are for people.
func (cases stepCases) run(t *testing.T) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var got []Action
			for _, action := range Step(c.facts.Machine, c.facts.environment()) {
				if change, ok := action.(Change); ok {
					change.Reason = ""
					action = change
				}
				got = append(got, action)
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func counted(kind ledger.FailureKind) Change { return Change{Kind: CountFailure, Failure: kind} }

func failed(kind ledger.FailureKind) []Action { return []Action{Change{Kind: GiveUp}, counted(kind)} }

func TestStepSettlesAnOrderWithNoAnswer(t *testing.T) {
	missed := func(n int) edit { return func(f *facts) { f.Order.Misses = n } }
	throttled := func(f *facts) { f.Order.Throttled = true }
	stepCases{
		"time and listings have passed without it": {ordered(6 * time.Minute).with(missed(3)), do(DropOrder)},
		"too few listings":                         {ordered(6 * time.Minute).with(missed(2)), nil},
		"too little time":                          {ordered(4 * time.Minute).with(missed(20)), nil},
		"listings are failing":                     {ordered(time.Hour).with(missed(3), staleListing), nil},
		"it is still being sent":                   {ordered(time.Hour).with(missed(3), func(f *facts) { f.Order.Sending = true }), nil},
		"a reply named its server":                 {ordered(6*time.Minute).with(missed(3), func(f *facts) { f.Order.Server = 7 }), nil},
		"no listing was ever complete":             {ordered(time.Hour), do(DropOrder)},
		"just after a 429":                         {ordered(10 * time.Second).with(throttled), nil},
		"a minute after a 429":                     {ordered(time.Minute).with(throttled), do(DropOrder)},
	}.run(t)
}

func TestStepGivesUpOnlyOnAJoinThatItWatchedFail(t *testing.T) {
	const late = 31 * time.Minute
	stepCases{
		"before the deadline":                   {booting(29 * time.Minute), nil},
		"active, and never joined":              {booting(late), failed(ledger.NotJoined)},
		"never deployed":                        {booting(late).with(stage(cherry.Creating)), failed(ledger.NotDeployed)},
		"the deployment failed":                 {booting(time.Minute).with(stage(cherry.Failed)), failed(ledger.NotDeployed)},
		"Cherry ended it before it joined":      {booting(time.Minute).with(stage(cherry.Terminating)), failed(ledger.NotDeployed)},
		"nobody watched for part of the time":   {booting(late).with(func(f *facts) { f.Order.Unwatched = 10 * time.Minute }), nil},
		"the cluster is out of sight":           {booting(late).with(blind), nil},
		"Cherry is out of sight":                {booting(late).with(staleListing), nil},
		"the leader is new":                     {booting(late).with(justElected), nil},
		"the order was adopted":                 {booting(late).with(unproven), do(CloseOrder)},
		"the order may yet be proved":           {booting(late).with(unproven, provable, justElected), []Action{MarkJoin}},
		"the time for that is over":             {booting(late).with(unproven, provable), []Action{Change{Kind: CloseOrder}, MarkJoin}},
		"it has joined some cluster":            {booting(late).with(marked), do(CloseOrder)},
		"an unidentified node may be its own":   {booting(late).with(suspectedNode), []Action{Change{Kind: CloseOrder}, MarkJoin}},
		"a twin cluster ordered it":             {booting(late).with(noOrder), nil},
		"the in-tree provider just ordered it":  {booting(time.Minute).with(noOrder, noOrderTag), do(Adopt)},
		"its all-or-nothing scale-up was short": {booting(time.Minute).with(unwanted), do(GiveBack)},
	}.run(t)
}

func TestStepStartsANode(t *testing.T) {
	const young, late = 10 * time.Minute, 31 * time.Minute
	noLongerAwaited := []Action{counted(ledger.NotJoined), Change{Kind: CloseOrder}}
	unreachable := func(f *facts) { f.Node.Status.Conditions[0].Status = corev1.ConditionUnknown }
	stepCases{
		"a new node gets its labels first":    {starting(young).with(gated, func(f *facts) { f.Order.Labeled = "" }), []Action{AddMetadata}},
		"the join is marked before pods come": {starting(young).with(gated, unmarked), []Action{MarkJoin}},
		"pods wait while Cherry deploys":      {starting(young).with(gated, stage(cherry.Creating)), nil},
		"pods come once the join is marked":   {starting(young).with(gated), []Action{LiftGate}},
		"the node can take pods":              {starting(young).with(ready, started), do(LearnShape, CompleteOrder)},
		"it never starts, and is empty":       {starting(late), failed(ledger.NotJoined)},
		"it never starts, but runs a pod":     {starting(late).with(busy), noLongerAwaited},
		"it never starts, but has a volume":   {starting(late).with(localVolume), noLongerAwaited},
		"it dies before it starts":            {starting(late).with(unreachable), failed(ledger.NotJoined)},
		"it dies, and was not always watched": {starting(late).with(unreachable, func(f *facts) { f.Order.Unwatched = time.Second }), noLongerAwaited},
		"it dies, and a pod has left it":      {starting(late).with(unreachable, func(f *facts) { f.usage.PodVanishedAt = now }), noLongerAwaited},
		"it never starts, in a paused pool":   {starting(late).with(paused), noLongerAwaited},
	}.run(t)
}

func TestStepFollowsAJoinedServer(t *testing.T) {
	joinedFor := func(age time.Duration) edit {
		return func(f *facts) { f.Young = ledger.Young{OrderedAt: ago(age), JoinedAt: ago(age), SettledAt: ago(age)} }
	}
	stepCases{
		"an empty node is left to the core":   {running(), nil},
		"someone cordons it":                  {running().with(othersCordon), []Action{Change{Kind: SetCordon, At: now}}},
		"their cordon is left alone":          {running().with(cordonedFor(10 * time.Hour)), nil},
		"they lift their cordon":              {running().with(func(f *facts) { f.CordonedAt = ago(time.Hour) }), do(SetCordon)},
		"a crash left our taint":              {running().with(tainted), []Action{Uncordon}},
		"a silent node comes back":            {silent(3 * time.Hour).with(ready), do(SetSilence)},
		"silent for just under two hours":     {silent(119 * time.Minute), nil},
		"silent for two hours":                {silent(2 * time.Hour), do(GiveUp)},
		"silent while we cannot see":          {silent(3 * time.Hour).with(blind), nil},
		"silent with a volume":                {silent(30 * time.Hour).with(localVolume), nil},
		"deleted empty two hours ago":         {lost(2 * time.Hour), do(GiveUp)},
		"silent and prepaid":                  {silent(3 * time.Hour).with(prepaid), nil},
		"silent and of no pool":               {silent(3 * time.Hour).with(noPool), nil},
		"it has lasted":                       {running().with(joinedFor(31 * time.Minute)), do(EndProbation)},
		"it dies young":                       {silent(6 * time.Minute).with(joinedFor(10 * time.Minute)), []Action{counted(ledger.Lost)}},
		"a spot notice":                       {running().with(spotEndsIn(2 * time.Minute)), do(Reclaim)},
		"a termination date that is far away": {running().with(spotEndsIn(time.Hour)), nil},
		"its tags are removed":                {running().with(untagged), do(Disown)},
		"a young spot server is taken back": {
			running().with(joinedFor(10*time.Minute), spotEndsIn(time.Minute)), []Action{counted(ledger.Lost), Change{Kind: Reclaim}},
		},
	}.run(t)
}

func TestStepCarriesOutARelease(t *testing.T) {
	reclaimed := func() facts { return running().with(released(ledger.Reclaimed), tainted, spotEndsIn(time.Minute)) }
	stepCases{
		"the cordon comes before the delete": {running().with(released(ledger.Unneeded)), []Action{Cordon}},
		"cordoned and empty":                 {unneeded(), []Action{Cordon, DeleteServer}},
		"it has no node to cordon":           {neverJoined(), []Action{DeleteServer}},
		"a pod arrives":                      {unneeded().with(busy), []Action{CancelRelease}},
		"a volume is bound":                  {unneeded().with(localVolume), []Action{CancelRelease}},
		"it becomes prepaid":                 {unneeded().with(prepaid), []Action{CancelRelease}},
		"its tags are removed":               {unneeded().with(untagged), []Action{CancelRelease}},
		"the silent node comes back":         {longSilent().with(ready), []Action{CancelRelease}},
		"the cluster is out of sight":        {unneeded().with(blind), []Action{Cordon}},
		"the API is down":                    {unneeded().with(func(f *facts) { f.env.APIDown = true }), []Action{Cordon}},
		"a retry is not due":                 {unneeded().with(func(f *facts) { f.Server.Delete.RetryAt = now.Add(time.Second) }), []Action{Cordon}},
		"a delete is on its way":             {unneeded().with(func(f *facts) { f.Server.Delete.InFlight = true }), nil},
		"Cherry is terminating it":           {unneeded().with(deleteAccepted(time.Hour), stage(cherry.Terminating)), nil},
		"an accepted delete did nothing":     {unneeded().with(deleteAccepted(6 * time.Minute)), do(ResendDelete)},
		"a reclaimed node has pods":          {reclaimed().with(busy), []Action{Drain}},
		"a reclaimed node is empty":          {reclaimed(), []Action{Drain, DeleteServer}},
		"the spot notice is withdrawn":       {reclaimed().with(spotEndsIn(time.Hour)), []Action{CancelRelease}},
	}.run(t)
}

func TestStepClosesTheBooksOnAGoneServer(t *testing.T) {
	deleted := func() facts { return unneeded().with(deleteAccepted(time.Minute), notFound) }
	unlisted := func(f *facts) { f.Server.ListedAt = ago(time.Minute) }
	spotOrder := func(f *facts) { f.Order.Market = v1alpha1.Spot }
	stepCases{
		"its Node lingers":                   {deleted(), []Action{DeleteNode}},
		"a control-plane Node is left":       {deleted().with(controlPlane), nil},
		"listings still have it":             {deleted().with(nodeDeleted), nil},
		"listings have dropped it":           {deleted().with(nodeDeleted, unlisted), do(Forget)},
		"it vanished after it joined":        {silent(time.Minute).with(notFound), do(NoteVanished)},
		"it vanished before it joined":       {booting(time.Minute).with(notFound), failed(ledger.NotDeployed)},
		"a spot server went before its join": {booting(time.Minute).with(notFound, spotOrder), failed(ledger.Lost)},
	}.run(t)
}

package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/ledger"
)

func nodeAsks(value string) edit {
	return func(f *facts) { metav1.SetMetaDataAnnotation(&f.Node.ObjectMeta, v1alpha1.ReplaceAnnotation, value) }
}

func objectAsks(value string) edit { return func(f *facts) { f.ObjectAnnotation = value } }

// askedWithPool, named and namedWhileKept have an annotation that was recorded a minute ago.
func askedWithPool(f *facts) {
	f.ObjectAnnotation = v1alpha1.ReplaceWithPool
	f.Request = ledger.Request{Since: ago(time.Minute)}
}

func named(f *facts) {
	f.ObjectAnnotation = v1alpha1.ReplaceNamed
	f.Request = ledger.Request{Since: ago(time.Minute), Named: true}
}

func namedWhileKept(f *facts) {
	named(f)
	f.Request.LetGo = true
}

func TestTheRecordFollowsTheAnnotation(t *testing.T) {
	records := func(r ledger.Request) []Action { return []Action{Change{Kind: SetRequest, Request: r}} }
	byName := records(ledger.Request{Since: now, Named: true})
	toLetGo := records(ledger.Request{Since: now, Named: true, LetGo: true})
	stepCases{
		"on its Node":                    {running().with(nodeAsks("true")), byName},
		"on its CherryServer":            {running().with(objectAsks(" True ")), byName},
		"with its pool":                  {running().with(nodeAsks("pool")), records(ledger.Request{Since: now})},
		"with its pool, then by name":    {running().with(askedWithPool, nodeAsks("true")), byName},
		"any other value":                {running().with(nodeAsks("false"), objectAsks("yes")), nil},
		"recorded already":               {running().with(named), nil},
		"withdrawn":                      {running().with(named, objectAsks("")), records(ledger.Request{})},
		"its object is unread":           {running().with(named, objectAsks(""), func(f *facts) { f.env.ObjectsUnread = true }), nil},
		"a silent server by name":        {silent(time.Hour).with(nodeAsks("true")), toLetGo},
		"a silent server with its pool":  {silent(time.Hour).with(nodeAsks("pool")), records(ledger.Request{Since: now})},
		"an orphan by name":              {running().with(noPool, nodeAsks("true")), byName},
		"a silent server has come back":  {running().with(namedWhileKept), records(ledger.Request{Since: ago(time.Minute), Named: true})},
		"a server that is not ours":      {running().with(untagged, nodeAsks("true")), do(Disown)},
		"named, and silent only after":   {silent(time.Hour).with(named), nil},
		"withdrawn before it was let go": {silent(time.Hour).with(namedWhileKept, objectAsks("")), records(ledger.Request{})},
	}.run(t)
}

func TestOnlyAKeptServerThatWasNamedIsLetGo(t *testing.T) {
	stepCases{
		"silent, whatever it holds": {silent(time.Hour).with(namedWhileKept, busy, undrainable, localVolume), do(LetGo)},
		"its Node is lost":          {lost(time.Hour).with(namedWhileKept), do(LetGo)},
		"it never joined here":      {booting(time.Hour).with(noOrder, namedWhileKept), do(LetGo)},
		"an empty orphan":           {running().with(noPool, named), do(LetGo)},
		"an orphan with a pod":      {running().with(noPool, named, busy), nil},
		"a busy orphan blinks":      {silent(time.Second).with(noPool, named, busy), nil},
		"asked for with its pool":   {silent(time.Hour).with(askedWithPool), nil},
		"NotReady for a minute":     {silent(time.Minute).with(namedWhileKept), nil},
		"still booting":             {booting(time.Minute).with(namedWhileKept), nil},
		"prepaid":                   {silent(time.Hour).with(namedWhileKept, prepaid), nil},
		"a prepaid orphan":          {running().with(noPool, named, prepaid), nil},
		"the cluster is not seen":   {silent(time.Hour).with(namedWhileKept, blind), nil},
		"Cherry is not seen":        {silent(time.Hour).with(namedWhileKept, staleListing), nil},
	}.run(t)
}

func TestWhatARequestProves(t *testing.T) {
	letGo := func() facts { return silent(time.Hour).with(namedWhileKept, released(ledger.Requested), tainted) }
	for name, c := range map[string]struct {
		facts   facts
		refusal string
	}{
		"kept, whatever it holds":          {letGo().with(busy, undrainable, localVolume), ""},
		"Ready again, and empty":           {letGo().with(ready), ""},
		"Ready again, with a pod":          {letGo().with(ready, busy), "pod shop/db"},
		"NotReady for a second":            {silent(time.Second).with(namedWhileKept, released(ledger.Requested), tainted), "only just"},
		"the request has ended":            {letGo().with(func(f *facts) { f.Request = ledger.Request{} }), "no request"},
		"it runs the control plane":        {letGo().with(controlPlane), "control plane"},
		"its tags are gone":                {letGo().with(untagged), ErrNotOurs.Error()},
		"named and drained, with a volume": {unneeded().with(named, localVolume), ""},
		"named and drained, and cordoned":  {unneeded().with(named, cordonedFor(time.Minute)), ""},
		"named, and a pod has arrived":     {unneeded().with(named, busy), "pod shop/db"},
		"named, with scale-down off":       {unneeded().with(named, scaleDownOff), "turned off"},
		"with its pool, and a volume":      {unneeded().with(askedWithPool, localVolume), "volume data"},
		"with its pool, and cordoned":      {unneeded().with(askedWithPool, cordonedFor(time.Minute)), "cordoned"},
	} {
		t.Run(name, func(t *testing.T) {
			if err := CheckDelete(c.facts.Machine, c.facts.environment()); c.refusal == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.refusal)
			}
		})
	}
}

package ledger

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/offering"
)

var (
	now   = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	group = offering.GroupKey{Pool: "workers", Key: offering.Key{Plan: "small", Region: "north", Market: v1alpha1.OnDemand}}
)

// firstRecord has every field that format 1 began with, and none that was added later.
const firstRecord = `{
	"version": 1, "epoch": 4, "holder": "leader", "cluster": "prod", "project": 12, "pools": ["workers"],
	"orders": {
		"abc": {
			"pool": "workers", "plan": "small", "region": "north", "market": "on-demand", "hostname": "worker-a", "price": "0.084",
			"placed": "2026-03-02T12:00:00Z", "server": 7, "addresses": ["192.0.2.7"], "token": "abcdef",
			"config": "c1", "shape": "s1", "batch": "b1", "unwanted": true
		},
		"def": {"pool": "workers", "plan": "small", "region": "north", "market": "spot", "hostname": "worker-b", "price": null, "placed": "2026-03-02T12:00:00Z"}
	},
	"releases": {"8": {"kind": "unneeded", "reason": "empty"}, "9": {"kind": "failed", "reason": "late"}, "10": {"kind": "reclaimed", "reason": "spot"}},
	"nodes": {"8": "worker-c", "11": "master"},
	"controlPlane": {"11": true},
	"revoke": {"ghijkl": true},
	"failures": {"workers": {"count": 2, "last": "2026-03-02T11:00:00Z", "reason": "late", "config": "c1"}},
	"shapes": {"workers/small": {"capacity": {"cpu": "8"}, "allocatable": {"cpu": "7900m"}, "config": "s1"}}
}`

func TestTheFirstRecordIsReadWhole(t *testing.T) {
	r, err := Decode(firstRecord)
	require.NoError(t, err)
	assert.False(t, r.Unsaved)
	require.NotNil(t, r.OrderOf(7))
	assert.Equal(t, "abc", r.OrderOf(7).ID)
	assert.Nil(t, r.OrderOf(0), "an order with no server is bound to none")
	assert.Equal(t, []ReleaseKind{Unneeded, Failed, Reclaimed}, []ReleaseKind{r.Releases[8].Kind, r.Releases[9].Kind, r.Releases[10].Kind})

	again, err := r.Encode()
	require.NoError(t, err)
	assert.JSONEq(t, firstRecord, string(again))
}

func TestAnAdoptedOrderOfTheFirstRecordIsUnproven(t *testing.T) {
	r, err := Decode(strings.Replace(firstRecord, `"abc"`, `"server-7"`, 1))
	require.NoError(t, err)
	assert.True(t, r.Orders["server-7"].Unproven)
	assert.False(t, r.Orders["def"].Unproven)
}

func TestAnUnusableRecordIsNotTakenForEmpty(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"a later format":              {`{"version": 3}`, "later release"},
		"a later one of another form": {`{"version": 3, "orders": []}`, "later release"},
		"no format":                   {`{}`, "damaged"},
		"cut short":                   {firstRecord[:200], "damaged"},
		"a null for a map":            {`{"version": 1, "nodes": null}`, "damaged"},
		"a null for an order":         {`{"version": 1, "orders": {"abc": null}}`, "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Decode(c.text)
			assert.ErrorContains(t, err, c.want)
		})
	}
}

// noise is text that compresses as badly as a random name does.
func noise(seed int) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, seed)))
}

func TestTheLargestRecordFitsAConfigMap(t *testing.T) {
	r := New()
	for id := 1; id <= 10000; id++ {
		r.SetNode(600000+id, noise(id)[:63]+".workers.production.example.com", false)
	}
	for id := 1; id <= MaxOpenOrders; id++ {
		random := noise(-id)
		r.Open(&Order{
			ID: random[:16], Pool: group.Pool, Key: group.Key, Hostname: random[:63], Price: decimal.NewNullDecimal(decimal.New(84, -3)),
			Placed: now.Add(time.Duration(id) * time.Second), Server: 700000 + id, Token: noise(id)[:6], Addresses: []string{"192.0.2.7"},
		})
	}
	data, err := r.Encode()
	require.NoError(t, err)

	var stored corev1.ConfigMap
	require.NoError(t, pack(data, &stored))
	assert.Less(t, stored.Size(), 1<<20)
	text, err := unpack(&stored)
	require.NoError(t, err)
	read, err := Decode(text)
	require.NoError(t, err)
	assert.Equal(t, r.Nodes, read.Nodes)
	assert.Equal(t, r.Orders, read.Orders)

	_, err = Decode(stored.Data[textKey])
	assert.ErrorContains(t, err, "later release", "a release that cannot unpack it refuses it")

	stored.BinaryData[packedKey] = stored.BinaryData[packedKey][:1000]
	_, err = unpack(&stored)
	assert.ErrorContains(t, err, "damaged")
}

func TestASmallRecordIsStoredAsText(t *testing.T) {
	var stored corev1.ConfigMap
	require.NoError(t, pack([]byte(firstRecord), &stored))
	assert.Equal(t, corev1.ConfigMap{Data: map[string]string{"record.json": firstRecord}}, stored)
}

func TestARecordThatCannotFitIsRefused(t *testing.T) {
	var data []byte
	for seed := range 40000 {
		data = append(data, noise(seed)...)
	}
	assert.ErrorContains(t, pack(data, &corev1.ConfigMap{}), "split the pools")
}

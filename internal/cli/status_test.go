package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
)

func TestTimesCarryTheirZone(t *testing.T) {
	now := time.Date(2026, 6, 1, 12, 0, 0, 0, time.FixedZone("EEST", 3*60*60))
	assert.Equal(t, "12:30 EEST", clockTime(now.Add(30*time.Minute).UTC(), now))
	assert.Equal(t, "2026-06-03 12:00 EEST", clockTime(now.Add(48*time.Hour), now))
}

func TestTotal(t *testing.T) {
	var spend total
	for _, status := range []v1alpha1.ServerStatus{
		{ID: 1, Phase: "Ready", HourlyPrice: "0.2674 EUR"},
		{ID: 2, Phase: "Kept", HourlyPrice: prepaid},
		{ID: 3, Phase: "Deleting", HourlyPrice: "9.00 EUR"},
		{ID: 4, Phase: "Deleting", HourlyPrice: "1.00 EUR", PaidUntil: &metav1.Time{}},
	} {
		spend.addServer(status)
	}
	text, _ := spend.describe()
	assert.Equal(t, "1.2674 EUR", text)

	spend.add("2.00 EUR +")
	text, sum := spend.describe()
	assert.Equal(t, "3.2674 EUR +", text)
	data, err := json.Marshal(sum)
	require.NoError(t, err)
	assert.JSONEq(t, `{"amount": "3.2674", "currency": "EUR"}`, string(data))
}

func TestStatusExplainsPoolsAndIdleServers(t *testing.T) {
	obj := &v1alpha1.CherryNodePool{ObjectMeta: metav1.ObjectMeta{Name: "workers"}, Status: v1alpha1.PoolStatus{
		MinSize: 1, MaxSize: 9, Ready: 4, Deploying: 2, Stale: 3, HourlySpend: "1.50 EUR",
		Rollout:  &v1alpha1.RolloutStatus{Remaining: 3, InProgress: 1, Budget: 1},
		Headroom: &v1alpha1.HeadroomStatus{Level: "Fast", Wanted: "1.5", Held: "0.75"},
		Conditions: []metav1.Condition{
			{Type: v1alpha1.ConditionCanBuy, Status: metav1.ConditionFalse, Reason: "OutOfStock", Message: "small is sold out"},
			{Type: v1alpha1.ConditionHealthy, Status: metav1.ConditionFalse, Reason: "Silent", Message: "server 9 is kept"},
		},
	}}
	idle := func(id int, why v1alpha1.IdleStatus) serverRow {
		return newServerRow(v1alpha1.ServerStatus{ID: id, Pool: "workers", Node: "n", Idle: &why})
	}
	var out strings.Builder
	(&fleetStatus{Pools: []poolStatus{poolOfObject(obj)}, Servers: serverList{
		idle(1, v1alpha1.IdleStatus{Reason: "PaidHour", LeavesAt: new(metav1.Now())}), idle(2, v1alpha1.IdleStatus{Reason: "Minimum"}),
	}}).print(&out)

	assert.Contains(t, out.String(), `
POOL     MIN  MAX  NODES  DEPLOYING  STALE  SPEND/H   STATE
workers  1    9    4      2          3      1.50 EUR  OutOfStock: small is sold out

Pool workers: Silent: server 9 is kept.
Pool workers: 3 servers to replace, 1 in progress, at most 1 at once.
Pool workers: headroom Fast wants free room for 1.5 servers, and has 0.75.
`)
	assert.Regexp(t, `1 +workers +n +PaidHour +\d\d:\d\d \S+\n2 +workers +n +Minimum +not while that holds`, out.String())
}

func TestStatusShowsAFailureThatHasNotStoppedThePool(t *testing.T) {
	p := poolStatus{LastFailure: "server 7: it did not join"}
	assert.Equal(t, []string{"last failure: server 7: it did not join"}, p.notes())
	p.Message = "buying has stopped after server 7: it did not join"
	assert.Empty(t, p.notes(), "the pool's state has said it")
}

func TestStatusIsSilentOnHeadroomThatIsNotWanted(t *testing.T) {
	p := poolStatus{Headroom: &v1alpha1.HeadroomStatus{Level: "Balanced", Wanted: "0.00", Held: "0.00"}}
	assert.Empty(t, p.notes())
	p.Headroom.Forecast = "2.00"
	assert.Len(t, p.notes(), 1)
}

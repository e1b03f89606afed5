package history

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"cherry-autoscaler/internal/costs"
)

var now = time.Date(2026, 6, 10, 12, 0, 0, 0, time.UTC)

func amount(text string) decimal.NullDecimal {
	return decimal.NewNullDecimal(decimal.RequireFromString(text))
}

func sample() *History {
	h := New()
	h.Cluster, h.SavedAt, h.MonthlyLimit = "prod", now, amount("500")
	h.Credit = Credit{Remaining: amount("12.5"), Currency: "EUR", ReadAt: now}
	h.Costs.Charge([]costs.Server{{ID: 1, Pool: "a/b", Plan: "p", Hourly: amount("0.5"), Created: now.Add(-time.Hour)}}, "EUR", now)
	h.Demand["a"] = &PoolDemand{Resource: "cpu", Slot: 2}
	h.Demand["a"].Observe(3, now)
	return h
}

func encoded(t *testing.T, h *History) []byte {
	t.Helper()
	data, err := h.Encode()
	require.NoError(t, err)
	return data
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	kube := fake.NewClientset()
	conflicts := 1
	kube.PrependReactor("update", "configmaps", func(clienttesting.Action) (bool, runtime.Object, error) {
		conflicts--
		return conflicts == 0, nil, apierrors.NewConflict(corev1.Resource("configmaps"), "h", assert.AnError)
	})
	store := NewStore(kube, "ns", "h")
	h, err := store.Read(t.Context())
	require.NoError(t, err)
	assert.Equal(t, New(), h)

	require.NoError(t, store.Write(t.Context(), encoded(t, h)))
	require.NoError(t, store.Write(t.Context(), encoded(t, sample())))
	h, err = store.Read(t.Context())
	require.NoError(t, err)
	assert.JSONEq(t, string(encoded(t, sample())), string(encoded(t, h)))
	assert.Equal(t, "1", h.Costs.Month(now).String())
	assert.InDelta(t, 3, h.Demand["a"].Demand, 0)
	for _, action := range kube.Actions() {
		assert.Contains(t, []string{"get", "create", "update"}, action.GetVerb())
	}
}

func TestAnUnusableHistoryIsAnError(t *testing.T) {
	whole := compress(encoded(t, sample()))
	for name, c := range map[string]struct {
		stored []byte
		want   error
	}{
		"not gzip":        {[]byte("text"), ErrDamaged},
		"cut short":       {whole[:len(whole)/2], ErrDamaged},
		"not JSON":        {compress([]byte("{")), ErrDamaged},
		"no version":      {compress([]byte("{}")), ErrDamaged},
		"a bad day":       {compress([]byte(`{"version":1,"costs":{"rows":{"today":{}}}}`)), ErrDamaged},
		"a later version": {compress([]byte(`{"savedAt":"another form","version":2}`)), ErrLaterFormat},
	} {
		kube := fake.NewClientset(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "h"}, BinaryData: map[string][]byte{key: c.stored}})
		_, err := NewStore(kube, "ns", "h").Read(t.Context())
		require.ErrorIs(t, err, c.want, name)
		assert.ErrorContains(t, err, "history ns/h", name)
	}
}

// noise compresses to about 5/8 of its length.
func noise(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestDemandIsDroppedBeforeCosts(t *testing.T) {
	store := NewStore(fake.NewClientset(), "ns", "h")
	h := sample()
	for i := range 7 {
		h.Demand[fmt.Sprint("pool-", i)] = &PoolDemand{Resource: noise(300 << 10)}
	}
	require.NoError(t, store.Write(t.Context(), encoded(t, h)))
	read, err := store.Read(t.Context())
	require.NoError(t, err)
	assert.Len(t, read.Demand, 4)
	assert.Equal(t, "1", read.Costs.Month(now).String())

	h.Cluster = noise(2 << 20)
	assert.ErrorContains(t, store.Write(t.Context(), encoded(t, h)), "a ConfigMap holds 1000")
}

func TestALargeFleetFits(t *testing.T) {
	var servers []costs.Server
	for id := range 5000 {
		servers = append(servers, costs.Server{
			ID: 900000 + id*7, Pool: fmt.Sprint("pool-", id%200), Plan: fmt.Sprint("plan-", id%80), Use: costs.Use(1 + id%3), Used: float64(id%97) / 97,
			Hourly: decimal.NewNullDecimal(decimal.New(int64(500+id%80*37), -4)), Created: now.Add(-time.Duration(id) * 1777 * time.Second),
		})
	}
	h := sample()
	for d := range costs.Days {
		for _, at := range []time.Duration{0, 7 * time.Minute} {
			h.Costs.Charge(servers, "EUR", now.AddDate(0, 0, d).Add(at))
		}
	}
	_, dropped, err := pack(encoded(t, h))
	require.NoError(t, err)
	assert.Zero(t, dropped)
}

func TestCreditHoursLeft(t *testing.T) {
	for name, c := range map[string]struct {
		credit Credit
		own    int64
		want   decimal.NullDecimal
	}{
		"the team's spend": {Credit{Remaining: amount("100"), HourlySpend: amount("4")}, 1, amount("25.0")},
		"ours is higher":   {Credit{Remaining: amount("100"), HourlySpend: amount("4")}, 8, amount("12.5")},
		"in debt":          {Credit{Remaining: amount("-3")}, 1, amount("0")},
		"nothing is spent": {Credit{Remaining: amount("100")}, 0, decimal.NullDecimal{}},
		"unknown":          {Credit{}, 1, decimal.NullDecimal{}},
	} {
		got := c.credit.HoursLeft(decimal.NewFromInt(c.own))
		assert.Equal(t, c.want.Valid, got.Valid, name)
		assert.Equal(t, c.want.Decimal.String(), got.Decimal.String(), name)
	}
}

package rest_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/fleet/internal/rest"
)

// canned gives one reply to every request.
type canned struct {
	status int
	body   string
}

func (c canned) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: c.status, Header: http.Header{"X-Total-Count": {"1"}}, Body: io.NopCloser(strings.NewReader(c.body))}, nil
}

func TestStages(t *testing.T) {
	for words, want := range map[[2]string]cherry.Stage{
		{"pending", ""}: cherry.Creating, {"provisioning", "deploying"}: cherry.Creating, {"allocating", "new word"}: cherry.Creating,
		{"Active", "allocated"}: cherry.Running, {"inactive", ""}: cherry.Running, {"active", "Failed Deployment"}: cherry.Failed,
		{"terminating", "failed deployment"}: cherry.Terminating, {"active", "terminated"}: cherry.Terminating,
	} {
		server, err := newClient(t, canned{200, fmt.Sprintf(`{"id":1,"state":%q,"status":%q}`, words[0], words[1])}).Server(t.Context(), 1)
		require.NoError(t, err)
		assert.Equal(t, want, server.Stage, words)
	}
}

func TestOneOddServerSpoilsNoOther(t *testing.T) {
	servers, err := newClient(t, canned{200, `[
		{"id":"1","hostname":"a","tags":[],"termination_date":"1970-01-01T03:00:00+03:00","pricing":{"unit":"1 month","unit_price":189.0}},
		{"id":2,"hostname":7,"tags":{"k8s-cluster":"prod"}}, "nonsense",
		{"id":3,"hostname":"c\u00e9\"}","tags":null,"region":null,"termination_date":"2026-06-08T10:52:29+00:00","pricing":{"unit":"Hours","unit_price":0.42319999999999997},
		 "ip_addresses":[{"address":"192.0.2.1","type":"floating-ip"},{"address":"10.0.0.1","type":"private-ip"}]}]`}).Servers(t.Context(), 1)
	require.NoError(t, err)
	require.Len(t, servers, 3)
	assert.True(t, servers[0].Prepaid && servers[0].Termination.IsZero() && !servers[0].Rate.Valid)
	assert.Equal(t, cherry.Server{ID: 2, Unreadable: true}, servers[1])
	assert.Equal(t, `cé"}`, servers[2].Hostname)
	assert.Equal(t, "0.4232", servers[2].Rate.Decimal.String())
	assert.Equal(t, []string{"10.0.0.1"}, servers[2].IPs)
	assert.False(t, servers[2].Termination.IsZero())
}

func TestATermIsPricedByTheMonth(t *testing.T) {
	for pricing, want := range map[string]string{
		`"unit":"1 month","unit_price":189.0`: "189", `"unit":"Monthly","unit_price":189`: "189",
		`"unit":"3 months","unit_price":100`: "33.333333", `"unit":"Semiannually","unit_price":600`: "100",
		`"unit":"2 years","unit_price":2400`: "100",
		`"unit":"0 months","unit_price":189`: "unknown", `"unit":"1 week","unit_price":189`: "unknown",
		`"unit":"1 month","unit_price":0`: "unknown", `"unit":"1 month"`: "unknown", `"unit":"Hours","unit_price":0.5`: "unknown",
	} {
		server, err := newClient(t, canned{200, `{"id":1,"pricing":{` + pricing + `}}`}).Server(t.Context(), 1)
		require.NoError(t, err)
		got := "unknown"
		if server.Monthly.Valid {
			got = server.Monthly.Decimal.String()
		}
		assert.Equal(t, want, got, pricing)
	}
}

func TestPlanLeavesTheUnknownUnknown(t *testing.T) {
	plans, err := newClient(t, canned{200, `[{"id":1,"slug":"p","specs":{"cpus":{"count":2,"cores":16,"threads":"32"},"memory":{"count":4,"total":512,"unit":"MB"}},
		"pricing":[{"unit":"Hourly","price":0}],"available_regions":[{"slug":"r","spot_qty":0}]}]`}).Plans(t.Context(), 0)
	require.NoError(t, err)
	assert.Equal(t, cherry.Hardware{CPUs: 32, Sockets: 2, ThreadsKnown: true, Memory: 512e6}, plans[0].Hardware)
	assert.False(t, plans[0].Hourly.Valid)
	assert.Equal(t, []cherry.Region{{Slug: "r", SpotStock: new(0)}}, plans[0].Regions)
}

func TestRecordings(t *testing.T) {
	dir := os.Getenv("CHERRY_API_SAMPLES")
	if dir == "" {
		t.Skip("CHERRY_API_SAMPLES does not name a folder of recorded replies")
	}
	replay := func(status int, format, name string) *rest.Client {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return newClient(t, canned{status, fmt.Sprintf(format, data)})
	}

	metal, err := replay(200, "%s", "mit/server-baremetal.json").Server(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, "0.53", metal.Rate.Decimal.String(), "the rate, not the running total")
	assert.True(t, metal.Created.Equal(time.Date(2026, 6, 8, 10, 52, 29, 0, time.UTC)))
	assert.Equal(t, cherry.Server{
		ID: 899712, Project: 123456, Hostname: "model-thrush", Stage: cherry.Running, Tags: map[string]string{}, Plan: "amd-ryzen-9950x", Region: "LT-Siauliai",
		Hardware: cherry.Hardware{Type: "baremetal", CPUs: 16, Sockets: 1, Memory: 192e9, Disk: 1e12}, IPs: []string{"203.0.113.95", "10.179.192.2"},
		Image: "ubuntu_24_04_64bit", Rate: metal.Rate, Created: metal.Created,
	}, metal)

	vps, err := replay(200, "%s", "gpl-3.0/server-vps.json").Server(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, "cloud_vps_1 0.01815", vps.Plan+" "+vps.Rate.Decimal.String())
	assert.NotContains(t, fmt.Sprint(vps), "REDACTED", "no password is kept")

	virtual, err := replay(200, "%s", "mit/servers-virtual-nested.json").Servers(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, []string{"performance-vds", "vps"}, []string{virtual[0].Hardware.Type, virtual[1].Hardware.Type})

	plans, err := replay(200, "[%s]", "gpl-3.0/plan-baremetal.json").Plans(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, "0.1016 0.0812 EUR", fmt.Sprint(plans[0].Hourly.Decimal, plans[0].SpotHourly.Decimal, " ", plans[0].Currency))
	assert.Equal(t, "59.29", plans[0].Monthly.Decimal.String())
	assert.Equal(t, []cherry.Region{{ID: 1, Slug: "eu_nord_1", Name: "EU-Nord-1", Stock: new(23), SpotStock: new(3)}}, plans[0].Regions)

	plans, err = replay(200, "%s", "mit/plans-list-edited.json").Plans(t.Context(), 0)
	require.NoError(t, err)
	assert.Equal(t, []string{"ubuntu_24_04_64bit"}, plans[0].Images)

	plans, err = replay(200, `[{"id":1,"slug":"p","available_regions":%s}]`, "mit/regions-nested.json").Plans(t.Context(), 0)
	require.NoError(t, err)
	assert.Equal(t, cherry.Region{ID: 6, Slug: "DE-Frankfurt", Name: "Frankfurt, DE"}, plans[0].Regions[1])

	credit, err := replay(200, "%s", "mit/team.json").Credit(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, "969.48 EUR", credit.Remaining.Decimal.String()+" "+credit.Currency)
	assert.Equal(t, "0.2853", credit.HourlySpend.Decimal.String())

	keys, err := replay(200, "[%s]", "gpl-3.0/ssh-key.json").SSHKeys(t.Context(), 1)
	require.NoError(t, err)
	assert.Contains(t, keys, 1234)

	_, err = replay(200, "[%s]", "gpl-3.0/project.json").TeamOf(t.Context(), 123456)
	require.NoError(t, err)

	_, err = replay(400, "%s", "error-plan-not-found.json").Order(t.Context(), 1, cherry.Order{}, nil)
	assert.ErrorContains(t, err, "Given server plan was not found.")
}

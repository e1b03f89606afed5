package rest_test

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/fleet/internal/rest"
	"cherry-autoscaler/internal/simulator"
)

func TestRebootIsSentOnce(t *testing.T) {
	scripted(t, []step{{request: "POST servers/5/actions", status: 503}}, func(t *testing.T, c *rest.Client, s *script) {
		require.ErrorContains(t, c.Reboot(t.Context(), 5, nil), "503")
		body, err := io.ReadAll(s.sent[0].Body)
		require.NoError(t, err)
		assert.JSONEq(t, `{"type":"reboot"}`, string(body))
		assert.True(t, cherry.IsNotSent(c.Reboot(t.Context(), 5, func() error { return io.EOF })))
	})
}

func TestARebootEndsAHangButNotACutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := simulator.NewCloud()
		cloud.With(func(s *simulator.State) {
			s.Add(&simulator.Machine{Plan: s.Plans[0], Region: simulator.Lithuania, Hung: true})
			s.Add(&simulator.Machine{Plan: s.Plans[0], Region: simulator.Lithuania, CutOff: true})
		})
		client := newClient(t, cloud)
		for _, m := range cloud.Live() {
			require.NoError(t, client.Reboot(t.Context(), m.ID, nil))
		}
		assert.True(t, cloud.Live()[0].Silent())
		time.Sleep(simulator.RebootTime)
		live := cloud.Live()
		assert.False(t, live[0].Silent())
		assert.True(t, live[1].Silent())
		assert.Equal(t, 1, live[0].Reboots)
		assert.True(t, cherry.IsNotFound(client.Reboot(t.Context(), 1, nil)))
	})
}

func TestAReadOnlyClientOnlyReads(t *testing.T) {
	scripted(t, []step{{request: "GET projects/7", status: 200}}, func(t *testing.T, _ *rest.Client, s *script) {
		base, err := cherry.ParseURL("https://api.test/v1/")
		require.NoError(t, err)
		c := rest.New(cherry.Config{URL: base, Key: func() string { return key }, Transport: s, ReadOnly: true})
		start := time.Now()
		_, orderErr := c.Order(t.Context(), 7, cherry.Order{}, nil)
		for _, err := range []error{orderErr, c.Delete(t.Context(), 5, nil), c.SetTags(t.Context(), 5, nil), c.Reboot(t.Context(), 5, nil)} {
			require.ErrorContains(t, err, "read-only")
			assert.True(t, cherry.IsNotSent(err))
		}
		assert.Equal(t, start, time.Now(), "a refusal is not retried")
		assert.NoError(t, c.CheckProject(t.Context(), 7))
	})
}

func TestSimulatedPricesAndImages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := simulator.NewCloud()
		cloud.With(func(s *simulator.State) {
			s.Add(&simulator.Machine{Plan: s.Plans[0], Region: simulator.Lithuania, Image: simulator.Images[1], Prepaid: true})
			s.Add(&simulator.Machine{Plan: s.Plans[0], Region: simulator.Lithuania})
		})
		client := newClient(t, cloud)
		prepaid, err := client.Server(t.Context(), cloud.Live()[0].ID)
		require.NoError(t, err)
		assert.Equal(t, "310.88", prepaid.Monthly.Decimal.String())
		assert.Equal(t, simulator.Images[1], prepaid.Image)
		plans, err := client.Plans(t.Context(), simulator.Team)
		require.NoError(t, err)
		assert.Equal(t, "310.88", plans[0].Monthly.Decimal.String())
		credit, err := client.Credit(t.Context(), simulator.Team)
		require.NoError(t, err)
		assert.Equal(t, "0.536", credit.HourlySpend.Decimal.String())
	})
}

package fleet

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
)

func TestARecoveryIsLoggedOnceAndOnlyAfterAFault(t *testing.T) {
	logger := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))
	ctx := klog.NewContext(t.Context(), logger)
	log := faultLog{failed: "failed", recovered: "recovered"}
	for _, err := range []error{nil, errors.New("down"), nil, nil} {
		log.note(ctx, err)
	}
	var messages []string
	for _, entry := range logger.GetSink().(ktesting.Underlier).GetBuffer().Data() { //nolint:forcetypeassert // The test made it.
		messages = append(messages, entry.Message)
	}
	assert.Equal(t, []string{"failed", "recovered"}, messages)
}

package pool_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/pool"
)

func TestProblems(t *testing.T) {
	a := errors.New("a")
	b := errors.New("b")
	for _, tc := range []struct {
		name string
		err  error
		want []string
	}{
		{"none", nil, nil},
		{"none within a place", pool.Within("file", nil), nil},
		{"nested joins", errors.Join(a, nil, errors.Join(b, a)), []string{"a", "b", "a"}},
		{"a message of two lines", pool.Within("file", errors.New("a\nb")), []string{"file: a\nb"}},
		{"nested places", pool.Within("file", errors.Join(a, pool.Within("key", b))), []string{"file: a", "file: key: b"}},
		{"a wrapped join", fmt.Errorf("read: %w", errors.Join(a, b)), []string{"read: a", "read: b"}},
		{"one message with two causes", fmt.Errorf("%w: %w", a, b), []string{"a: b"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			assert.Equal(t, tc.want, pool.Problems(tc.err))
		})
	}
	assert.ErrorIs(t, pool.Within("file", errors.Join(a, b)), b)
}

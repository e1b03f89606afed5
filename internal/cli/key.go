package cli

import (
	"context"
	"errors"
	"fmt"

	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/pool"
)

const (
	rateFlag = "cherry-api-rate"
	// sharedRate is in requests a second. It leaves three quarters of the API's limit to an autoscaler at the same address.
	sharedRate = 1
)

func (s *session) hasKey() bool {
	_, err := s.read(false)
	return err == nil
}

// askCherry adds the key to a session that has none. The cause, if any, is why Kubernetes alone will not do.
func (s *session) askCherry(ctx context.Context, cause error) (*fleet.Manager, error) {
	manager, err := s.newManager(s.Fleet.Kube == nil || s.isRunning(ctx))
	switch {
	case cause == nil:
	case err != nil:
		err = Usage(pool.Within(cause.Error()+", so Cherry must be asked", err))
	default:
		fmt.Fprintf(s.log, "Asking Cherry, because %v.\n", cause)
	}
	return manager, err
}

// newManager reads the key. With shared, the manager leaves most of the rate limit to the autoscaler.
func (s *session) newManager(shared bool) (*fleet.Manager, error) {
	env, err := s.read(false)
	if err := errors.Join(err, s.Fleet.Require(true)); err != nil {
		return nil, Usage(err)
	}
	s.Fleet.Client, s.Fleet.API = env.Fleet.Client, env.Fleet.API
	if shared {
		s.shareRate()
	}
	return fleet.New(s.Fleet), nil
}

// shareRate slows the command's requests to Cherry, unless the user has chosen a rate.
func (s *session) shareRate() {
	if s.Fleet.Client != nil && !s.flags.Changed(rateFlag) {
		slow := *s.Fleet.Client
		slow.Rate = sharedRate
		s.Fleet.API = fleet.NewAPI(slow)
	}
}

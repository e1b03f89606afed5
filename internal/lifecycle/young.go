package lifecycle

import (
	"time"

	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/profile"
)

// probation is how long a node must stay Ready to show that its offering's servers last. It ends within the first paid hour.
const probation = 30 * time.Minute

// followYoung follows a server whose order is closed, until its node has settled and has shown that it lasts.
func followYoung(m Machine, state State, env Env) []Action {
	age := env.Now.Sub(m.Young.JoinedAt)
	switch {
	case m.Young.JoinedAt.IsZero():
		return nil
	case state == Silent || state == NodeLost:
		return lose(m, "its node fell silent soon after it joined")
	case state != Running:
		return nil
	case !m.Young.Settling() && age > probation:
		return do(EndProbation)
	case m.Young.Settling() && (m.hadTimeToSettle(env.Now) || m.hasSettled(age, env)):
		return do(Settle)
	}
	return nil
}

// hadTimeToSettle gives a node that joined late, as after an outage, some minutes past its deadline.
// Otherwise a taint that its agent is about to lift would be learned as lasting.
func (m Machine) hadTimeToSettle(now time.Time) bool {
	return now.After(latest(m.Young.OrderedAt.Add(m.Times.Provision), m.Young.JoinedAt.Add(NodeGrace)))
}

func (m Machine) hasSettled(age time.Duration, env Env) bool {
	return env.Profile(m).Settled(profile.Newcomer{Node: m.Node, Pool: m.Pool, Age: age, Busy: len(env.Usage(m).Pods) > 0})
}

// lose counts a server against its offering if it is gone before it has shown that it lasts.
func lose(m Machine, reason string) []Action {
	if m.Order == nil && m.Young.JoinedAt.IsZero() {
		return nil
	}
	return []Action{Change{Kind: CountFailure, Failure: ledger.Lost, Reason: reason}}
}

// reclaim makes the actions for a server that Cherry is taking back.
func reclaim(m Machine) []Action {
	return append(lose(m, "Cherry took it back soon after its order"), Change{Kind: Reclaim})
}

package lifecycle

import (
	"errors"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/ledger"
)

// followRequest keeps the record in step with the annotation that asks for a server's replacement.
func followRequest(m Machine, env Env) []Action {
	if m.Server == nil || !m.Server.Tagged || m.Server.Ending() || m.Server.Gone() {
		return nil
	}
	if next := nextRequest(m, env); next != m.Request {
		return []Action{Change{Kind: SetRequest, Request: next}}
	}
	return nil
}

func nextRequest(m Machine, env Env) ledger.Request {
	named, request := m.isAsked(v1alpha1.ReplaceNamed), m.Request
	working := m.nodeIsReady()
	switch {
	case !named && env.ObjectsUnread && !request.Since.IsZero():
		// Its CherryServer may still ask for it.
	case !named && !m.isAsked(v1alpha1.ReplaceWithPool):
		return ledger.Request{}
	case request.Since.IsZero() || request.Named != named:
		return ledger.Request{Since: env.Now, Named: named, LetGo: named && !working && !env.RequestsMayBeOld}
	}
	request.LetGo = request.LetGo && !working
	return request
}

func (m Machine) isAsked(value string) bool {
	return v1alpha1.AsksFor(m.ObjectAnnotation, value) || (m.Node != nil && v1alpha1.AsksFor(m.Node.Annotations[v1alpha1.ReplaceAnnotation], value))
}

// letGo gives back a kept server that a person has named.
func letGo(m Machine, state State, env Env) []Action {
	kept := state == Silent || state == NodeLost || state == Unjoined || state == Unidentified || state == Orphaned
	if !kept || !m.Request.Named || !env.canJudge() {
		return nil
	}
	m.Release = &ledger.Release{Kind: ledger.Requested}
	if CheckDelete(m, env) != nil {
		return nil
	}
	return do(LetGo)
}

// checkRequested takes a person's word for a server that was not working when it was named, and still is not.
// One that works, as an orphan may, must be empty.
func checkRequested(m Machine, env Env) error {
	switch {
	case m.Request.Named && m.nodeIsReady():
		return checkEmpty(m, env)
	case !m.Request.LetGo:
		return errors.New("no request to let it go is in force")
	case m.Node != nil && !m.IsSilent(env.Now):
		return errors.New("its node has only just turned NotReady")
	}
	return nil
}

package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// ReasonUnknownAnnotation is the one reason of a false condition that is neither an obstacle nor a hold of the fleet.
// A condition that is true has its own type as the reason.
const ReasonUnknownAnnotation = "UnknownAnnotation"

const (
	// maxMessage keeps a condition readable, and within the API server's limit.
	maxMessage = 2000
	// shown is how many kept servers, and how many waiting pods, the Healthy condition describes.
	shown = 3
)

// finding is a condition's content. One with no reason is true.
type finding struct {
	reason, message string
}

// conditionsOf returns a pool's conditions, the most pressing first.
func conditionsOf(obj *v1alpha1.CherryNodePool, r *Resolution, state *capacity.Pool, view *capacity.View) []metav1.Condition {
	condition := func(kind string, f finding) metav1.Condition {
		status := metav1.ConditionFalse
		if f.reason == "" {
			status = metav1.ConditionTrue
		}
		return metav1.Condition{
			Type: kind, Status: status, Reason: cmp.Or(f.reason, kind), Message: clip(f.message), ObservedGeneration: obj.Generation,
		}
	}
	return []metav1.Condition{
		condition(v1alpha1.ConditionReady, checkSpec(obj, r)),
		condition(v1alpha1.ConditionCanBuy, checkBuying(state)),
		condition(v1alpha1.ConditionHealthy, checkHealth(state, view)),
	}
}

func clip(message string) string {
	return fmt.Sprintf("%.*s", maxMessage, message)
}

func checkSpec(obj *v1alpha1.CherryNodePool, r *Resolution) finding {
	mistyped := pool.Mistyped(obj.Annotations)
	switch {
	case r.Rejected != nil:
		return finding{string(capacity.InvalidSpec), strings.Join(slices.Concat(pool.Problems(r.Rejected), inForce(r.Pool), pool.Problems(mistyped)), "; ")}
	case mistyped != nil:
		return finding{ReasonUnknownAnnotation, oneLine(mistyped)}
	}
	return finding{message: cmp.Or(r.warning, "the spec is accepted")}
}

// inForce says what holds while an edit is refused. The pause switch works even then.
func inForce(p *pool.Pool) []string {
	switch {
	case p.Broken != "":
		return nil
	case p.Paused:
		return []string{"the pool is paused, and otherwise the last good settings stay in force"}
	}
	return []string{"the last good settings stay in force"}
}

func checkBuying(state *capacity.Pool) finding {
	switch {
	case state.Obstacle.Reason != "":
		return finding{string(state.Obstacle.Reason), state.Obstacle.Message}
	case state.Broken != "":
		return finding{string(capacity.InvalidSpec), state.Broken}
	case len(state.Groups) == 0:
		return finding{string(capacity.InvalidSpec), "the spec is not in force"}
	case state.Problem != nil:
		return finding{string(capacity.NotInCatalogue), oneLine(state.Problem) + "; the rest of the pool works"}
	}
	return finding{message: "the pool can buy"}
}

// checkHealth joins all that needs a person. The first names the reason.
func checkHealth(state *capacity.Pool, view *capacity.View) finding {
	var found []finding
	for _, demand := range view.Unhelped(state.Name) {
		found = append(found, finding{fleet.EventNotHelped, demand.Explain()})
	}
	found = found[:min(len(found), shown)]
	if rollout := state.RolloutStatus(); rollout != nil && rollout.Stopped != "" {
		found = append(found, finding{fleet.EventRolloutStopped, "the roll-out has stopped: " + rollout.Stopped})
	}
	if len(state.Kept) > 0 {
		found = append(found, describeKept(state, view.Currency))
	}
	if differences := state.Differences(); len(differences) > 0 {
		found = append(found, finding{fleet.EventMismatch, strings.Join(differences, "; ")})
	}
	if len(found) == 0 {
		return finding{message: "no server needs a person"}
	}
	for _, other := range found[1:] {
		found[0].message += "; " + other.message
	}
	return found[0]
}

func describeKept(state *capacity.Pool, currency string) finding {
	kept := slices.SortedFunc(slices.Values(state.Kept), func(a, b *capacity.Server) int {
		return cmp.Or(a.Hold.Since.Compare(b.Hold.Since), cmp.Compare(a.ID, b.ID))
	})
	var parts []string
	var spend capacity.Spend
	for i, s := range kept {
		spend.Add(s)
		if i < shown {
			parts = append(parts, fmt.Sprintf("server %d (%s), at %s an hour, is %s", s.ID, s.Hostname, offering.Money(s.Price, currency), s.Reason))
		}
	}
	if len(kept) > shown {
		parts = append(parts, fmt.Sprintf("%d servers are kept in all, at %s an hour", len(kept), spend.Format(currency)))
	}
	return finding{kept[0].Hold.Reason, strings.Join(parts, "; ")}
}

// summarize gives what kubectl's Reason and Message columns show.
func summarize(conditions []metav1.Condition) (reason, message string) {
	ranked := conditions
	if conditions[0].Reason == ReasonUnknownAnnotation {
		ranked = slices.Concat(conditions[1:], conditions[:1]) // It stops nothing, so it comes last.
	}
	var messages []string
	for _, c := range ranked {
		if c.Status == metav1.ConditionFalse && !slices.Contains(messages, c.Message) {
			reason = cmp.Or(reason, c.Reason)
			messages = append(messages, c.Message)
		}
	}
	if reason == "" {
		return v1alpha1.ConditionReady, conditions[0].Message + ", and " + conditions[1].Message
	}
	return reason, clip(strings.Join(messages, "; "))
}

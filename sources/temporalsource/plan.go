package temporalsource

import (
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
)

// plan says where a run is resumed, and what that does to its other steps.
type plan struct {
	// culprit is the step at which the run stopped. It is nil if the workflow's own code stopped it.
	culprit *step
	// point is the event to reset to. It is 0 for a run that never got a
	// workflow task, which can only be started again.
	point int64
	// kept counts the steps that completed before the point.
	kept int
	// repeated completed after the point, and retried ended in any other way or
	// not at all. Both run again. Neither holds the culprit.
	repeated, retried []*step
	// awaited were running elsewhere at the point. The new run would not
	// start them again, and might never hear that they ended.
	awaited []*step
	// signals and updates count those after the point, which the server delivers again.
	signals, updates int
}

// plan is a pure function of the history.
func (t *timeline) plan() plan {
	p := plan{culprit: t.culprit(), point: t.lastTask}
	if p.culprit != nil {
		p.point = p.culprit.task
	}
	for _, s := range t.steps {
		switch {
		case s == p.culprit:
		case s.ended != 0 && s.ended < p.point:
			if s.outcome == completed {
				p.kept++
			}
		case s.began < p.point && (s.kind == child || s.kind == nexus):
			p.awaited = append(p.awaited, s)
		case s.outcome == completed:
			p.repeated = append(p.repeated, s)
		default:
			p.retried = append(p.retried, s)
		}
	}
	p.signals, p.updates = countFrom(t.signals, p.point), countFrom(t.updates, p.point)
	return p
}

func countFrom(sorted []int64, id int64) int {
	i, _ := slices.BinarySearch(sorted, id)
	return len(sorted) - i
}

func (t *timeline) culprit() *step {
	if t.status != enumspb.WORKFLOW_EXECUTION_STATUS_FAILED {
		return t.interrupted()
	}
	// A link may be to another run's history, when a retry returns the error of the attempt before.
	if s := t.step(t.failure.link); s != nil && s.outcome != completed {
		return s
	}
	return t.hiddenCulprit()
}

// interrupted returns the latest step that the run's end cut short.
func (t *timeline) interrupted() *step {
	runCanceled := t.status == enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED
	for _, s := range slices.Backward(t.steps) {
		if s.outcome == unfinished || runCanceled && s.outcome == canceled {
			return s
		}
	}
	return nil
}

// hiddenCulprit finds the step behind an error that does not link to it, as
// one wrapped with %v, joined, or replaced does not.
//
// The suspects are the failed steps that the error quotes or, failing that,
// all that were not made good. A failure that the workflow tolerated looks just
// like one that it compensated for, so it is a suspect too: the work that
// followed it then stops the reset, which is the safe mistake.
func (t *timeline) hiddenCulprit() *step {
	suspect := func(s *step) bool { return s.outcome == failed && t.failure.quotes(s.failure) }
	if !slices.ContainsFunc(t.steps, suspect) {
		lastSuccess := map[string]int64{}
		for _, s := range t.steps {
			if s.outcome == completed && s.name != "" {
				lastSuccess[s.name] = s.began
			}
		}
		suspect = func(s *step) bool { return s.outcome == failed && lastSuccess[s.name] < s.ended }
	}
	// Of the last suspects in a row, the first is the cause, and the others
	// are its retries or compensations that failed too.
	var culprit *step
	for _, s := range slices.Backward(t.steps) {
		if suspect(s) {
			culprit = s
		} else if culprit != nil && s.outcome == completed {
			break
		}
	}
	return culprit
}

package temporalsource

import (
	"fmt"
	"slices"
	"strings"

	enumspb "go.temporal.io/api/enums/v1"
)

// stoppedBy returns the words that introduce the run's failure, and the failure that says most.
func stoppedBy(t *timeline, p plan) (string, failure) {
	switch {
	case p.culprit == nil && t.status == enumspb.WORKFLOW_EXECUTION_STATUS_FAILED:
		return "the workflow failed: ", t.failure
	case p.culprit == nil:
		return "", t.failure
	case p.culprit.failure.text == "" && !p.culprit.failure.encrypted:
		return "during " + p.culprit.String() + ", ", t.failure
	}
	return p.culprit.String() + " failed: ", p.culprit.failure
}

// cause is the same for the runs that stopped in the same way.
func cause(t *timeline, p plan) string {
	lead, f := stoppedBy(t, p)
	return lead + f.group()
}

// story tells how the run ended.
func story(t *timeline, p plan) string {
	lead, f := stoppedBy(t, p)
	return lead + f.String()
}

// reason tells that, where the run would resume, and what would run again.
// inChild is the completed work that starting the culprit again repeats.
func reason(t *timeline, p plan, inChild string) string {
	parts := []string{story(t, p)}
	switch {
	case p.culprit != nil:
		parts = append(parts, "resumes at "+p.culprit.String())
	case p.point == 0:
		return parts[0] + "; it never began, so it is started again"
	default:
		parts = append(parts, "resumes at its last workflow task")
	}
	if again := repeats(p, inChild); again != "" {
		parts = append(parts, "completed work would run again: "+again)
	} else {
		parts = append(parts, "no completed work runs again")
	}
	if len(p.retried) > 0 {
		parts = append(parts, "also tries again "+names(p.retried))
	}
	if p.signals > 0 {
		parts = append(parts, "delivers "+counted(p.signals, "signal")+" again")
	}
	if p.updates > 0 {
		parts = append(parts, "delivers "+counted(p.updates, "update")+" again")
	}
	return strings.Join(parts, "; ")
}

// repeats names the completed work that would run again, or returns "".
func repeats(p plan, inChild string) string {
	var work []string
	if len(p.repeated) > 0 {
		work = append(work, names(p.repeated))
	}
	if inChild != "" {
		work = append(work, inChild+" in "+p.culprit.String())
	}
	// What such a child had done by then is not in this history.
	for _, s := range slices.Concat([]*step{p.culprit}, p.retried) {
		if s != nil && s.kind == child && (s.outcome != failed || s != p.culprit && s.run != nil) {
			work = append(work, "whatever "+s.String()+" had done")
			break
		}
	}
	return strings.Join(work, ", ")
}

// caution says why the run is left to a person, or returns "".
func caution(t *timeline, p plan, inChild string, allowRepeat bool) string {
	switch again := repeats(p, inChild); {
	case len(p.awaited) > 0:
		return names(p.awaited) + " was still pending at the reset point, and the new run could wait for it for ever (resubmit with --restart)"
	case t.cancelRequested && t.status != enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED:
		return "it had been asked to cancel, and a reset could forget that (resubmit it if it should go on)"
	case p.point == 0 && p.signals > 0:
		return "a new run would not get the " + counted(p.signals, "signal") + " that this one was sent (resubmit it, and send again)"
	case again != "" && !allowRepeat:
		return "resuming would repeat " + again + " (resubmit with --restart if it compensated; if repeating is harmless, resubmit it or set temporal.allowRepeat)"
	}
	return ""
}

// names lists the first few different steps.
func names(steps []*step) string {
	const most = 5
	var order []string
	times := map[string]int{}
	for _, s := range steps {
		name := s.String()
		if times[name]++; times[name] == 1 {
			order = append(order, name)
		}
	}
	shown := order[:min(len(order), most)]
	for i, name := range shown {
		if times[name] > 1 {
			shown[i] = fmt.Sprintf("%s (%d times)", name, times[name])
		}
	}
	if len(order) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(order)-most)
	}
	return strings.Join(shown, ", ")
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

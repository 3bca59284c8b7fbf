package temporalsource

import "fmt"

// stamp is the count of recoveries, which recovery keeps in the workflow's own
// history: as the reason of a reset, or as the identity that made a restart.
// Neither is a payload, so a codec never hides it.
type stamp struct {
	// recoveries is how many there have been, this one included, with no more than steps completed.
	recoveries int
	steps      int
}

const stampFormat = "bprecovery: recovery %d after %d completed steps,"

// text says who recovered the workflow, in a form that parseStamp reads.
func (s stamp) text(by string) string {
	return fmt.Sprintf(stampFormat+" by %s", s.recoveries, s.steps, by)
}

func parseStamp(text string) (stamp, bool) {
	var s stamp
	if _, err := fmt.Sscanf(text, stampFormat, &s.recoveries, &s.steps); err != nil || s.recoveries < 1 || s.steps < 0 {
		return stamp{}, false
	}
	return s, true
}

// at returns the count that holds for a run that completed so many steps: one that got further starts anew.
func (s stamp) at(steps int) stamp {
	if steps > s.steps {
		return stamp{steps: steps}
	}
	return s
}

func (s stamp) next() stamp { return stamp{recoveries: s.recoveries + 1, steps: s.steps} }

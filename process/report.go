package process

import (
	"fmt"
	"strings"
	"time"
)

// Outcome is how a listed process ended in one pass.
type Outcome string

const (
	// Resumed means that a call to resume it succeeded.
	Resumed Outcome = "resumed"
	// Restarted means that a call to restart it succeeded.
	Restarted Outcome = "restarted"
	// Terminated means that it was ended with no call.
	Terminated Outcome = "terminated"
	// Manual means that it was parked as a failed event with no call.
	Manual Outcome = "manual"
	// Failed means that it ran out of retries or recoveries, and is a failed event.
	Failed Outcome = "failed"
	// Stored means that it waits for its service, or for a retry that is due later.
	Stored Outcome = "stored"
	// Blocked means that an earlier process with its sequence key holds it back.
	Blocked Outcome = "blocked"
	// Skipped means that it changed, is someone else's, or cannot be judged.
	Skipped Outcome = "skipped"
)

// Outcomes lists every outcome, in the order of a report.
func Outcomes() []Outcome {
	return []Outcome{Resumed, Restarted, Terminated, Manual, Failed, Stored, Blocked, Skipped}
}

// Counts holds how many processes ended in each outcome. They add up to Listed.
type Counts struct {
	Listed     int `json:"listed"`
	Resumed    int `json:"resumed"`
	Restarted  int `json:"restarted"`
	Terminated int `json:"terminated"`
	Manual     int `json:"manual"`
	Failed     int `json:"failed"`
	Stored     int `json:"stored"`
	Blocked    int `json:"blocked"`
	Skipped    int `json:"skipped"`
}

func (c *Counts) field(outcome Outcome) *int {
	switch outcome {
	case Resumed:
		return &c.Resumed
	case Restarted:
		return &c.Restarted
	case Terminated:
		return &c.Terminated
	case Manual:
		return &c.Manual
	case Failed:
		return &c.Failed
	case Stored:
		return &c.Stored
	case Blocked:
		return &c.Blocked
	default:
		return &c.Skipped
	}
}

// Of returns the count of one outcome.
func (c Counts) Of(outcome Outcome) int { return *c.field(outcome) }

// Add counts n processes that ended in outcome.
func (c *Counts) Add(outcome Outcome, n int) {
	*c.field(outcome) += n
	c.Listed += n
}

// Merge adds other to c.
func (c *Counts) Merge(other Counts) {
	for _, outcome := range Outcomes() {
		c.Add(outcome, other.Of(outcome))
	}
}

// NeedsAttention reports whether processes were left failed, manual, stored or blocked.
func (c Counts) NeedsAttention() bool { return c.Failed+c.Manual+c.Stored+c.Blocked > 0 }

// Summary names the outcomes that occurred, as in "990 resumed, 10 failed".
func (c Counts) Summary() string {
	var parts []string
	for _, outcome := range Outcomes() {
		if n := c.Of(outcome); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, outcome))
		}
	}
	if parts == nil {
		return "nothing to recover"
	}
	return strings.Join(parts, ", ")
}

// Report is the result of a pass.
type Report struct {
	// WorkflowID and RunID name the RecoveryPass workflow.
	WorkflowID string `json:"workflowId"`
	RunID      string `json:"runId"`
	Counts
	// More says that the cap, or an interruption, left orphans for the next pass.
	More bool `json:"more"`
	// Next is where the listing stopped, if More is set.
	Next Cursor `json:"next,omitempty"`
	// ProbeAfter is where the first page ended, if a type is stored and there are more.
	// The next probe is taken from there, so that bad processes hide no good ones.
	ProbeAfter Cursor `json:"probeAfter,omitempty"`
	// Held counts the skipped processes that another recoverer had claimed.
	Held int `json:"held,omitempty"`
	// Faults counts, by fault code, the processes that ended as failed.
	Faults map[string]int `json:"faults,omitempty"`
	// StoredTypes holds the types that recovery itself has switched to store.
	StoredTypes map[string]Outage `json:"storedTypes,omitempty"`
	StartedAt   time.Time         `json:"startedAt"`
	EndedAt     time.Time         `json:"endedAt,omitzero"`
}

// Outage is why a type was switched to store, and when it is probed next.
type Outage struct {
	// Code is the fault code of the last call.
	Code  string    `json:"code"`
	Since time.Time `json:"since"`
	// Probes counts the probes that have failed.
	Probes    int       `json:"probes"`
	NextProbe time.Time `json:"nextProbe"`
	// Probed is the id of the last probe's process.
	Probed string `json:"probed,omitempty"`
	// Idle says that the type had no process to probe with when its probe was due.
	Idle bool `json:"idle,omitempty"`
}

package process

import "time"

// The activity types. Their arguments and results, below, enter Temporal's
// history: they hold references and fault codes, and no other text from outside.
// They are exported for recovery's own packages: a program has no use for them.
const (
	ReadSettingsActivity = "ReadSettings"
	ListOrphansActivity  = "ListOrphans"
	RecoverBatchActivity = "RecoverBatch"
	RetryBatchActivity   = "RetryBatch"
	AmendActivity        = "AmendFailedEvents"
)

// SettingErrorType is the type of the Temporal failure that carries a SettingError as its details.
const SettingErrorType = "SettingError"

// Setup is the result of ReadSettings: one worker's effective settings.
type Setup struct {
	// Source is a digest of the source's identity.
	Source   string            `json:"source"`
	Pool     Pool              `json:"pool"`
	Policies map[string]Policy `json:"policies"`
}

// Scope is what every activity of a pass is told about that pass.
type Scope struct {
	// Run names the pass, or the series of passes of one drain.
	Run string `json:"run"`
	// Source is Setup.Source. A worker with another source refuses the activity.
	Source    string    `json:"source"`
	Overrides Overrides `json:"overrides,omitempty"`
	// Stored holds the folded types whose processes stay where they are.
	Stored []string `json:"stored,omitempty"`
}

// Ref names a process as it was listed.
type Ref struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	Version string `json:"version"`
	// Key is a digest of the sequence key.
	Key string `json:"key,omitempty"`
	// NoCall says that it is to be parked or terminated, so it needs no commit of its own.
	NoCall bool `json:"noCall,omitempty"`
}

// ListRequest is the argument of ListOrphans.
type ListRequest struct {
	Scope
	After Cursor `json:"after,omitempty"`
	// Room is the most processes to admit. With 0 the listing only finds out whether there is More.
	Room int `json:"room"`
	// Only, if set, holds the folded types to list. A pass that only probes leaves the others to the next sweep.
	Only []string `json:"only,omitempty"`
	// Pending holds the ids of the processes with a sequence key that are in the
	// pool. Those behind them are admitted too, and take their turn.
	Pending []string `json:"pending,omitempty"`
}

// Listing is the result of ListOrphans.
type Listing struct {
	Admitted []Ref `json:"admitted,omitempty"`
	// Counts holds those that take no place in the pool: stored, blocked and skipped.
	Counts Counts `json:"counts,omitzero"`
	// Held is as in Report.
	Held int `json:"held,omitempty"`
	// Next is where the listing goes on, unless it is Done.
	Next Cursor `json:"next,omitempty"`
	Done bool   `json:"done,omitempty"`
	// More says that the process after Next could be admitted.
	More bool `json:"more,omitempty"`
}

// Mode says who pays when a call does not get through.
type Mode string

const (
	// ModeNormal charges faults, and not calls that were turned away.
	ModeNormal Mode = ""
	// ModeProbe asks whether a stored type's service is back, and charges neither.
	ModeProbe Mode = "probe"
	// ModeStrict charges both: these processes were turned away while their neighbours succeeded.
	ModeStrict Mode = "strict"
)

// Batch is the argument of RecoverBatch and RetryBatch.
type Batch struct {
	Scope
	Mode      Mode  `json:"mode,omitempty"`
	Processes []Ref `json:"processes"`
}

// Pending says why a process has no outcome yet.
type Pending string

const (
	// PendingUntried means that it was not called: its type is stored, or the worker is stopping.
	PendingUntried Pending = "untried"
	// PendingRetry means that its next call is due after Result.Wait.
	PendingRetry Pending = "retry"
	// PendingTurnedAway means that its call did not get through, and was not charged.
	PendingTurnedAway Pending = "turnedAway"
)

// Result is what a batch did with one process. It has an Outcome or is Pending.
type Result struct {
	ID      string  `json:"id"`
	Outcome Outcome `json:"outcome,omitempty"`
	Pending Pending `json:"pending,omitempty"`
	// Code is the last fault's.
	Code string `json:"code,omitempty"`
	// Wait is the time until the process may be called again.
	Wait    time.Duration `json:"wait,omitempty"`
	Retries Retries       `json:"retries,omitzero"`
	// Service is what the call showed about the type's service.
	Service Service `json:"service,omitempty"`
	// Attempts is how many attempts a RetryBatch made.
	Attempts int `json:"attempts,omitempty"`
	// Held says that another recoverer has a claim on the process.
	Held bool `json:"held,omitempty"`
}

// Retries is what is left of a retry policy. It becomes a RetryBatch's Temporal RetryPolicy.
type Retries struct {
	Left int `json:"left"`
	// Interval comes between the next retry and the one after it.
	Interval time.Duration `json:"interval"`
	Backoff  float64       `json:"backoff"`
}

// Service is what a call showed about the service behind a target.
type Service string

const (
	// ServiceUnknown is all that most calls show. A success needs no word: it shows ServiceUp.
	ServiceUnknown Service = ""
	// ServiceUp means that the service answered, if only to refuse.
	ServiceUp Service = "up"
	// ServiceBusy means that it turned the call away.
	ServiceBusy Service = "busy"
	// ServiceDown means that it could not be reached, or that its faults reached storeAfter.
	ServiceDown Service = "down"
)

// Shows returns what the result shows about the service.
func (r Result) Shows() Service {
	if r.Outcome == Resumed || r.Outcome == Restarted {
		return ServiceUp
	}
	return r.Service
}

// Amendment is the argument of AmendFailedEvents, whose result is the ids that were failed events.
type Amendment struct {
	Scope
	IDs []string `json:"ids"`
	// Resubmit is nil to delete the failed events.
	Resubmit *Resubmission `json:"resubmit,omitempty"`
}

package process

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"time"
)

// Phase is where recovery stands with one process. The values are stored.
type Phase string

const (
	// PhaseNone means that recovery has not touched the process.
	PhaseNone Phase = ""
	// PhaseCalling means that a call is open under a claim that lasts until
	// Until. Once that has passed, the call is in doubt.
	PhaseCalling Phase = "calling"
	// PhaseWaiting means that the next call may be made from Until on.
	PhaseWaiting Phase = "waiting"
	// PhaseRecovered means that the last call succeeded, at At.
	PhaseRecovered Phase = "recovered"
	// PhaseFailed is a failed event.
	PhaseFailed Phase = "failed"
	// PhaseTerminated is a tombstone.
	PhaseTerminated Phase = "terminated"
)

// Record is what recovery remembers about one process. Its JSON form is stored.
type Record struct {
	Phase Phase `json:"phase"`
	// Progress is how far the process had come. Once it has come further, the record is void.
	Progress Progress `json:"progress"`
	// Type is the process's type when the record was written.
	Type           string `json:"type,omitempty"`
	IdempotencyKey string `json:"key,omitempty"`
	// At is when the record entered this phase.
	At    time.Time `json:"at,omitzero"`
	Until time.Time `json:"until,omitzero"`

	// Run names the pass, or the series of passes, that wrote the record, and
	// Token the attempt at a batch. Outcome is what that run reports, so that a
	// batch that is run again reports the same.
	Run     string  `json:"run,omitempty"`
	Token   string  `json:"token,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`

	// Faults counts the charged faults.
	Faults int `json:"faults,omitempty"`
	// Recoveries counts the successes, and the deaths while running alone.
	Recoveries int `json:"recoveries,omitempty"`
	// Alone says that the open call is the only one in its worker.
	Alone bool `json:"alone,omitempty"`
	// Code and Cause describe the last fault, as Fault.Code and in full.
	Code  string `json:"code,omitempty"`
	Cause string `json:"cause,omitempty"`

	// Resubmission is set from a resubmission until the process makes progress.
	Resubmission *Resubmission `json:"resubmission,omitempty"`
}

// Resubmission says how a failed event is tried again.
type Resubmission struct {
	// Restart begins again from the document, whatever the level.
	Restart bool `json:"restart,omitempty"`
	// As restarts the process as another type.
	As string `json:"as,omitempty"`
}

// Current returns the entry's record, or the zero Record if progress has made it void.
func (e Entry) Current() Record {
	if e.Record.Progress != e.Progress {
		return Record{}
	}
	return e.Record
}

// Claimed reports whether a living recoverer has a call open for the process.
// A claim outlasts progress, since the call itself may be making it.
func (e Entry) Claimed() bool {
	return e.Record.Phase == PhaseCalling && e.Record.Until.After(e.Now)
}

// IsFailedEvent reports whether the process is a failed event of this source's.
func (e Entry) IsFailedEvent() bool { return e.Current().Phase == PhaseFailed && !e.Outside }

// Parked reports whether the process is a failed event or a tombstone.
func (e Entry) Parked() bool {
	phase := e.Current().Phase
	return phase == PhaseFailed || phase == PhaseTerminated
}

// Digest returns 22 URL-safe characters that identify the parts and reveal nothing of them.
func Digest(parts ...string) string {
	var buffer [256]byte
	joined := buffer[:0]
	for _, part := range parts {
		joined = append(binary.AppendUvarint(joined, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(joined)
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

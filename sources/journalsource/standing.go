package journalsource

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
)

// note is a process's attachment: recovery's record, and how things stood when
// it was written. Its JSON form is stored.
type note struct {
	Record process.Record `json:"record"`
	// Session is the log's, and Revision the process's.
	Session  uint64 `json:"session"`
	Revision uint64 `json:"revision"`
	Orphan   bool   `json:"orphan,omitempty"`

	// Before is the progress from before a restart, and is reported in place of
	// the process's own. Going back to the beginning and over the same steps is
	// no progress: it would clear the counts, and a restart could fail for ever.
	Before *process.Progress `json:"before,omitempty"`
	// Restarting says that the last call was a restart, so that its steps leave Before standing.
	Restarting bool `json:"restarting,omitempty"`
}

// judged is an open process with the orphan rule applied.
type judged struct {
	journal.Process
	// note is as it would be written now.
	note note
	flaw string
}

func judge(p journal.Process, session uint64) judged {
	j := judged{Process: p}
	var old note
	if attachment := p.Attachment(); attachment != nil && json.Unmarshal(attachment, &old) != nil {
		old, j.flaw = note{}, "its attachment was not written by recovery: an application that uses the journal source must not call Attach"
	}
	untouched := old.Revision == p.Revision
	steppedByCall := old.Record.Phase == process.PhaseCalling && p.Session == old.Session && !p.Updated.After(old.Record.Until)

	sameHolder := old.Session == session
	j.note = note{
		Record: old.Record, Session: session, Revision: p.Revision,
		Orphan: p.Orphan || sameHolder && old.Orphan && (untouched || steppedByCall),
	}
	if untouched || old.Restarting && steppedByCall {
		j.note.Before, j.note.Restarting = old.Before, old.Restarting
	}
	if record := &j.note.Record; !sameHolder && record.Phase == process.PhaseCalling {
		record.Until = time.Time{} // its holder let go of the log's lock, so it is dead
	}
	return j
}

func (j judged) progress() process.Progress {
	if j.note.Before != nil {
		return *j.note.Before
	}
	return process.Progress{Step: j.Step}
}

// entry leaves Ahead to the caller. Its ID is the first, which a restart does not change.
func (j judged) entry(now time.Time) process.Entry {
	e := process.Entry{
		ID: string(j.FirstID), Type: j.Type, Progress: j.progress(), Updated: j.Updated,
		Cursor: process.Cursor(j.FirstID), SequenceKey: j.SequenceKey, Flaw: j.flaw, Record: j.note.Record, Now: now,
	}
	if j.note.Orphan {
		e.Standing, e.Reason = process.Orphan, "its application stopped while it was open"
		e.Version = process.Digest(e.Progress.Step)
	} else {
		e.Standing, e.Reason = process.Live, "the running application began or stepped it"
		e.Version = process.Digest(e.Progress.Step, strconv.FormatUint(j.Revision, 10))
	}
	return e
}

func (j judged) store(tx *journal.Tx) error {
	attachment, err := json.Marshal(j.note)
	if err != nil {
		return err
	}
	return tx.Attach(j.ID, attachment)
}

package journal

import (
	"iter"
	"strconv"
	"time"
)

// ID names a process within its log. It is a number in decimal, given out in
// order of beginning, and never used again.
type ID string

func formatID(n uint64) ID { return ID(strconv.FormatUint(n, 10)) }

// number returns 0, which no process has, for text that the log never gave out.
func (id ID) number() uint64 {
	n, err := strconv.ParseUint(string(id), 10, 64)
	if err != nil || id[0] == '0' {
		return 0
	}
	return n
}

// Process is an open process at one moment.
type Process struct {
	// ID is the id that Step and End take.
	ID ID `json:"id"`
	// FirstID is the id that it began with. It differs from ID after a restart.
	FirstID     ID     `json:"firstId"`
	Type        string `json:"type"`
	SequenceKey string `json:"sequenceKey,omitempty"`
	// Step is the last completed step, or empty.
	Step  string    `json:"step,omitempty"`
	Began time.Time `json:"began"`
	// Updated is when it began, or was last stepped or restarted. Session is the
	// session that did so, and Revision rises each time.
	Updated  time.Time `json:"updated"`
	Session  uint64    `json:"session"`
	Revision uint64    `json:"revision"`
	// Orphan says that the session that last updated it is over.
	Orphan        bool `json:"orphan"`
	DocumentBytes int  `json:"documentBytes"`

	document, attachment string
}

// Document returns a copy of the document, or nil if it is empty.
func (p Process) Document() []byte { return append([]byte(nil), p.document...) }

// Attachment returns a copy of what Tx.Attach stored last, or nil.
func (p Process) Attachment() []byte { return append([]byte(nil), p.attachment...) }

// View reads the open processes. One that is handed to a function is valid until that returns.
type View struct{ table *table }

// Session counts the openings of the log. In a Snapshot of a log that nobody
// holds, it is the number that the next opening will get.
func (v View) Session() uint64 { return v.table.session }

// Get returns the open process whose ID or FirstID is id.
func (v View) Get(id ID) (Process, bool) {
	i, ok := v.table.find(id.number())
	if !ok {
		return Process{}, false
	}
	return v.process(&v.table.entries[i]), true
}

// After yields, in order of beginning, the open processes whose FirstID comes
// after id. The empty id yields them all.
func (v View) After(id ID) iter.Seq[Process] {
	return func(yield func(Process) bool) {
		after := id.number()
		for i := v.table.seek(after); i < len(v.table.entries); i++ {
			if e := &v.table.entries[i]; e.id != after && !e.ended() && !yield(v.process(e)) {
				return
			}
		}
	}
}

func (v View) process(e *entry) Process {
	o, _ := decodeOrigin(e.origin) // both were checked when they were applied
	p, _ := decodeProgress(e.progress)
	first := formatID(e.id)
	latest := first
	if e.latest != e.id {
		latest = formatID(e.latest)
	}
	return Process{
		ID: latest, FirstID: first, Type: o.typ, SequenceKey: o.sequence, Step: p.step,
		Began: time.Unix(0, o.began).UTC(), Updated: time.Unix(0, p.time).UTC(),
		Session: p.session, Revision: p.revision, Orphan: p.session < v.table.session,
		DocumentBytes: len(o.document), document: o.document, attachment: e.attachment,
	}
}

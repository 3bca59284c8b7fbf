package journal

import (
	"iter"
	"strconv"
	"strings"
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
	var p Process
	v.describe(&p, &v.table.entries[i], formatID(v.table.entries[i].id))
	return p, true
}

// After yields, in order of beginning, the open processes whose FirstID comes
// after id. The empty id yields them all.
func (v View) After(id ID) iter.Seq[Process] {
	return func(yield func(Process) bool) {
		var p Process
		var ids idBlock
		after := id.number()
		for i := v.table.seek(after); i < len(v.table.entries); i++ {
			if e := &v.table.entries[i]; e.id != after && !e.ended() {
				if v.describe(&p, e, ids.format(e.id)); !yield(p) {
					return
				}
			}
		}
	}
}

func (v View) describe(p *Process, e *entry, firstID ID) {
	o, m := e.put.origin(), e.current()
	p.ID, p.FirstID = firstID, firstID
	if latest := e.put.latest(); latest != e.id {
		p.ID = formatID(latest)
	}
	p.Type, p.SequenceKey, p.Step = o.typ(), o.sequenceKey(), m.progress.step()
	p.Began, p.Updated = time.Unix(0, o.began()), time.Unix(0, m.progress.time())
	p.Session, p.Revision = m.progress.session(), m.progress.revision()
	p.Orphan = p.Session < v.table.session
	p.document, p.attachment = o.document(), m.attachment
	p.DocumentBytes = len(p.document)
}

// idBlock formats the ids of a listing into shared blocks, where each would otherwise be an allocation.
type idBlock struct{ text strings.Builder }

func (b *idBlock) format(n uint64) ID {
	var buffer [20]byte
	digits := strconv.AppendUint(buffer[:0], n, 10)
	if b.text.Cap()-b.text.Len() < len(digits) {
		b.text.Reset()
		b.text.Grow(512)
	}
	b.text.Write(digits)
	return ID(b.text.String()[b.text.Len()-len(digits):])
}

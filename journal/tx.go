package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Start describes a process that is about to begin.
type Start struct {
	// Type chooses the level, target and retry policy of its recovery. It is required.
	Type string
	// Document is all that is needed to do the work. The log keeps a copy.
	Document []byte
	// SequenceKey, if set, makes recovery take the processes that share it one at
	// a time, in order of beginning.
	SequenceKey string
}

// Tx gathers records that become durable together or not at all. Its View
// includes them. A method that returns an error has added nothing.
type Tx struct {
	View
	watchers []func(ID)
	records  []byte
	fields   []byte
	undo     []replaced
	// length and lastID are the table's from before the transaction.
	length int
	lastID uint64
}

type replaced struct {
	index int
	entry entry
}

var (
	errNoType = errors.New("a process needs a type")
	errNoStep = errors.New("a step needs a name")
)

func checkType(typ string) error {
	if typ == "" {
		return errNoType
	}
	return checkSize("type", len(typ), MaxTypeBytes)
}

// Begin is Log.Begin within the transaction. The id is void if the transaction fails.
func (tx *Tx) Begin(start Start) (ID, error) {
	if err := cmp.Or(
		checkType(start.Type),
		checkSize("sequence key", len(start.SequenceKey), MaxNameBytes),
		checkSize("document", len(start.Document), MaxDocumentBytes),
	); err != nil {
		return "", err
	}
	id, now := tx.table.lastID+1, time.Now().UnixNano()
	tx.fields = appendOrigin(tx.fields[:0], now, start.Type, start.SequenceKey, start.Document)
	return tx.put(id, 0, now, "")
}

// Step is Log.Step within the transaction.
func (tx *Tx) Step(id ID, step string) error {
	if step == "" {
		return errNoStep
	}
	if err := checkSize("step's name", len(step), MaxNameBytes); err != nil {
		return err
	}
	e, err := tx.touch(id)
	if err != nil {
		return err
	}
	tx.fields = appendProgress(tx.fields[:0], tx.table.session, e.current().progress.revision()+1, time.Now().UnixNano(), step)
	return tx.add(appendRecord(tx.records, kindStep, e.id, tx.fields))
}

// End is Log.End within the transaction.
func (tx *Tx) End(id ID) error {
	e, err := tx.touch(id)
	if err != nil {
		return err
	}
	return tx.add(appendRecord(tx.records, kindEnd, e.id, nil))
}

// Restart takes a process back to before its first step, as the given type, and
// returns its new id. It keeps its FirstID, document, attachment and place in
// the order. The old id can no longer change it, which shuts out an earlier
// attempt that is still running.
func (tx *Tx) Restart(id ID, typ string) (ID, error) {
	if err := checkType(typ); err != nil {
		return "", err
	}
	e, err := tx.touch(id)
	if err != nil {
		return "", err
	}
	o, m := e.put.origin(), e.current()
	tx.fields = appendOrigin(tx.fields[:0], o.began(), typ, o.sequenceKey(), o.document())
	return tx.put(e.id, m.progress.revision()+1, time.Now().UnixNano(), m.attachment)
}

// Attach replaces the bytes that are kept with a process until it ends. It is
// not a step. Recovery keeps its own record here, so an application that uses
// the journal source leaves attachments alone.
func (tx *Tx) Attach(id ID, attachment []byte) error {
	if err := checkSize("attachment", len(attachment), MaxAttachmentBytes); err != nil {
		return err
	}
	e, err := tx.touch(id)
	if err != nil {
		return err
	}
	if e.current().attachment == "" {
		tx.notify(e)
	}
	return tx.add(appendRecord(tx.records, kindAttach, e.id, attachment))
}

// put gives a process the next id, no step, and the origin that is in tx.fields.
func (tx *Tx) put(id, revision uint64, now int64, attachment string) (ID, error) {
	latest, split := tx.table.lastID+1, len(tx.fields)
	tx.fields = appendProgress(tx.fields, tx.table.session, revision, now, "")
	if err := tx.add(appendPut(tx.records, id, latest, tx.fields[:split], tx.fields[split:], attachment)); err != nil {
		return "", err
	}
	return formatID(latest), nil
}

// touch finds a process that is about to change, and remembers how it was.
func (tx *Tx) touch(id ID) (entry, error) {
	n := id.number()
	i, ok := tx.table.find(n)
	if !ok || tx.table.entries[i].put.latest() != n {
		return entry{}, fmt.Errorf("%w: %.32q", ErrNotOpen, id)
	}
	e := tx.table.entries[i]
	tx.undo = append(tx.undo, replaced{i, e})
	if e.current().attachment != "" {
		tx.notify(e)
	}
	return e, nil
}

func (tx *Tx) notify(e entry) {
	for _, watcher := range tx.watchers {
		watcher(formatID(e.id))
	}
}

// add takes tx.records with one more record appended, and applies that record.
func (tx *Tx) add(records []byte) error {
	if err := checkSize("transaction", len(records), MaxTransactionBytes); err != nil {
		return err
	}
	if _, err := tx.table.apply(string(records[len(tx.records):])); err != nil {
		return err
	}
	tx.records = records
	return nil
}

func (tx *Tx) reset() {
	clear(tx.undo)
	tx.records, tx.fields, tx.undo = reuse(tx.records), reuse(tx.fields), tx.undo[:0]
	tx.length, tx.lastID = len(tx.table.entries), tx.table.lastID
}

func (tx *Tx) rollBack() {
	t := tx.table
	for _, old := range slices.Backward(tx.undo) {
		t.set(old.index, old.entry)
	}
	for i := tx.length; i < len(t.entries); i++ {
		t.set(i, entry{})
	}
	t.entries, t.lastID = t.entries[:tx.length], tx.lastID
}

// reuse empties a buffer, and lets go of one that a rare large record has swollen.
func reuse(buffer []byte) []byte {
	if cap(buffer) > 4<<20 {
		return nil
	}
	return buffer[:0]
}

package journal

import (
	"slices"
	"sort"
)

// entry is one process, still encoded, so that opening only has to find it and a
// syncpoint only has to copy it. What it refers to never changes, so a copy of an
// entry is a snapshot.
type entry struct {
	id  uint64
	put put
	// later is nil until a step or an attachment follows the put.
	later *mutable
}

// mutable is the part of a process that changes.
type mutable struct {
	progress   progress
	attachment string
}

func (e *entry) ended() bool { return e.put == "" }

func (e *entry) current() mutable {
	if e.later != nil {
		return *e.later
	}
	return mutable{e.put.progress(), e.put.attachment()}
}

// table is the live state. Ids only rise, so a slice is its own index.
type table struct {
	// entries is in order of id. Ended ones keep their place until compact.
	entries []entry
	live    int
	// restarted maps a restarted process's latest id to its first.
	restarted map[uint64]uint64
	lastID    uint64
	session   uint64
}

// seek returns the index of the first entry whose id is at least id.
func (t *table) seek(id uint64) int {
	n := len(t.entries)
	if n == 0 || id > t.entries[n-1].id {
		return n
	}
	// Ids are distinct, so the entry is no further from the end than its id is from the last.
	low := n - 1 - int(min(t.entries[n-1].id-id, uint64(n-1)))
	if t.entries[low].id >= id {
		return low
	}
	return low + sort.Search(n-low, func(i int) bool { return t.entries[low+i].id >= id })
}

// find returns the index of the open process whose first or latest id is id.
func (t *table) find(id uint64) (int, bool) {
	if first, ok := t.restarted[id]; ok {
		id = first
	}
	i := t.seek(id)
	return i, i < len(t.entries) && t.entries[i].id == id && !t.entries[i].ended()
}

// set replaces the entry at index i.
func (t *table) set(i int, e entry) {
	if old := &t.entries[i]; !old.ended() {
		t.live--
		if old.put.latest() != old.id {
			delete(t.restarted, old.put.latest())
		}
	}
	t.entries[i] = e
	if !e.ended() {
		t.live++
		if e.put.latest() != e.id {
			t.restarted[e.put.latest()] = e.id
		}
	}
}

// compact drops the ended entries once they outnumber the open ones.
func (t *table) compact() {
	if len(t.entries) > 2*t.live+64 {
		t.entries = slices.DeleteFunc(t.entries, func(e entry) bool { return e.ended() })
	}
}

// apply makes the changes that records describe, and returns how many records
// there were. Writing and replaying both come through here, so they cannot disagree.
func (t *table) apply(records string) (int, error) {
	count := 0
	for ; records != ""; count++ {
		kind, id, body, rest, ok := cutRecord(records)
		if !ok || !t.applyOne(kind, id, body) {
			return count, errBadRecord
		}
		records = rest
	}
	return count, nil
}

func (t *table) applyOne(kind byte, id uint64, body string) bool {
	switch kind {
	case kindOpened:
		t.session = id
		return true
	case kindPut:
		return t.put(entry{id: id, put: put(body)})
	}
	i, ok := t.find(id)
	if !ok {
		return false
	}
	switch e := &t.entries[i]; {
	case kind == kindStep && progress(body).valid():
		e.later = &mutable{progress(body), e.current().attachment}
	case kind == kindAttach:
		e.later = &mutable{e.current().progress, body}
	case kind == kindEnd:
		t.set(i, entry{id: e.id})
	default:
		return false
	}
	return true
}

func (t *table) put(e entry) bool {
	if !e.put.valid() || e.id == 0 || e.put.latest() < e.id {
		return false
	}
	i := t.seek(e.id)
	if i == len(t.entries) {
		t.entries = append(t.entries, entry{})
	} else if t.entries[i].id != e.id || t.entries[i].ended() {
		return false
	}
	t.set(i, e)
	t.lastID = max(t.lastID, e.put.latest())
	return true
}

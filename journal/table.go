package journal

import (
	"slices"
	"sort"
)

// entry is one process, its fields still encoded, so that opening only has to
// find them and a syncpoint only has to copy them.
type entry struct {
	id, latest                   uint64
	origin, progress, attachment string
}

func (e *entry) ended() bool { return e.origin == "" }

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
		if old.latest != old.id {
			delete(t.restarted, old.latest)
		}
	}
	t.entries[i] = e
	if !e.ended() {
		t.live++
		if e.latest != e.id {
			t.restarted[e.latest] = e.id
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
	for d := (decoder{rest: records}); d.rest != ""; count++ {
		if !t.applyOne(&d) || d.bad {
			return count, errBadRecord
		}
	}
	return count, nil
}

func (t *table) applyOne(d *decoder) bool {
	kind, id := d.number(), d.number()
	switch kind {
	case kindOpened:
		t.session = id
		return true
	case kindPut:
		return t.put(entry{id, d.number(), d.text(), d.text(), d.text()})
	}
	i, ok := t.find(id)
	if !ok {
		return false
	}
	switch e := &t.entries[i]; kind {
	case kindStep:
		text := d.text()
		if _, ok = decodeProgress(text); ok {
			e.progress = text
		}
		return ok
	case kindAttach:
		e.attachment = d.text()
	case kindEnd:
		t.set(i, entry{id: e.id})
	default:
		return false
	}
	return true
}

func (t *table) put(e entry) bool {
	_, originOK := decodeOrigin(e.origin)
	_, progressOK := decodeProgress(e.progress)
	if !originOK || !progressOK || e.id == 0 || e.latest < e.id {
		return false
	}
	i := t.seek(e.id)
	if i == len(t.entries) {
		t.entries = append(t.entries, entry{})
	} else if t.entries[i].id != e.id || t.entries[i].ended() {
		return false
	}
	t.set(i, e)
	t.lastID = max(t.lastID, e.latest)
	return true
}

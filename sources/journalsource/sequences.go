package journalsource

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/btree/v2"

	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
)

// sequences finds the nearest process that holds another back, in logarithmic
// time however many failed events it has to pass. It indexes no further than it
// is asked about, so the running application's own work costs it nothing.
type sequences struct {
	// lanes holds the failed events by folded type, since the settings say by
	// type whether they hold others back, and under alwaysAhead everything else.
	lanes map[string]*btree.Table[place]
	// indexed is the last process that was looked at.
	indexed journal.ID
	// suspects may belong in another lane by now.
	suspects map[journal.ID]struct{}
}

// alwaysAhead is no type's lane: the log refuses an empty type.
const alwaysAhead = ""

type place struct {
	key string
	id  journal.ID
}

func newSequences() sequences {
	return sequences{lanes: map[string]*btree.Table[place]{}, suspects: map[journal.ID]struct{}{}}
}

// compareIDs orders decimal numbers.
func compareIDs(a, b journal.ID) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

func (a place) compare(b place) int {
	return cmp.Or(strings.Compare(a.key, b.key), compareIDs(a.id, b.id))
}

func (s *sequences) suspect(id journal.ID) {
	if compareIDs(id, s.indexed) <= 0 {
		s.suspects[id] = struct{}{}
	}
}

func (s *sequences) ahead(v journal.View, p journal.Process, continuing process.TypeSet) []string {
	if p.SequenceKey == "" {
		return nil
	}
	s.catchUp(v, p.FirstID)
	var nearest journal.ID
	for name, lane := range s.lanes {
		if name != alwaysAhead && continuing.Has(name) {
			continue
		}
		if id := nearestIn(lane, v, place{p.SequenceKey, p.FirstID}); compareIDs(id, nearest) > 0 {
			nearest = id
		}
	}
	if nearest == "" {
		return nil
	}
	return []string{string(nearest)}
}

// nearestIn returns the last open process before from, and drops the ended ones that it meets.
func nearestIn(lane *btree.Table[place], v journal.View, from place) journal.ID {
	for {
		before, _ := lane.SeekPrev(from) // the zero place has no key
		if before.key != from.key {
			return ""
		}
		if _, open := v.Get(before.id); open {
			return before.id
		}
		lane.Delete(before)
	}
}

func (s *sequences) catchUp(v journal.View, upTo journal.ID) {
	if len(s.suspects) > 0 {
		for id := range s.suspects {
			if p, open := v.Get(id); open {
				s.file(v, p)
			}
		}
		s.suspects = map[journal.ID]struct{}{} // a cleared map would keep its size, and the cost of ranging over it
	}
	if compareIDs(s.indexed, upTo) >= 0 {
		return
	}
	for p := range v.After(s.indexed) {
		s.file(v, p)
		if s.indexed = p.FirstID; s.indexed == upTo {
			return
		}
	}
}

// file puts a process in the one lane where it belongs, or in none if it is a tombstone.
func (s *sequences) file(v journal.View, p journal.Process) {
	if p.SequenceKey == "" {
		return
	}
	// The key is copied so that the index keeps no ended process's document in memory.
	at := place{strings.Clone(p.SequenceKey), p.FirstID}
	for _, lane := range s.lanes {
		lane.Delete(at)
	}
	name := alwaysAhead
	switch judge(p, v.Session()).entry(time.Time{}).Current().Phase {
	case process.PhaseTerminated:
		return
	case process.PhaseFailed:
		name = strings.Clone(process.Fold(p.Type))
	default:
	}
	if s.lanes[name] == nil {
		s.lanes[name] = btree.NewTableOptions(btree.TableOptions[place]{Compare: place.compare})
	}
	s.lanes[name].Set(at)
}

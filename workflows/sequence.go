package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"
)

// A listing is sent the ids of the sequenced members, so their number and size are bounded.
const maxSequenced, maxSequencedBytes = 10_000, 256 << 10

// sequence lets the members with one sequence key out one at a time, in the
// order of their listing. It only spares wasted batches: the source checks the
// order again at each claim.
type sequence struct {
	// behind has an entry for each key that has a member out.
	behind  map[string][]member
	members map[string]bool
	bytes   int
}

func newSequence() sequence {
	return sequence{behind: map[string][]member{}, members: map[string]bool{}}
}

// enter reports whether it is the member's turn. If not, it is kept.
func (s *sequence) enter(m member) bool {
	if m.Key == "" {
		return true
	}
	s.members[m.ID] = true
	s.bytes += len(m.ID)
	waiting, busy := s.behind[m.Key]
	if busy {
		waiting = append(waiting, m)
	}
	s.behind[m.Key] = waiting
	return !busy
}

func (s *sequence) leave(m member) {
	if m.Key != "" {
		delete(s.members, m.ID)
		s.bytes -= len(m.ID)
	}
}

// next takes the member whose turn it is, once the one that was out has ended.
func (s *sequence) next(key string) (member, bool) {
	if next := s.followers(key, 1); len(next) > 0 {
		return next[0], true
	}
	delete(s.behind, key)
	return member{}, false
}

// followers takes up to n members, to go in one batch behind the one that is out.
func (s *sequence) followers(key string, n int) []member {
	waiting := s.behind[key]
	n = min(n, len(waiting))
	if n > 0 {
		s.behind[key] = waiting[n:]
	}
	return waiting[:n]
}

func (s *sequence) putBack(key string, members []member) {
	if len(members) > 0 {
		s.behind[key] = slices.Concat(members, s.behind[key])
	}
}

func (s *sequence) holdsAny(key string) bool { return len(s.behind[key]) > 0 }

func (s *sequence) ids() []string { return workflow.DeterministicKeys(s.members) }

func (s *sequence) isFull() bool { return len(s.members) > maxSequenced || s.bytes > maxSequencedBytes }

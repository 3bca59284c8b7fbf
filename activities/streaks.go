package activities

import (
	"sync"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// streaks counts, by type, the first calls in a row that ended in unmodeled
// faults. It is kept here and not in the pass, which hears of a fault only when
// its batch ends: by then every open batch would have failed whole.
type streaks struct {
	mu     sync.Mutex
	byType map[string]streak
}

type streak struct {
	faults  int
	tripped time.Time
}

// fault counts one, and reports whether that reached storeAfter.
func (s *streaks) fault(processType string, storeAfter int) bool {
	if storeAfter == 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byType == nil || len(s.byType) > 10*process.MaxStoredTypes {
		s.byType = map[string]streak{}
	}
	current := s.byType[processType]
	current.faults++
	tripped := current.faults >= storeAfter
	if tripped {
		current = streak{tripped: time.Now()}
	}
	s.byType[processType] = current
	return tripped
}

// answer ends a streak.
func (s *streaks) answer(processType string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current := s.byType[processType]; current.faults > 0 {
		s.byType[processType] = streak{tripped: current.tripped}
	}
}

func (s *streaks) trippedSince(processType string, t time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byType[processType].tripped.After(t)
}

package activities

import (
	"sync"
	"sync/atomic"
)

// floor lets one call be the only open one in this worker, so that a death
// during it is that call's doing. A batch holds it from a claim to its settlement.
type floor struct {
	mu     sync.RWMutex
	wanted atomic.Int32
}

func (f *floor) share() (leave func()) {
	f.mu.RLock()
	return f.mu.RUnlock
}

func (f *floor) take() (leave func()) {
	f.wanted.Add(1)
	f.mu.Lock()
	f.wanted.Add(-1)
	return f.mu.Unlock
}

func (f *floor) isWanted() bool { return f.wanted.Load() > 0 }

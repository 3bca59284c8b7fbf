package temporalsource

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bprecovery/bprecovery/process"
)

// maxNotes is how many workflows are remembered. Forgetting one costs a second
// reading of its history, and a second report if it is parked. Claims are
// renewed every few seconds, so they are never the oldest.
const maxNotes = 100_000

// note is what this program remembers about one workflow.
type note struct {
	// verdict is on the latest failed run whose history was read.
	verdict *verdict
	record  process.Record
	// derived says that the record is a failed event that follows from the verdict and the policy.
	derived bool
	// claimed is the run that the record's claim is on.
	claimed *verdict

	// Between asked and answered, the verdict's run was the current one.
	asked, answered time.Time
	// calling says that a reset or restart is under way.
	calling bool
	// replaced is the last run that this program reset or restarted.
	replaced string
	// doubt is the last request whose answer was lost.
	doubt doubt
}

// doubt says that a request about a run may take effect until a certain time.
type doubt struct {
	runID string
	until time.Time
	// leave lets the lease go before then, once the request's fate is known.
	leave func()
}

type notes struct{ *simplelru.LRU[string, *note] }

func newNotes() notes {
	cache, _ := simplelru.NewLRU[string, *note](maxNotes, nil) // it refuses only a size below 1
	return notes{cache}
}

// read returns a copy of the workflow's note, which is empty if there is none.
func (n notes) read(workflowID string) note {
	if found, ok := n.Get(workflowID); ok {
		return *found
	}
	return note{}
}

// edit returns the workflow's note, and begins one if there is none.
func (n notes) edit(workflowID string) *note {
	found, ok := n.Get(workflowID)
	if !ok {
		found = &note{}
		n.Add(workflowID, found)
	}
	return found
}

func (s *Source) readNote(workflowID string) note {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.notes.read(workflowID)
}

func (s *Source) editNote(workflowID string, edit func(*note)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(s.notes.edit(workflowID))
}

// known returns the verdict on the run, if its history has been read.
func (s *Source) known(workflowID, runID string) *verdict {
	if v := s.readNote(workflowID).verdict; v != nil && v.runID == runID {
		return v
	}
	return nil
}

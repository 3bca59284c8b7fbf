package journalsource_test

import (
	"testing"

	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/sourcetest"
)

func TestSuite(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T, seeds []sourcetest.Seed) sourcetest.Subject {
		t.Helper()
		a, ids := newApplication(t), make([]string, len(seeds))
		for i, seed := range seeds {
			id, err := a.log.Begin(journal.Start{Type: seed.Type, SequenceKey: seed.SequenceKey, Document: seed.Document})
			must(t, err)
			ids[i] = string(id)
			if seed.Kind == process.Gone {
				must(t, a.log.End(id))
			}
		}
		a.crash()
		for i, seed := range seeds {
			if seed.Kind == process.Live {
				a.step(ids[i], "taken over")
			}
		}
		return sourcetest.Subject{
			Source: a.source, IDs: ids,
			Advance: func(id string) { a.step(id, "advanced") },
			Reopen:  func() process.Source { a.crash(); return a.source },
		}
	})
}

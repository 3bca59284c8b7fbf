package journalsource_test

import (
	"fmt"
	"testing"

	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
)

// BenchmarkScanPastFailedEvents lists orphans that all share a key with failed
// events that continue on error. The rate should hardly fall as they get more.
func BenchmarkScanPastFailedEvents(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprintf("processes=%d", n), func(b *testing.B) {
			a := newApplication(b)
			ids := make([]string, n)
			must(b, a.log.Transact(func(tx *journal.Tx) error {
				for i := range ids {
					id, err := tx.Begin(journal.Start{Type: "order", SequenceKey: "one"})
					must(b, err)
					ids[i] = string(id)
				}
				return nil
			}))
			a.crash()
			a.update(ids[:n/2], failure)
			scan := process.Scan{Limit: n, Settings: continuing}
			for b.Loop() {
				page, err := a.source.Scan(b.Context(), scan)
				must(b, err)
				if len(page.Entries) != n/2 || page.Entries[0].Ahead != nil || page.Entries[1].Ahead[0] != ids[n/2] {
					b.Fatalf("listed %d, starting with %+v", len(page.Entries), page.Entries[0])
				}
			}
			b.ReportMetric(float64(n*b.N)/b.Elapsed().Seconds(), "processes/s")
		})
	}
}

package peers

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// timeWrites makes b.N durable records, one to a call.
func timeWrites(b *testing.B, writers int, add func(int) error) {
	b.Helper()
	var taken atomic.Int64
	var group sync.WaitGroup
	errs := make([]error, writers)
	b.ResetTimer()
	for i := range writers {
		group.Go(func() {
			for errs[i] == nil && taken.Add(1) <= int64(b.N) {
				errs[i] = add(1)
			}
		})
	}
	group.Wait()
	b.StopTimer()
	succeed(b, errors.Join(errs...))
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "records/s")
}

// BenchmarkJournalWrite measures durable records of 256 bytes, and counts them after reopening.
func BenchmarkJournalWrite(b *testing.B) {
	b.Run("writers=1/bare", func(b *testing.B) {
		f := newBareFile(b, b.N)
		timeWrites(b, 1, f.add)
		f.check(b, b.N)
	})
	for _, writers := range []int{1, 64} {
		for _, kind := range recordStoreKinds {
			b.Run(fmt.Sprintf("writers=%d/%s", writers, kind.name), func(b *testing.B) {
				dir := b.TempDir()
				store := kind.mustOpen(b, dir, &recordSource{})
				timeWrites(b, writers, store.add)
				succeed(b, store.stop())
				store = kind.mustOpen(b, dir, nil)
				wantRecords(b, store, b.N)
				succeed(b, store.stop())
			})
		}
	}
}

// BenchmarkJournalShareOfBare takes turns between a lone writer and the bare
// file, since a disk's speed drifts by more than the two differ.
func BenchmarkJournalShareOfBare(b *testing.B) {
	const turn = 100
	bare, store := newBareFile(b, b.N*turn), recordStoreKinds[0].mustOpen(b, b.TempDir(), &recordSource{})
	var spent [2]time.Duration
	b.ResetTimer()
	for range b.N {
		for i, add := range []func(int) error{bare.add, store.add} {
			began := time.Now()
			for range turn {
				succeed(b, add(1))
			}
			spent[i] += time.Since(began)
		}
	}
	b.StopTimer()
	bare.check(b, b.N*turn)
	wantRecords(b, store, b.N*turn)
	succeed(b, store.stop())
	b.ReportMetric(100*spent[0].Seconds()/spent[1].Seconds(), "%-of-bare")
}

// BenchmarkJournalSyncpoint reports the longest that any call took while syncpoints were written.
func BenchmarkJournalSyncpoint(b *testing.B) {
	for _, live := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprintf("live=%d", live), func(b *testing.B) {
			dir, records := b.TempDir(), &recordSource{}
			store := recordStoreKinds[0].mustOpen(b, dir, records).(journalStore)
			addRecords(b, store, live)
			succeed(b, store.Syncpoint())

			var longest time.Duration
			for b.Loop() {
				done := make(chan error, 1)
				go func() { done <- store.Syncpoint() }()
				for len(done) == 0 {
					began := time.Now()
					succeed(b, store.add(1))
					longest = max(longest, time.Since(began))
				}
				succeed(b, <-done)
			}
			b.ReportMetric(longest.Seconds()*1000, "longest-call-ms")
			succeed(b, store.stop())
			reopened := recordStoreKinds[0].mustOpen(b, dir, nil)
			wantRecords(b, reopened, int(records.last.Load()))
			succeed(b, reopened.stop())
		})
	}
}

func addRecords(b *testing.B, store recordStore, n int) {
	b.Helper()
	for range n / 1000 {
		succeed(b, store.add(1000))
	}
}

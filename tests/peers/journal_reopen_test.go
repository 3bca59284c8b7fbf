package peers

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/bprecovery/bprecovery/journal"
)

// crashTail is how many of the records come after the last orderly stop, where there is a crash.
const crashTail = 50_000

// BenchmarkJournalReopen measures opening a store and visiting every record, with the files in the page cache.
func BenchmarkJournalReopen(b *testing.B) {
	for _, live := range []int{100_000, 1_000_000} {
		for _, stop := range []string{"orderly", "crash"} {
			for _, kind := range recordStoreKinds {
				b.Run(fmt.Sprintf("live=%d/stop=%s/%s", live, stop, kind.name), func(b *testing.B) {
					dir, records := b.TempDir(), &recordSource{}
					store := kind.mustOpen(b, dir, records)
					addRecords(b, store, live-crashTail)
					succeed(b, store.stop())
					store = kind.mustOpen(b, dir, records)
					addRecords(b, store, crashTail)
					if stop == "crash" {
						dir = filepath.Join(b.TempDir(), "crashed")
						succeed(b, store.crashTo(dir))
					}
					succeed(b, store.stop())
					timeReopening(b, kind, dir, live)
				})
			}
		}
	}
}

// BenchmarkJournalReopenOld reopens 100,000 live processes in a log that has
// also seen two million begin and end. It should take no longer than in a new one.
func BenchmarkJournalReopenOld(b *testing.B) {
	const live, endedEach = 100_000, 20
	dir, kind := b.TempDir(), recordStoreKinds[0]
	store := kind.mustOpen(b, dir, &recordSource{}).(journalStore)
	for range live / 100 {
		succeed(b, store.add(100))
		succeed(b, store.Transact(func(tx *journal.Tx) error {
			for range 100 * endedEach {
				id, err := tx.Begin(journal.Start{Type: "order", Document: recordNoise[:recordBytes]})
				if err := errors.Join(err, tx.End(id)); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	succeed(b, store.stop())
	timeReopening(b, kind, dir, live)
}

// timeReopening opens a fresh copy of the store each time, with no memory at hand, as in a new program.
func timeReopening(b *testing.B, kind recordStoreKind, original string, live int) {
	b.Helper()
	dir := filepath.Join(b.TempDir(), "copy")
	for b.Loop() {
		b.StopTimer()
		copyDurably(b, original, dir)
		debug.FreeOSMemory()
		b.StartTimer()
		store := kind.mustOpen(b, dir, nil)
		wantRecords(b, store, live)
		b.StopTimer()
		succeed(b, store.stop())
		succeed(b, os.RemoveAll(dir))
		b.StartTimer()
	}
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/reopen")
}

// copyDurably syncs the copy, so that the opening does not pay for that.
func copyDurably(b *testing.B, from, to string) {
	b.Helper()
	succeed(b, os.CopyFS(to, os.DirFS(from)))
	files, err := os.ReadDir(to)
	succeed(b, err)
	for _, file := range files {
		f, err := os.OpenFile(filepath.Join(to, file.Name()), os.O_RDWR, 0)
		succeed(b, err)
		succeed(b, errors.Join(f.Sync(), f.Close()))
	}
}

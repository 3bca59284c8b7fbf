package worker_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

// BenchmarkPass is for profiling a pass in one process. scripts/bench has the comparisons.
func BenchmarkPass(b *testing.B) {
	const statement = "statement=UPDATE orders SET status = 'done' WHERE id = :id"
	for _, c := range []struct {
		name      string
		processes int
		handler   time.Duration
		settings  []string
	}{
		{"statement", 10_000, 0, []string{statement, "sql.recoveredState="}},
		{"participates", 10_000, 0, []string{statement, "sql.recoveredState=", "batchSize=100", "transaction=participates"}},
		{"function", 10_000, 0, nil},
		{"10ms", 1000, 10 * time.Millisecond, nil},
		{"100ms", 10_000, 100 * time.Millisecond, []string{"numberOfThreads=100"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			f := fixtureOn(b, testbed.Postgres(b), append(c.settings, "maxAutorecoveryCount=10000")...)
			f.answer = func(context.Context, process.Call) error { time.Sleep(c.handler); return nil }
			for b.Loop() {
				b.StopTimer()
				f.seed(c.processes)
				f.exec("ANALYZE orders")
				b.StartTimer()
				equal(b, "report", f.recover().Summary(), fmt.Sprint(c.processes, " resumed"))
			}
		})
	}
}

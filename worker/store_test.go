package worker_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

func TestAServiceThatIsDownFailsNothing(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]*process.Fault{
		"unreachable": {Kind: process.FaultUnreachable, Code: "no connection"},
		"turned away": {Kind: process.FaultTurnedAway, Code: "HTTP 503"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.seed(300)
			var up atomic.Bool
			var taken atomic.Int32
			f.answer = func(context.Context, process.Call) error {
				if !up.Load() {
					return fault
				}
				taken.Add(1)
				return nil
			}
			f.work()
			report := f.idleAfter(2)
			equal(t, "report", report.Summary(), "300 stored")
			equal(t, "why", report.StoredTypes["order"].Code, fault.Code)
			calls := f.allCalls()
			if len(calls) > 10+report.StoredTypes["order"].Probes+1 {
				t.Errorf("the service that is down got %d calls", len(calls))
			}
			equal(t, "the last two probes are one process", calls[len(calls)-1].ID == calls[len(calls)-2].ID, false)

			up.Store(true)
			f.eventually("all are sent, unasked", func() bool { return f.count("status = 'done'") == 300 })
			equal(t, "calls taken", taken.Load(), 300)
			equal(t, "failed events", len(f.failedEvents()), 0)
			f.eventually("the type is forwarded", func() bool { return len(f.status().StoredTypes) == 0 })
		})
	}
}

func TestStoreAfterStopsABrokenServiceFailingTheBacklog(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.seed(300)
	f.answer = func(context.Context, process.Call) error { return errBroken }
	report := f.recover()
	if report.Failed < 10 || report.Failed >= 30 || report.Failed+report.Stored != 300 {
		t.Fatal(report.Summary())
	}
	equal(t, "with storeAfter=0", f.recover("storeAfter=0").Failed, report.Stored)
}

func TestStoredProcessesTakeNoPlace(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "maxAutorecoveryCount=50")
	f.seed(2540)
	f.exec("UPDATE orders SET kind = 'Refund' WHERE id <= 1200")
	f.exec("UPDATE orders SET kind = 'down' WHERE id > 1200 AND id <= 2500")
	f.answer = func(_ context.Context, c process.Call) error {
		if c.Type == "down" {
			return process.TurnedAway(errBroken)
		}
		return nil
	}
	f.must(f.client().Store(t.Context(), "REFUND"))
	report := f.recover()
	equal(t, "report", report.Summary(), "40 resumed, 2500 stored")
	equal(t, "more", report.More, false)
	equal(t, "calls of the operator's stored type", len(f.callsOf(1)), 0)
	f.must(f.client().Forward(t.Context(), "refund"))
	equal(t, "a drain after forward", f.drain("maxAutorecoveryCount=500").Summary(), "1200 resumed, 1300 stored")
}

func TestOneThatIsTurnedAwayWhileItsNeighboursSucceedIsCharged(t *testing.T) {
	t.Parallel()
	for _, shunned := range []map[int]bool{{1: true}, {50: true}, {3: true, 14: true, 15: true, 41: true}} {
		t.Run(fmt.Sprint(len(shunned), shunned[1]), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, "numberOfThreads=2")
			f.seed(50)
			f.answer = func(_ context.Context, c process.Call) error {
				if shunned[number(c)] {
					return process.TurnedAway(errBroken)
				}
				return nil
			}
			equal(t, "report", f.recover().Summary(), fmt.Sprintf("%d resumed, %d failed", 50-len(shunned), len(shunned)))
		})
	}
}

func TestARateLimitFailsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.seed(120)
	var mu sync.Mutex
	var window time.Time
	taken := 0
	f.answer = func(context.Context, process.Call) error {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(window) > 300*time.Millisecond {
			window, taken = time.Now(), 0
		}
		if taken++; taken > 15 {
			return &process.Fault{Kind: process.FaultTurnedAway, Code: "HTTP 429", RetryAfter: 300 * time.Millisecond}
		}
		return nil
	}
	equal(t, "report", f.recover().Summary(), "120 resumed")
}

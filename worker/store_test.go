package worker_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/workflows"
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
	for _, shunned := range []map[int]bool{{1: true}, {3: true, 14: true, 15: true, 41: true}} {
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

func TestTheLastOneThatIsTurnedAwayIsChargedOnceNeighboursCome(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sweepInterval=1s")
	f.seed(1)
	f.answer = func(_ context.Context, c process.Call) error {
		if number(c) == 1 {
			return process.TurnedAway(errBroken)
		}
		return nil
	}
	f.work()
	equal(t, "alone", f.idleAfter(1).Summary(), "1 stored")
	f.seed(1)
	f.eventually("it is a failed event", func() bool { return len(f.failedEvents()) == 1 })
	equal(t, "done", f.count("status = 'done'"), 1)
}

func TestAnOutageThatBeginsInAChainOrAtTheLastCallFailsNothing(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]string{"'a'": "3 resumed, 5 stored", "NULL": "7 resumed, 1 stored"} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, "sql.sequenceColumn=account", "continueOnError=true")
			f.seed(8)
			f.exec("UPDATE orders SET account = %s", key)
			f.answer = func(_ context.Context, c process.Call) error {
				if number(c) == 8 || number(c) > 3 && key != "NULL" {
					return process.TurnedAway(errBroken)
				}
				return nil
			}
			equal(t, "report", f.recover().Summary(), want)
		})
	}
}

func TestBadProcessesHideNoGoodOnesFromTheProbes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "maxAutorecoveryCount=3", "storeAfter=2", "sweepInterval=0")
	f.seed(20)
	f.answer = func(_ context.Context, c process.Call) error {
		if number(c) <= 5 {
			return errBroken
		}
		return nil
	}
	f.work()
	f.eventually("a good one is done", func() bool { return f.count("status = 'done'") > 0 })
}

func TestForwardNeedsNoWorker(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.seed(3)
	f.answer = func(context.Context, process.Call) error { return process.TurnedAway(errBroken) }
	t.Run("a worker stores the type", func(t *testing.T) {
		defer func(outer testing.TB) { f.TB = outer }(f.TB)
		f.TB = t
		f.work()
		f.idleAfter(1)
	})
	equal(t, "stored types", f.status().AllStored(), []string{"order"})
	f.must(f.client().Forward(t.Context(), "Order"))
	equal(t, "stored types after forward", f.status().AllStored(), []string{})
}

func TestManyStoredTypesStopNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sweepInterval=0")
	f.work()
	f.idleAfter(1)
	f.seed(5)
	input := workflows.PassInput{StoredTypes: map[string]process.Outage{}}
	for i := range process.MaxStoredTypes {
		input.StoredTypes[fmt.Sprint("type", i)] = process.Outage{}
	}
	run, err := f.temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: f.status().WorkflowID}, workflows.RecoveryPass, input)
	f.must(err)
	var report process.Report
	f.must(run.Get(t.Context(), &report))
	equal(t, "report", report.Summary(), "5 resumed")
}

package worker_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	sdkworker "go.temporal.io/sdk/worker"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
	"github.com/bprecovery/bprecovery/worker"
)

func TestPluginStartsAndStopsWithItsHost(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.seed(25)
	host := func(table string) sdkworker.Worker {
		recovery := worker.New(f.temporal, worker.Options{
			Source: sqlsource.New(f.db.DB, sqlsource.Options{Table: table, UnfinishedStates: []string{"placed"}, StaleAfter: time.Minute, RecoveredState: "done"}),
			Target: f, Logger: f.logger,
		})
		return sdkworker.New(f.temporal, t.Name(), sdkworker.Options{Plugins: []sdkworker.Plugin{recovery}})
	}
	setting, ok := errors.AsType[*process.SettingError](host("ordres").Start())
	if !ok || setting.Key != "sql.table" {
		t.Fatalf("a wrong table gave %v", setting)
	}

	started, release := make(chan struct{}), make(chan struct{})
	begin := sync.OnceFunc(func() { close(started) })
	f.answer = func(context.Context, process.Call) error { begin(); <-release; return nil }
	w := host("orders")
	f.must(w.Start())
	<-started
	time.AfterFunc(300*time.Millisecond, func() { close(release) })
	w.Stop()
	equal(t, "orders settled when Stop returns", f.count("status = 'done'"), len(f.allCalls()))
	if calls := len(f.allCalls()); calls > 3 {
		t.Fatalf("three batches made %d calls, though they were stopped during their first", calls)
	}

	w = host("orders")
	f.must(w.Start())
	defer w.Stop()
	f.eventually("all are done", func() bool { return f.count("status = 'done'") == 25 })
	equal(t, "calls", len(f.allCalls()), 25)
}

func TestTheCapIsTheCap(t *testing.T) {
	t.Parallel()
	testbed.Databases(t, func(t *testing.T, db *testbed.Database) {
		f := fixtureOn(t, db, "maxAutorecoveryCount=1100", "numberOfThreads=7", "batchSize=13")
		f.seed(1300)
		full := make(chan struct{})
		var arrived sync.WaitGroup
		arrived.Add(7)
		go func() { arrived.Wait(); close(full) }()
		f.answer = func(_ context.Context, c process.Call) error {
			if n := number(c); n <= 7*13 && n%13 == 1 {
				arrived.Done()
				<-full
			}
			return nil
		}
		report := f.recover()
		equal(t, "report", report.Summary(), "1100 resumed")
		equal(t, "more", report.More, true)
		equal(t, "most calls open", f.mostOpen, 7)
		equal(t, "most batches open", f.mostBatchesOpen(report), 7)
		equal(t, "batches", len(f.scheduled(report, process.RecoverBatchActivity)), 85)
		equal(t, "the oldest that are done", f.count("status = 'done' AND id <= 1100"), 1100)

		report = f.drain("maxAutorecoveryCount=100")
		equal(t, "the drain's report", report.Summary(), "200 resumed")
		equal(t, "more after a drain", report.More, false)
		equal(t, "calls", len(f.allCalls()), 1300)
	})
}

// mostBatchesOpen goes by the history, since one batch too many may be over before the others call.
func (f *fixture) mostBatchesOpen(report process.Report) (most int) {
	open := map[int64]bool{}
	for _, event := range f.history(report.WorkflowID, report.RunID) {
		if event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == process.RecoverBatchActivity {
			open[event.GetEventId()] = true
		}
		delete(open, event.GetActivityTaskCompletedEventAttributes().GetScheduledEventId())
		most = max(most, len(open))
	}
	return most
}

func TestAFreeThreadTakesTheNextBatchAtOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "numberOfThreads=2", "batchSize=2")
	f.seed(40)
	last := make(chan struct{})
	f.answer = func(ctx context.Context, c process.Call) error {
		switch number(c) {
		case 1:
			select {
			case <-last:
			case <-ctx.Done():
				return ctx.Err()
			}
		case 40:
			close(last)
		}
		return nil
	}
	equal(t, "report", f.recover().Summary(), "40 resumed")
}

func TestALongPassContinuesAsNew(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sql.idColumn=document", "batchSize=50")
	// Long ids fill the history's bytes far sooner than batches would fill its events.
	f.seed(4000)
	f.exec("UPDATE orders SET document = printf('%%01000d', id)")
	f.exec("CREATE UNIQUE INDEX by_document ON orders (document)")
	report := f.recover("maxAutorecoveryCount=3900")
	equal(t, "report", report.Summary(), "3900 resumed")
	equal(t, "more", report.More, true)
	equal(t, "calls", len(f.allCalls()), 3900)
	if f.history(report.WorkflowID, report.RunID)[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId() == "" {
		t.Fatal("the pass ran in one history")
	}
}

func TestMaxRateHoldsOverPasses(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "maxRate=20", "batchSize=5", "maxAutorecoveryCount=10")
	f.seed(45)
	report := f.drain()
	equal(t, "report", report.Summary(), "45 resumed")
	if took := report.EndedAt.Sub(report.StartedAt); took < 2*time.Second {
		t.Fatalf("the 40 calls before the last batch took %s at 20 a second", took)
	}
}

func TestCancellationSettlesStartedCalls(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "numberOfThreads=1", "transaction=participates")
	f.seed(30)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.answer = func(callCtx context.Context, c process.Call) error {
		if number(c) == 13 {
			cancel()
			time.Sleep(300 * time.Millisecond)
		}
		return callCtx.Err()
	}
	report, err := f.client().Recover(ctx, worker.RecoverOptions{})
	equal(t, "error", err, context.Canceled)
	equal(t, "report", report.Summary(), "13 resumed")
	equal(t, "more", report.More, true)
	equal(t, "the next pass, which finds the other claims released", f.recover().Summary(), "17 resumed")
	equal(t, "calls", len(f.allCalls()), 30)
}

func TestHistoryAndLogsHoldReferencesOnly(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sql.documentColumn=document", "sql.sequenceColumn=account", "retryCount=2", "retryDelay=10ms")
	f.seed(4)
	f.exec(`UPDATE orders SET document = '{"card": "SECRET"}', account = 'SECRET' || id`)
	f.answer = func(_ context.Context, c process.Call) error {
		if number(c) == 1 {
			panic(string(c.Document))
		}
		return errors.New(string(c.Document))
	}
	report := f.recover()
	equal(t, "faults", report.Faults, map[string]int{"error": 3, "panic": 1})
	for _, event := range f.history(report.WorkflowID, report.RunID) {
		if strings.Contains(event.String(), "SECRET") {
			t.Errorf("history has %v", event)
		}
	}
	equal(t, "log lines with the document", f.logs.FilterMessageSnippet("SECRET").Len(), 0)
	for _, event := range f.failedEvents() {
		equal(t, "the failed event has the full cause", strings.Contains(event.Cause, "SECRET"), true)
	}
}

func TestAnInterruptedPassReportsItsRetries(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "retryCount=1000", "retryDelay=100ms")
	f.seed(5)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.answer = func(_ context.Context, c process.Call) error {
		if c.Attempt == 3 {
			time.AfterFunc(50*time.Millisecond, cancel)
		}
		if c.Attempt == 1 || number(c) == 5 {
			return errBroken
		}
		return nil
	}
	report, _ := f.client().Recover(ctx, worker.RecoverOptions{})
	equal(t, "report", report.Summary(), "4 resumed, 1 stored")
}

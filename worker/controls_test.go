package worker_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
	"github.com/bprecovery/bprecovery/workflows"
)

func TestPauseHoldsARunningPass(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "numberOfThreads=1", "batchSize=2")
	f.seed(10)
	release := make(chan struct{})
	f.answer = func(context.Context, process.Call) error { <-release; return nil }
	f.work()
	f.eventually("a call is open", func() bool { return len(f.allCalls()) == 1 })
	c := f.client()
	f.must(c.Pause(t.Context()))
	f.must(c.Set(t.Context(), "batchSize=8"))
	f.eventually("the pass has heard", func() bool { p := f.status().Progress; return p != nil && p.Paused })
	close(release)
	f.eventually("the open batch has ended", func() bool { p := f.status().Progress; return p != nil && p.Resumed == 2 && p.OpenBatches == 0 })
	equal(t, "calls while paused", len(f.allCalls()), 2)
	_, err := c.Recover(t.Context(), worker.RecoverOptions{})
	equal(t, "Recover while paused", err, worker.ErrPaused)

	f.must(c.Resume(t.Context()))
	report := f.idleAfter(1)
	equal(t, "report", report.Summary(), "10 resumed")
	equal(t, "batches", len(f.scheduled(report, process.RecoverBatchActivity)), 2)
}

func TestRecoverFollowsASwitchThatIsSetWhileItRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "retryCount=1000", "retryDelay=300ms")
	f.seed(3)
	f.answer = func(_ context.Context, c process.Call) error {
		if number(c) == 1 && c.Attempt > 1 {
			return nil
		}
		if number(c) == 2 && c.Attempt == 3 {
			return errors.Join(errBroken, f.client().Store(t.Context(), "order"))
		}
		return errBroken
	}
	equal(t, "report", f.recover().Summary(), "1 resumed, 2 stored")
}

func TestControlsOutliveWorkersAndTheWorkflow(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "asyncRetryCount=1", "asyncRetryDelay=10ms")
	c := f.client()
	f.must(c.Set(t.Context(), "process.Order.retryCount=2", "retryDelay=10ms"))
	if err := c.Set(t.Context(), "batchSize=3", "sql.table=other"); err == nil {
		t.Fatal("sql.table was set at run time")
	}
	want := process.Overrides{"process.order.retryCount": "2", "retryDelay": "10ms"}
	equal(t, "overrides with no worker", f.status().Controls.Overrides, want)
	_, err := c.Trigger(t.Context())
	equal(t, "Trigger finds no worker", errors.Is(err, worker.ErrNoWorker), true)

	f.must(f.temporal.TerminateWorkflow(t.Context(), f.status().WorkflowID, "", "by mistake"))
	f.seed(1)
	f.answer = func(context.Context, process.Call) error { return errBroken }
	f.work()
	equal(t, "report", f.idleAfter(1).Summary(), "1 failed")
	equal(t, "calls", len(f.allCalls()), 3)
	equal(t, "origin", f.status().Setup.Policies["order"].Retry.Origin, "mediation of process.order")

	f.must(c.Unset(t.Context(), "process.order.retryCount", "RETRYDELAY"))
	f.seed(1)
	id, err := c.Trigger(t.Context())
	f.must(err)
	report, err := c.Wait(t.Context(), id, nil)
	equal(t, "the triggered pass", []any{report.Summary(), err}, []any{"1 failed", nil})
	equal(t, "calls after unset", len(f.callsOf(2)), 2)
}

func TestTriggersMerge(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sweepInterval=0")
	f.seed(1)
	release := make(chan struct{})
	f.answer = func(context.Context, process.Call) error { <-release; return nil }
	f.work()
	f.eventually("a call is open", func() bool { return len(f.allCalls()) == 1 })
	for range 5 {
		f.must(f.temporal.SignalWorkflow(t.Context(), f.status().WorkflowID, "", workflows.StartupSignal, nil))
	}
	close(release)
	f.idleAfter(2)
	status := f.status()
	equal(t, "passes and the trigger that waits", []any{status.Passes, status.Wanted}, []any{2, ""})
}

func TestSweepsStayBoundedAndStartNoIdlePass(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sweepInterval=1s", "sql.staleAfter=1s")
	f.work()
	f.idleAfter(1)
	c, id := f.client(), f.status().WorkflowID
	firstRun := func() bool {
		return f.history(id, "")[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId() == ""
	}
	for firstRun() {
		f.must(c.Set(t.Context(), "batchSize=7"))
		f.must(c.Store(t.Context(), "refund"))
	}
	swept := time.Now()
	f.eventually("a sweep has found nothing", func() bool { return f.status().LastSweep.After(swept) })
	status := f.status()
	equal(t, "passes and controls in the new run", []any{status.Passes, status.Controls.Stored, status.Setup.Pool.BatchSize}, []any{1, []string{"refund"}, 7})
	f.seed(3)
	equal(t, "the sweep's pass", f.idleAfter(2).Summary(), "3 resumed")
}

func TestRaisingMaxRateReleasesAPass(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "maxRate=0.01", "maxAutorecoveryCount=30", "process.manual.level=manual")
	f.seed(40)
	f.exec("UPDATE orders SET kind = 'manual' WHERE id <= 10")
	f.work()
	f.eventually("the first batch with calls is done", func() bool { return f.count("status = 'done'") == 10 })
	f.must(f.client().Set(t.Context(), "maxRate=1000"))
	equal(t, "report", f.idleAfter(1).Summary(), "20 resumed, 10 manual")
}

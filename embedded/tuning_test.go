package embedded_test

import (
	"context"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/bprecovery/bprecovery/embedded"
)

func nothing(context.Context) error { return nil }

// steps runs activities, or with a pause timers, one after another.
func steps(ctx workflow.Context, count int, pause time.Duration) error {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	for range count {
		var err error
		if pause > 0 {
			err = workflow.Sleep(ctx, pause)
		} else {
			err = workflow.ExecuteActivity(ctx, nothing).Get(ctx, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func doubler(ctx workflow.Context) error {
	if err := workflow.SetUpdateHandler(ctx, "double", func(_ workflow.Context, n int) (int, error) { return 2 * n, nil }); err != nil {
		return err
	}
	return workflow.Await(ctx, func() bool { return false })
}

func startWorker(t testing.TB, c client.Client, options worker.Options) {
	t.Helper()
	w := worker.New(c, "queue", options)
	w.RegisterWorkflow(steps)
	w.RegisterWorkflow(doubler)
	w.RegisterActivity(nothing)
	check(t, w.Start())
	t.Cleanup(w.Stop)
}

func runSteps(t testing.TB, c client.Client, count int, pause time.Duration) {
	t.Helper()
	run, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: "queue", EnableEagerStart: true}, steps, count, pause)
	check(t, err)
	check(t, run.Get(t.Context(), nil))
}

func TestActivitiesTimersAndUpdatesWork(t *testing.T) {
	c := dial(t, start(t, embedded.Options{DataDir: t.TempDir()}).Address)
	startWorker(t, c, worker.Options{})
	runSteps(t, c, 3, 0)
	runSteps(t, c, 3, time.Millisecond)

	run, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: "queue"}, doubler)
	check(t, err)
	update, err := c.UpdateWorkflow(t.Context(), client.UpdateWorkflowOptions{
		WorkflowID: run.GetID(), UpdateName: "double", Args: []any{21}, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	check(t, err)
	var got int
	check(t, update.Get(t.Context(), &got))
	if got != 42 {
		t.Errorf("the update gave %d", got)
	}
}

// BenchmarkLifetime times a start in a new folder, the way from that start to
// the end of a first workflow, and a stop while a worker is polling.
func BenchmarkLifetime(b *testing.B) {
	var ready, first, stop time.Duration
	for b.Loop() {
		began := time.Now()
		server := start(b, embedded.Options{DataDir: b.TempDir()})
		ready += time.Since(began)
		c := dial(b, server.Address)
		startWorker(b, c, worker.Options{})
		runSteps(b, c, 1, 0)
		first += time.Since(began)
		began = time.Now()
		check(b, server.Stop())
		stop += time.Since(began)
	}
	for unit, total := range map[string]time.Duration{"ms-to-ready": ready, "ms-to-first-workflow": first, "ms-to-stop": stop} {
		b.ReportMetric(float64(total.Milliseconds())/float64(b.N), unit)
	}
}

func BenchmarkStep(b *testing.B) {
	for _, c := range []struct {
		name  string
		pause time.Duration
		eager bool
	}{{"eager activity", 0, true}, {"activity", 0, false}, {"timer of 50 ms", 50 * time.Millisecond, false}} {
		b.Run(c.name, func(b *testing.B) {
			temporal := dial(b, start(b, embedded.Options{DataDir: b.TempDir()}).Address)
			startWorker(b, temporal, worker.Options{DisableEagerActivities: !c.eager})
			runSteps(b, temporal, 1, 0)
			b.ResetTimer()
			runSteps(b, temporal, b.N, c.pause)
			b.StopTimer()
		})
	}
}

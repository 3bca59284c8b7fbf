package bench

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

// floor is the shape of a pass, for timing its parts with none of bprecovery.
type floor struct {
	processes, threads, batchSize int
	delay                         time.Duration
}

// inThreads times work on the processes 1 to n.
func (f floor) inThreads(t *testing.T, n int, work func(id int64) error) figures {
	var taken atomic.Int64
	var threads errgroup.Group
	began := time.Now()
	for range f.threads {
		threads.Go(func() error {
			for id := taken.Add(1); id <= int64(n); id = taken.Add(1) {
				if err := work(id); err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(t, threads.Wait())
	return timed(time.Since(began).Seconds(), n)
}

// sleepAlone is the physical limit: a sleep takes longer than it is asked to.
func (f floor) sleepAlone(t *testing.T) figures {
	return f.inThreads(t, sized(f.processes), func(int64) error {
		time.Sleep(f.delay)
		return nil
	})
}

// updatesAlone commits each process's UPDATE by itself.
func (f floor) updatesAlone(t *testing.T) figures {
	table := newOrders(t, testbed.Postgres(t), backlog{processes: sized(f.processes)}).fill()
	result := f.inThreads(t, table.processes, func(id int64) error {
		_, err := table.DB.Exec(finishOrder+"$1", id)
		return err
	})
	table.wantDone(1)
	return result
}

// temporalAlone runs an eager activity for each batch, which only sleeps for its
// processes, in one workflow on a worker that is already running.
func (f floor) temporalAlone(t *testing.T) figures {
	c, queue, n := testbed.Temporal(t).Client, rand.Text(), sized(f.processes)
	var called atomic.Int64
	w := sdkworker.New(c, queue, sdkworker.Options{MaxEagerActivityReservationsPerWorkflowTask: new(f.threads)})
	batch := func(context.Context) error {
		for range f.batchSize {
			time.Sleep(f.delay)
			called.Add(1)
		}
		return nil
	}
	w.RegisterActivityWithOptions(batch, activity.RegisterOptions{Name: "Batch"})
	w.RegisterWorkflow(bareBatches)
	check(t, w.Start())
	defer w.Stop()

	began := time.Now()
	run, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: queue, EnableEagerStart: true}, bareBatches, n/f.batchSize, f.threads)
	check(t, err)
	check(t, run.Get(t.Context(), nil))
	result := timed(time.Since(began).Seconds(), n)
	want(t, "calls", int(called.Load()), n)
	return result
}

func bareBatches(ctx workflow.Context, batches, threads int) (err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	open := workflow.NewSelector(ctx)
	for started, ended := 0, 0; ended < batches && err == nil; ended++ {
		for ; started < batches && started-ended < threads; started++ {
			open.AddFuture(workflow.ExecuteActivity(ctx, "Batch"), func(f workflow.Future) { err = f.Get(ctx, nil) })
		}
		open.Select(ctx)
	}
	return err
}

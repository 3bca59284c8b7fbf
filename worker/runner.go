package worker

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/activities"
	"github.com/bprecovery/bprecovery/internal/wait"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/workflows"
)

// runner is a Temporal worker on one of recovery's task queues, with the duties that go beside it.
type runner struct {
	activities *activities.Activities
	worker     sdkworker.Worker
	// alive ends with the error that has stopped the worker, if one does.
	alive context.Context

	duties    sync.WaitGroup
	onDuty    context.Context
	endDuties context.CancelFunc
}

func startRunner(c client.Client, options Options, identity, queue string) (*runner, error) {
	r := &runner{activities: options.activities(identity)}
	var die context.CancelCauseFunc
	r.alive, die = context.WithCancelCause(context.Background())
	r.worker = sdkworker.New(c, queue, sdkworker.Options{
		// The pass limits its batches itself, so the worker always has room for all of them.
		MaxConcurrentActivityExecutionSize:          2 * process.MaxThreads,
		MaxEagerActivityReservationsPerWorkflowTask: new(process.MaxThreads),
		// These decide how soon a pass moves again after its worker has died.
		StickyScheduleToStartTimeout: 2 * time.Second,
		MaxHeartbeatThrottleInterval: 2 * time.Second,
		// A machine that is recovering from a crash is busy, and that is no deadlock.
		DeadlockDetectionTimeout: workflows.TaskTimeout,
		// Activities end by themselves once they are told to stop: each call has its own time-out.
		WorkerStopTimeout: process.MaxTimeout + time.Minute,
		OnFatalError:      die,
	})
	workflows.Register(r.worker)
	r.activities.Register(r.worker)
	if err := r.worker.Start(); err != nil {
		return nil, err
	}
	r.onDuty, r.endDuties = context.WithCancel(context.Background())
	if source, ok := options.Source.(process.Tidier); ok {
		r.repeat(time.Minute, func(ctx context.Context) {
			if err := source.Tidy(ctx); err != nil && ctx.Err() == nil {
				options.Logger.Debug("old records could not be deleted", zap.Error(err))
			}
		})
	}
	return r, nil
}

// whileAlive returns a context that also ends, with the cause, if the worker dies.
func (r *runner) whileAlive(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	release := context.AfterFunc(r.alive, func() { cancel(context.Cause(r.alive)) })
	return ctx, func() { release(); cancel(nil) }
}

// repeat does a duty now and then at an interval, or more rarely if it is slow,
// so that it never takes more than a twentieth of the source's time.
func (r *runner) repeat(interval time.Duration, duty func(context.Context)) {
	r.duties.Go(func() {
		for pause := time.Duration(0); wait.For(r.onDuty, pause); {
			began := time.Now()
			ctx, cancel := context.WithTimeout(r.onDuty, 10*time.Minute)
			duty(ctx)
			cancel()
			pause = max(interval, min(20*time.Since(began), 15*interval))
		}
	})
}

// stopPatience is how long the SDK gets to hand in results and end its polls,
// which with a server that is down would take a minute.
const stopPatience = 3 * time.Second

// stop returns once the started calls are settled.
func (r *runner) stop() {
	r.activities.Stop()
	stopping, stopped := context.WithCancel(context.Background())
	go func() {
		defer stopped()
		r.worker.Stop()
	}()
	for busy := time.Now(); time.Since(busy) < stopPatience && wait.For(stopping, 100*time.Millisecond); {
		if !r.activities.Idle() {
			busy = time.Now()
		}
	}
	r.endDuties()
	r.duties.Wait()
}

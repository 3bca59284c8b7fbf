package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/bprecovery/bprecovery/process"
)

// catchUp is how far batches may fall behind maxRate's schedule and still make
// up for it. Temporal's timers can fire a second late.
const catchUp = 1500 * time.Millisecond

// slowBatch is the time from which batches go through the task queue, where all
// workers share them. Once they are known to be quicker, they are handed straight
// to the worker that runs the pass, which saves more than sharing would.
const slowBatch = 200 * time.Millisecond

// batch is what one thread takes from the pool.
type batch struct {
	members []member
	mode    process.Mode
	// retries makes it a RetryBatch, which is not started before due.
	retries process.Retries
	// firstDue is when its first member was due.
	due, firstDue time.Time
	// test is the gate that waits for this batch's result.
	test      *gate
	interrupt workflow.CancelFunc
	// summary is what the Web UI shows of it, once it has started.
	summary string
}

// dispatch gives each free thread a batch.
func (p *pass) dispatch(ctx workflow.Context) {
	now := workflow.Now(ctx)
	for len(p.open) < p.setup.Pool.NumberOfThreads {
		if p.paced.After(now) && p.setup.Pool.MaxRate > 0 {
			if p.pool.size > 0 {
				p.wakeAt(ctx, p.paced)
			}
			return
		}
		b, wake := p.pool.take(p.setup.Pool.BatchSize, p.listing, now)
		if b == nil {
			p.wakeAt(ctx, wake)
			return
		}
		p.start(ctx, b)
		p.pace(now, len(b.members))
	}
}

// pace moves maxRate's schedule on by some calls.
func (p *pass) pace(now time.Time, calls int) {
	if p.setup.Pool.MaxRate == 0 || calls == 0 {
		return
	}
	if calls > 0 && now.Sub(p.paced) > catchUp {
		p.paced = now
	}
	p.paced = p.paced.Add(time.Duration(float64(calls) / p.setup.Pool.MaxRate * float64(time.Second)))
}

func (p *pass) wakeAt(ctx workflow.Context, t time.Time) {
	now := workflow.Now(ctx)
	if t.IsZero() || p.alarm.After(now) && !p.alarm.After(t) {
		return
	}
	p.alarm = t
	timer := workflow.NewTimerWithOptions(ctx, t.Sub(now), workflow.TimerOptions{Summary: "until a retry, a probe or maxRate lets a batch start"})
	p.events.AddFuture(timer, func(workflow.Future) {
		if p.alarm.Equal(t) {
			p.alarm = time.Time{}
		}
	})
}

func (p *pass) start(ctx workflow.Context, b *batch) {
	argument := process.Batch{Scope: p.scope(p.pool.closedTypes(b)), Mode: b.mode}
	for _, m := range b.members {
		argument.Processes = append(argument.Processes, m.Ref)
	}
	b.summary = b.describe()
	name, options := process.RecoverBatchActivity, infrastructure(b.summary)
	if b.retries.Left > 0 {
		name = process.RetryBatchActivity
		options.RetryPolicy = &temporal.RetryPolicy{
			MaximumAttempts:    int32(min(b.retries.Left, process.MaxRetryCount+1)),
			InitialInterval:    max(b.retries.Interval, time.Millisecond),
			BackoffCoefficient: b.retries.Backoff,
			MaximumInterval:    process.MaxRetryDelay,
		}
		ctx, b.interrupt = workflow.WithCancel(ctx)
	}
	options.DisableEagerExecution = !p.quick && !p.input.OneWorker
	p.open = append(p.open, b)
	started := workflow.Now(ctx)
	p.events.AddFuture(execute(ctx, options, name, argument), func(f workflow.Future) {
		p.quick = workflow.Now(ctx).Sub(started) < slowBatch
		p.finish(ctx, b, f)
	})
}

func (p *pass) finish(ctx workflow.Context, b *batch, f workflow.Future) {
	p.open = slices.DeleteFunc(p.open, func(other *batch) bool { return other == b })
	var results []process.Result
	switch err := f.Get(ctx, &results); {
	case err == nil:
		closings := p.pool.closings
		p.pool.settle(b, results, p.setup.Pool.BatchSize, workflow.Now(ctx))
		p.pace(workflow.Now(ctx), callsMade(results)-len(results))
		if p.pool.closings > closings {
			p.interruptRetries()
		}
	case b.retries.Left > 0 && AsSettingError(err) == nil:
		// It was interrupted, or lost workers used up its attempts. The source's counts say what is left.
		p.pool.retryAgain(b)
	default:
		p.fail(err)
	}
}

// callsMade corrects the one call for each member that a batch was paced for.
func callsMade(results []process.Result) (calls int) {
	uncalled := []process.Outcome{process.Manual, process.Terminated, process.Blocked, process.Skipped}
	for _, result := range results {
		if result.Pending != process.PendingUntried && !slices.Contains(uncalled, result.Outcome) {
			calls += max(1, result.Attempts)
		}
	}
	return calls
}

// interruptRetries takes the RetryBatches back from Temporal, whose back-off
// knows nothing of a pause, a switch or a new policy.
func (p *pass) interruptRetries() {
	for _, b := range p.open {
		if b.interrupt != nil {
			b.interrupt()
		}
	}
}

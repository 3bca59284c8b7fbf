package worker

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/bprecovery/bprecovery/internal/wait"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/workflows"
)

// abandonedPass is when Temporal ends the pass of a Recover that was killed.
// No worker polls its task queue again, so until then it does nothing.
const abandonedPass = 7 * 24 * time.Hour

// RecoverOptions shape Recover.
type RecoverOptions struct {
	// Drain repeats while runnable work remains, waits out other recoverers'
	// claims, and counts each process once. By default there is one pass.
	Drain bool
	// Progress, if set, is called now and then.
	Progress func(workflows.Progress)
}

// Recover runs a pass in this program, on a task queue of its own, and leaves
// nothing running. It is safe beside workers, and follows what operators set,
// also while it runs. If ctx ends, started calls are settled, and it returns the
// report so far with ctx's error.
func (c *Client) Recover(ctx context.Context, options RecoverOptions) (process.Report, error) {
	recovery, identity, err := c.open(ctx, process.ReadWrite)
	if err != nil {
		return process.Report{}, err
	}
	status, err := recovery.status(ctx)
	if err != nil {
		return process.Report{}, err
	}
	if status.Controls.Paused {
		return process.Report{}, ErrPaused
	}
	o := &once{Client: c, recovery: recovery, options: options, queue: recovery.id + "-recover-" + strings.ToLower(rand.Text()[:10])}
	o.input = workflows.PassInput{Run: o.queue, OneWorker: true, Controls: status.Controls, StoredTypes: status.StoredTypes}
	for name, outage := range o.input.StoredTypes {
		outage.NextProbe, outage.Probes = time.Time{}, 0 // whoever runs a pass by hand wants to know now
		o.input.StoredTypes[name] = outage
	}
	if o.runner, err = startRunner(c.client, c.options, identity, o.queue); err != nil {
		return process.Report{}, err
	}
	defer o.runner.stop()
	ctx, release := o.runner.whileAlive(ctx)
	defer release()
	for {
		report, err := o.pass(ctx)
		if again := o.add(report); err != nil || !options.Drain || !again {
			return o.total, err
		}
		if o.input.After == "" && !wait.For(ctx, time.Second) {
			return o.total, ctx.Err()
		}
	}
}

// once is one call of Recover.
type once struct {
	*Client
	recovery recovery
	runner   *runner
	options  RecoverOptions
	queue    string
	// input is the next pass's.
	input  workflows.PassInput
	passes int

	// A drain goes through the source in rounds, each pass beginning where the
	// last one stopped. left holds what this round has left behind: the next, if
	// one is needed, lists those again.
	total process.Report
	left  process.Counts
	again bool
}

func (o *once) pass(ctx context.Context) (process.Report, error) {
	o.passes++
	id := fmt.Sprintf("%s-%d", o.queue, o.passes)
	_, err := o.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: id, TaskQueue: o.queue, EnableEagerStart: true, StaticSummary: "A pass run by hand",
		WorkflowTaskTimeout: workflows.TaskTimeout, WorkflowRunTimeout: abandonedPass,
	}, workflows.RecoveryPass, o.input)
	if err != nil {
		return process.Report{}, err
	}
	defer watch(ctx, func(ctx context.Context) { o.follow(ctx, id) })()
	report, err := o.recovery.report(ctx, id)
	if ctx.Err() == nil || err == nil {
		return report, err
	}
	o.runner.activities.Stop()
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if o.client.CancelWorkflow(ending, id, "") == nil {
		ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		report, _ = o.recovery.report(ending, id) // with no report, the interruption is still the error to give
	}
	report.More = true
	return report, context.Cause(ctx)
}

// follow shows the pass's progress, and tells it what operators have changed.
func (o *once) follow(ctx context.Context, id string) {
	if o.options.Progress != nil {
		if progress := o.recovery.progress(ctx, id); progress != nil {
			progress.Merge(o.total.Counts)
			o.options.Progress(*progress)
		}
	}
	status, err := o.recovery.status(ctx)
	if err != nil || reflect.DeepEqual(status.Controls, o.input.Controls) {
		return
	}
	if o.client.SignalWorkflow(ctx, id, "", workflows.ControlSignal, o.input.Controls.Toward(status.Controls)) == nil {
		o.again = o.again || len(o.input.Controls.Stored) > 0
		o.input.Controls = status.Controls
	}
}

// add takes in a pass's report, and says whether a drain needs another pass.
func (o *once) add(report process.Report) bool {
	if report.WorkflowID == "" {
		o.total.More = true
		return false
	}
	if o.input.After == "" {
		for _, outcome := range leftBehind {
			o.total.Add(outcome, -o.left.Of(outcome))
		}
		o.left = process.Counts{}
	}
	o.left.Merge(report.Counts)
	before := o.total
	o.total = report
	o.total.Next, o.total.ProbeAfter = "", ""
	o.total.Merge(before.Counts)
	if o.passes > 1 {
		o.total.StartedAt = before.StartedAt
	}
	o.total.Faults = map[string]int{}
	maps.Copy(o.total.Faults, before.Faults)
	for code, n := range report.Faults {
		o.total.Faults[code] += n
	}

	for name := range o.input.StoredTypes {
		_, still := report.StoredTypes[name]
		o.again = o.again || !still && o.input.After != "" // its service is back, and earlier passes left it stored
	}
	o.again = o.again || report.Held > 0
	o.input.After, o.input.StoredTypes = report.Next, report.StoredTypes
	if report.More {
		return report.Listed > 0
	}
	again := o.again
	o.again = false
	return again
}

var leftBehind = []process.Outcome{process.Stored, process.Blocked, process.Skipped}

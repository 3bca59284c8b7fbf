package workflows

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/bprecovery/bprecovery/process"
)

// recoveryEvents is the history length at which Recovery continues as new. It
// is short because operators' commands read that history.
const recoveryEvents = 400

type recovery struct {
	Status
	// unread says that the settings may have changed since they were read.
	unread  bool
	signals []workflow.ReceiveChannel
	// changes holds the controls that the running pass has not been sent.
	changes []Control
	// news counts the signals and updates, so that a wait can end on any of them.
	news int
}

// Recovery runs one pass at a time: when it is asked to, at each sweep, and to
// probe a stored type. It holds what operators have set. It never ends.
func Recovery(ctx workflow.Context, status Status) error {
	r := &recovery{Status: status, unread: status.Setup.Source == ""}
	if err := r.listen(ctx); err != nil {
		return err
	}
	for ctx.Err() == nil && (workflow.GetInfo(ctx).GetCurrentHistoryLength() < recoveryEvents || r.hasUnread(ctx)) {
		now := workflow.Now(ctx)
		switch sweep, probe := r.nextSweep(), r.nextProbe(); {
		case r.Wanted != "" && !r.Controls.Paused:
			r.runPass(ctx, nil)
		case r.unread:
			r.read(ctx)
		case !sweep.IsZero() && !sweep.After(now):
			r.sweep(ctx, nil)
		case !probe.IsZero() && !probe.After(now):
			r.sweep(ctx, r.dueTypes(now))
		default:
			r.wait(ctx, earliest(sweep, probe))
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return workflow.NewContinueAsNewError(ctx, Recovery, r.Status)
}

func (r *recovery) listen(ctx workflow.Context) error {
	for _, name := range []string{StartupSignal, TriggerSignal, ControlSignal} {
		channel := workflow.GetSignalChannel(ctx, name)
		r.signals = append(r.signals, channel)
		workflow.Go(ctx, func(ctx workflow.Context) {
			for {
				if name == ControlSignal {
					var change Control
					channel.Receive(ctx, &change)
					r.control(change)
				} else {
					channel.Receive(ctx, nil)
					r.want(name)
				}
			}
		})
	}
	if err := workflow.SetQueryHandler(ctx, StatusQuery, func() (Status, error) { return r.Status, nil }); err != nil {
		return err
	}
	return workflow.SetUpdateHandler(ctx, TriggerUpdate, func(ctx workflow.Context) (string, error) {
		r.want(TriggerUpdate)
		return passID(ctx, r.Passes+1), nil
	})
}

func (r *recovery) want(trigger string) {
	r.Wanted = trigger
	r.unread = r.unread || trigger == StartupSignal
	r.news++
}

func (r *recovery) control(change Control) {
	r.Controls = r.Controls.With(change)
	r.EndOutages(change)
	if len(change.Forward) > 0 {
		r.Wanted = "forward"
	}
	if r.RunningPass != "" {
		r.changes = append(r.changes, change)
	}
	r.unread = r.unread || change.changesSettings()
	r.news++
}

// hasUnread reports whether continuing as new would lose something.
func (r *recovery) hasUnread(ctx workflow.Context) bool {
	return r.unread || !workflow.AllHandlersFinished(ctx) ||
		slices.ContainsFunc(r.signals, func(c workflow.ReceiveChannel) bool { return c.Len() > 0 })
}

func (r *recovery) read(ctx workflow.Context) {
	r.unread = false
	overrides := r.Controls.Overrides
	setup, err := readSettings(ctx, overrides)
	if err != nil {
		r.fail(ctx, err)
		return
	}
	r.Setup, r.SetupFor = setup, overrides
	if r.LastSweep.IsZero() {
		r.LastSweep = workflow.Now(ctx)
	}
}

func (r *recovery) fail(ctx workflow.Context, err error) {
	if setting := AsSettingError(err); setting != nil {
		err = setting
	}
	r.LastError = err.Error()
	workflow.GetLogger(ctx).Error("the pass could not be made", "error", r.LastError)
}

func (r *recovery) nextSweep() time.Time {
	if r.Controls.Paused || r.Setup.Pool.SweepInterval == 0 {
		return time.Time{}
	}
	return r.LastSweep.Add(r.Setup.Pool.SweepInterval)
}

func (r *recovery) nextProbe() (next time.Time) {
	for _, name := range workflow.DeterministicKeys(r.StoredTypes) {
		if !r.Controls.Paused && !slices.Contains(r.Controls.Stored, name) && !r.StoredTypes[name].Idle {
			next = earliest(next, r.StoredTypes[name].NextProbe)
		}
	}
	return next
}

func (r *recovery) dueTypes(now time.Time) []string {
	return slices.DeleteFunc(workflow.DeterministicKeys(r.StoredTypes), func(name string) bool {
		return r.StoredTypes[name].NextProbe.After(now)
	})
}

// wait ends at the given time, or with any news.
func (r *recovery) wait(ctx workflow.Context, until time.Time) {
	r.show(ctx)
	news := r.news
	heard := func() bool { return r.news != news }
	// The only error is cancellation, which the caller's loop sees.
	if until.IsZero() {
		_ = workflow.Await(ctx, heard)
		return
	}
	_, _ = workflow.AwaitWithOptions(ctx, workflow.AwaitOptions{
		Timeout: until.Sub(workflow.Now(ctx)), TimerOptions: workflow.TimerOptions{Summary: "until the next sweep or probe"},
	}, heard)
}

// sweep starts a pass if there is anything to do, for all types or only some.
func (r *recovery) sweep(ctx workflow.Context, only []string) {
	r.read(ctx)
	due := r.dueTypes(workflow.Now(ctx))
	request := process.ListRequest{Only: only, Source: r.Setup.Source, Overrides: r.Controls.Overrides}
	request.Stored = slices.Concat(r.Controls.Stored, slices.DeleteFunc(workflow.DeterministicKeys(r.StoredTypes), func(name string) bool {
		return slices.Contains(due, name)
	}))
	request.After = r.after(only)
	var listing process.Listing
	err := execute(ctx, infrastructure("is there anything to do?"), process.ListOrphansActivity, request).Get(ctx, &listing)
	switch {
	case r.Wanted != "" || r.Controls.Paused: // a trigger was promised the next pass, which is to list everything
	case err != nil:
		r.fail(ctx, err)
		r.looked(ctx, only, due)
	case listing.More:
		r.runPass(ctx, only)
	case request.After != "":
		r.ProbeAfter = ""
	default:
		r.LastError = ""
		r.looked(ctx, only, due)
	}
}

// after is where a pass begins: one that only probes goes on from the last.
func (r *recovery) after(only []string) process.Cursor {
	if only == nil {
		return ""
	}
	return r.ProbeAfter
}

// idleOutage is how long a type stays stored with no process to probe with.
const idleOutage = time.Hour

// looked notes that orphans were looked for. A type whose probe was due and was
// not made has nothing to probe with: the next sweep that finds something will.
func (r *recovery) looked(ctx workflow.Context, only, due []string) {
	now := workflow.Now(ctx)
	if only == nil {
		r.LastSweep = now
	}
	for _, name := range due {
		if outage, ok := r.StoredTypes[name]; ok && now.Sub(outage.NextProbe) < idleOutage {
			outage.Idle = true
			r.StoredTypes[name] = outage
		} else {
			delete(r.StoredTypes, name)
		}
	}
}

func (r *recovery) runPass(ctx workflow.Context, only []string) {
	trigger := "probe"
	if only == nil {
		trigger, r.Wanted = r.Wanted, ""
	}
	if trigger == "" {
		trigger = "sweep"
	}
	r.Passes++
	r.RunningPass, r.changes = passID(ctx, r.Passes), nil
	due := r.dueTypes(workflow.Now(ctx))
	input := PassInput{Controls: r.Controls, Only: only, After: r.after(only), StoredTypes: r.StoredTypes}
	pass := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:          r.RunningPass,
		WorkflowTaskTimeout: TaskTimeout,
		StaticSummary:       fmt.Sprintf("Pass %d, on %s", r.Passes, trigger),
		ParentClosePolicy:   enums.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
		WaitForCancellation: true,
	}), RecoveryPass, input)
	r.refresh(ctx)
	sent := r.relay(ctx, pass)

	var report process.Report
	if err := pass.Get(ctx, &report); err != nil {
		r.fail(ctx, err)
	} else {
		r.LastReport, r.LastError, r.StoredTypes = &report, "", cloneOutages(report.StoredTypes)
		if only != nil {
			r.ProbeAfter = report.ProbeAfter
		}
		if input.After != "" && r.Wanted == "" && len(report.StoredTypes) < len(input.StoredTypes) {
			r.Wanted = "forward" // for those before the probe
		}
		due = slices.DeleteFunc(due, func(name string) bool { return r.StoredTypes[name].NextProbe.After(report.StartedAt) })
	}
	for _, change := range sent {
		r.EndOutages(change) // the pass may have ended before it heard
	}
	if r.RunningPass = ""; input.After != "" {
		due = nil // they may lie before it
	}
	r.looked(ctx, only, due)
}

// relay hands operators' changes to the pass until it ends, and returns them.
func (r *recovery) relay(ctx workflow.Context, pass workflow.ChildWorkflowFuture) []Control {
	if pass.GetChildWorkflowExecution().Get(ctx, nil) != nil {
		return r.changes
	}
	for sent := 0; workflow.Await(ctx, func() bool { return pass.IsReady() || sent < len(r.changes) }) == nil && !pass.IsReady(); sent++ {
		// It fails only if the pass has just ended.
		_ = pass.SignalChildWorkflow(ctx, ControlSignal, r.changes[sent]).Get(ctx, nil)
		r.refresh(ctx)
	}
	return r.changes
}

// refresh keeps the status true while a pass runs. The pass reads the settings for itself.
func (r *recovery) refresh(ctx workflow.Context) {
	r.show(ctx)
	if r.unread {
		r.read(ctx)
		r.show(ctx)
	}
}

func (r *recovery) show(ctx workflow.Context) {
	publish(ctx, r.Status)
	workflow.SetCurrentDetails(ctx, r.describe())
}

// passID stays the same over continue-as-new, and differs if Recovery is started afresh.
func passID(ctx workflow.Context, n int) string {
	info := workflow.GetInfo(ctx)
	return fmt.Sprintf("%s-pass-%d-%s", info.WorkflowExecution.ID, n, info.FirstRunID[max(0, len(info.FirstRunID)-8):])
}

func cloneOutages(outages map[string]process.Outage) map[string]process.Outage {
	clone := map[string]process.Outage{}
	for _, name := range workflow.DeterministicKeys(outages) {
		clone[name] = outages[name]
	}
	return clone
}

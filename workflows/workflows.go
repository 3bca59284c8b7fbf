// Package workflows holds bprecovery's deterministic code: the long-lived
// Recovery workflow, the RecoveryPass that it starts, and that pass's pool.
package workflows

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/bprecovery/bprecovery/process"
)

// The names by which clients reach the workflows.
const (
	// StartupSignal and TriggerSignal ask Recovery for a pass. They take no argument.
	StartupSignal = "startup"
	TriggerSignal = "trigger"
	// TriggerUpdate asks for a pass too, and returns the workflow id that it will have.
	TriggerUpdate = "trigger"
	// ControlSignal carries a Control, to Recovery or to a pass.
	ControlSignal = "control"
	// StatusQuery returns a Status from Recovery and a Progress from a pass.
	// StatusMemo holds the same, for when no worker is there to answer.
	StatusQuery = "status"
	StatusMemo  = "status"
)

// Register adds the workflows to a worker or a replayer.
func Register(w worker.WorkflowRegistry) {
	w.RegisterWorkflow(Recovery)
	w.RegisterWorkflow(RecoveryPass)
	w.RegisterWorkflow(RecoveryAmendment)
}

// TaskTimeout bounds a workflow task, and so how long a worker's death in the middle of one holds up a pass.
const TaskTimeout = 10 * time.Second

// infrastructure returns the options of every activity. Their retries cover
// lost workers only, and never run out.
func infrastructure(summary string) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		Summary:             summary,
		StartToCloseTimeout: 365 * 24 * time.Hour, // an outage has no limit: the heartbeat shows life
		HeartbeatTimeout:    process.Lease - 2*time.Second,
		WaitForCancellation: true,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 2 * time.Second},
	}
}

func execute[Argument any](ctx workflow.Context, options workflow.ActivityOptions, name string, argument Argument) workflow.Future {
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), name, argument)
}

func readSettings(ctx workflow.Context, overrides process.Overrides) (setup process.Setup, err error) {
	err = execute(ctx, infrastructure("the worker's settings"), process.ReadSettingsActivity, overrides).Get(ctx, &setup)
	return setup, err
}

// RecoveryAmendment resubmits or deletes failed events in a source that only a
// running worker can write, and returns the ids that it did it to.
func RecoveryAmendment(ctx workflow.Context, amendment process.Amendment) (ids []string, err error) {
	err = execute(ctx, infrastructure(""), process.AmendActivity, amendment).Get(ctx, &ids)
	return ids, err
}

// AsSettingError returns the wrong setting that made an activity or a pass fail, or nil.
func AsSettingError(err error) *process.SettingError {
	var setting process.SettingError
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok || failure.Type() != process.SettingErrorType || failure.Details(&setting) != nil {
		return nil
	}
	return &setting
}

// publish puts a workflow's status where it can be read with no worker running.
func publish[T Status | Progress](ctx workflow.Context, status T) {
	if err := workflow.UpsertMemo(ctx, map[string]any{StatusMemo: status}); err != nil {
		workflow.GetLogger(ctx).Warn("the status could not be published", "error", err)
	}
}

// earliest returns the earlier of two times, of which a zero one means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

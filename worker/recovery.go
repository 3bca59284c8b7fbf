package worker

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/bprecovery/bprecovery/internal/wait"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/workflows"
)

// recovery reaches one Recovery workflow and its passes, with or without a worker running.
type recovery struct {
	client client.Client
	// id is the workflow's, and the name of its task queue.
	id        string
	converter converter.DataConverter
}

func isNotFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}

// signal starts the workflow if it is not running. What operators had set in one
// that was terminated is carried over.
func (r recovery) signal(ctx context.Context, name string, change *workflows.Control) error {
	var argument any
	if change != nil {
		argument = change
	}
	if err := r.client.SignalWorkflow(ctx, r.id, "", name, argument); !isNotFound(err) {
		return err
	}
	before, err := r.status(ctx)
	if err != nil {
		return err
	}
	_, err = r.client.SignalWithStartWorkflow(ctx, r.id, name, argument, client.StartWorkflowOptions{
		TaskQueue: r.id, WorkflowTaskTimeout: workflows.TaskTimeout, StaticSummary: "Finds what a crash left unfinished, and recovers it",
	}, workflows.Recovery, workflows.Status{Controls: before.Controls})
	return err
}

// status needs no worker. The controls are the run's first ones with its signals
// applied, handled or not. The rest is as the workflow last published it.
func (r recovery) status(ctx context.Context) (status workflows.Status, err error) {
	if r.client == nil || r.id == "" {
		return status, nil
	}
	described, err := r.client.DescribeWorkflowExecution(ctx, r.id, "")
	if isNotFound(err) {
		return status, nil
	}
	if err != nil {
		return status, err
	}
	info := described.GetWorkflowExecutionInfo()
	var controls workflows.Controls
	var unpublished []workflows.Control
	for events := r.client.GetWorkflowHistory(ctx, r.id, info.GetExecution().GetRunId(), false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return status, err
		}
		if started := event.GetWorkflowExecutionStartedEventAttributes(); started != nil {
			if err := r.converter.FromPayloads(started.GetInput(), &status); err != nil {
				return status, err
			}
			controls = status.Controls
		}
		var change workflows.Control
		// The workflow, too, drops a signal that it cannot read.
		if signal := event.GetWorkflowExecutionSignaledEventAttributes(); signal.GetSignalName() == workflows.ControlSignal && r.converter.FromPayloads(signal.GetInput(), &change) == nil {
			controls, unpublished = controls.With(change), append(unpublished, change)
		}
		if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_PROPERTIES_MODIFIED {
			unpublished = nil
		}
	}
	if published, ok := r.readMemo[workflows.Status](info.GetMemo()); ok {
		status = published
	}
	status.Controls = controls
	for _, change := range unpublished {
		status.EndOutages(change)
	}
	if info.GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
		status.RunningPass = ""
	}
	return status, nil
}

// progress returns what a pass last published, or nil.
func (r recovery) progress(ctx context.Context, passID string) *workflows.Progress {
	described, err := r.client.DescribeWorkflowExecution(ctx, passID, "")
	if progress, ok := r.readMemo[workflows.Progress](described.GetWorkflowExecutionInfo().GetMemo()); ok && err == nil {
		return &progress
	}
	return nil
}

func (r recovery) readMemo[T workflows.Status | workflows.Progress](memo *common.Memo) (value T, ok bool) {
	payload := memo.GetFields()[workflows.StatusMemo]
	return value, payload != nil && r.converter.FromPayload(payload, &value) == nil
}

// pollerLife is a little over the longest time between two polls of a worker.
const pollerLife = 75 * time.Second

// workers counts those that have polled lately. One that was killed counts for another minute.
func (r recovery) workers(ctx context.Context) (int, error) {
	described, err := r.client.DescribeTaskQueue(ctx, r.id, enums.TASK_QUEUE_TYPE_ACTIVITY)
	workers := 0
	for _, poller := range described.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < pollerLife {
			workers++
		}
	}
	return workers, err
}

// report waits for a pass, which may not have started yet, and through outages of Temporal.
func (r recovery) report(ctx context.Context, passID string) (report process.Report, err error) {
	for {
		err := r.client.GetWorkflow(ctx, passID, "").Get(ctx, &report)
		if setting := workflows.AsSettingError(err); setting != nil {
			return report, setting
		}
		_, ended := errors.AsType[*temporal.WorkflowExecutionError](err)
		if err == nil || ended || isLasting(err) || errors.Is(err, converter.ErrUnableToDecode) {
			return report, err
		}
		if !wait.For(ctx, 100*time.Millisecond) {
			return report, ctx.Err()
		}
	}
}

// watch calls see each second, until the returned function is called. Under a
// low rate limit more would starve the pass, whose polls Temporal serves last.
func watch(ctx context.Context, see func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for wait.For(ctx, time.Second) {
			see(ctx)
		}
	}()
	return func() { cancel(); <-stopped }
}

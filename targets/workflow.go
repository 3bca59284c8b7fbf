package targets

import (
	"context"
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/bprecovery/bprecovery/process"
)

// Workflow is a target that starts a Temporal workflow with a Message as its
// argument. The document stays out, because an argument enters history.
type Workflow struct {
	client       client.Client
	workflowType string
	taskQueue    string
}

// NewWorkflow makes a target that starts workflows in the client's namespace.
// Its error is a *process.SettingError.
func NewWorkflow(c client.Client, workflowType, taskQueue string) (*Workflow, error) {
	switch {
	case c == nil:
		return nil, &process.SettingError{Key: "workflow", Problem: "needs a Temporal client: pass one to NewWorkflow"}
	case workflowType == "":
		return nil, &process.SettingError{Key: "workflow", Problem: "is not set: set it to the workflow type to start"}
	case taskQueue == "":
		return nil, &process.SettingError{Key: "workflowTaskQueue", Problem: "is not set: set it to the task queue that the workflow's own workers poll"}
	}
	return &Workflow{client: c, workflowType: workflowType, taskQueue: taskQueue}, nil
}

// Call succeeds once the workflow has been started, by this call or an earlier
// one with the same idempotency key. It does not wait for the result.
func (w *Workflow) Call(ctx context.Context, call process.Call) error {
	message, err := newMessage(call)
	if err != nil {
		return err
	}
	if call.IdempotencyKey == "" {
		return &process.Fault{Code: "no key", Err: errors.New("the call has no idempotency key to make a workflow id from")}
	}
	// The client retries by itself, so a failed start never proves that nothing
	// was started. Where that matters, an outage is found by asking first.
	if call.AtMostOnce {
		if _, err := w.client.CheckHealth(ctx, nil); isOutage(err) {
			return &process.Fault{Kind: process.FaultUnreachable, Code: codeNoConnection, Err: err}
		}
	}
	_, err = w.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID:                                       w.workflowType + "-" + call.IdempotencyKey,
		TaskQueue:                                w.taskQueue,
		WorkflowIDReusePolicy:                    enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
	}, w.workflowType, message)
	switch {
	case err == nil || is[*serviceerror.WorkflowExecutionAlreadyStarted](err):
		return nil
	case isOutage(err):
		return &process.Fault{Kind: process.FaultTurnedAway, Code: "Temporal unavailable", Err: err}
	}
	return &process.Fault{Code: "not started", Err: err}
}

func isOutage(err error) bool {
	return is[*serviceerror.Unavailable](err) || is[*serviceerror.ResourceExhausted](err) ||
		is[*serviceerror.NamespaceNotActive](err) || is[*serviceerror.NamespaceUnavailable](err) ||
		is[*serviceerror.DeadlineExceeded](err) || errors.Is(err, context.DeadlineExceeded)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

package temporalsource

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"sync/atomic"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/bprecovery/bprecovery/internal/wait"
	"github.com/bprecovery/bprecovery/process"
)

const (
	// leaseID is a workflow id, and a task queue that nobody polls. No value of the setting name gives it.
	leaseID   = "bprecovery.lease"
	leaseType = "RecoveryLease"
	// watchFor is how long one call waits for the end of another's run of the lease.
	watchFor = 3 * time.Second
	// jitter, after that end, gives all that wait the same chance.
	jitter = 100 * time.Millisecond
)

// lease is the right to reset or restart workflows in a namespace. One program
// has it at a time, and all its threads share it, so it costs nothing per reset.
//
// It is a workflow that no worker runs. Its holder started the open run, and
// the run's time-out frees it if the holder dies. A program that waits for it
// requests the run's cancellation, which the holder reads as a request to hand over.
type lease struct {
	// taking lets one thread ask the server for all.
	taking *semaphore.Weighted
	latest atomic.Pointer[tenure]
}

func newLease() *lease { return &lease{taking: semaphore.NewWeighted(1)} }

// hold waits until this program has the lease. It is not handed over before the tenure's leave.
func (l *lease) hold(ctx context.Context, srv *server) (*tenure, error) {
	if err := l.taking.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.taking.Release(1)
	if t := l.latest.Load(); t != nil {
		if t.join() {
			return t, nil
		}
		select {
		case <-t.over:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	run, err := awaitLease(ctx, srv)
	if err != nil {
		return nil, err
	}
	t := beginTenure(srv, run)
	l.latest.Store(t)
	return t, nil
}

// leaseRun is a run of the lease that this program started.
type leaseRun struct {
	id string
	// asked is from before the request, so the run's time-out began no earlier.
	asked time.Time
}

func (r leaseRun) execution() *commonpb.WorkflowExecution {
	return &commonpb.WorkflowExecution{WorkflowId: leaseID, RunId: r.id}
}

func awaitLease(ctx context.Context, srv *server) (leaseRun, error) {
	for told := ""; ; {
		// A run whose answer was lost is taken for another's, and lapses.
		run, err := startLease(ctx, srv, enumspb.WORKFLOW_ID_CONFLICT_POLICY_FAIL)
		held, ok := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
		if !ok {
			return run, accessError(err)
		}
		if held.RunId != told {
			_, err := ask(ctx, srv.service.RequestCancelWorkflowExecution, &workflowservice.RequestCancelWorkflowExecutionRequest{
				Namespace: srv.namespace, WorkflowExecution: leaseRun{id: held.RunId}.execution(),
				Identity: identity, Reason: "another recoverer is waiting",
			}, uncompressed)
			if err != nil && !is[*serviceerror.NotFound](err) {
				return leaseRun{}, accessError(err)
			}
			told = held.RunId
		}
		watchLease(ctx, srv, leaseRun{id: held.RunId})
		if !wait.For(ctx, mathrand.N(jitter)) {
			return leaseRun{}, fmt.Errorf("another recoverer holds the lease %s: %w", leaseID, ctx.Err())
		}
	}
}

// watchLease returns when the run may have ended. Trying for the lease again and
// again would use up a rate limit that its holder needs.
func watchLease(ctx context.Context, srv *server, run leaseRun) {
	ctx, cancel := context.WithTimeout(ctx, watchFor)
	defer cancel()
	_, err := ask(ctx, srv.service.GetWorkflowExecutionHistory, &workflowservice.GetWorkflowExecutionHistoryRequest{
		Namespace: srv.namespace, Execution: run.execution(), SkipArchival: true,
		WaitNewEvent: true, HistoryEventFilterType: enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT,
	}, uncompressed)
	if err != nil {
		wait.For(ctx, watchFor) // the next try tells what is wrong
	}
}

func startLease(ctx context.Context, srv *server, ifOpen enumspb.WorkflowIdConflictPolicy) (leaseRun, error) {
	return patiently(ctx, func(ctx context.Context) (leaseRun, error) {
		asked := time.Now()
		ctx, cancel := context.WithTimeout(ctx, trustFor)
		defer cancel()
		answer, err := srv.service.StartWorkflowExecution(ctx, &workflowservice.StartWorkflowExecutionRequest{
			Namespace:                srv.namespace,
			WorkflowId:               leaseID,
			WorkflowType:             &commonpb.WorkflowType{Name: leaseType},
			TaskQueue:                &taskqueuepb.TaskQueue{Name: leaseID},
			WorkflowRunTimeout:       durationpb.New(process.Lease),
			WorkflowIdReusePolicy:    enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
			WorkflowIdConflictPolicy: ifOpen,
			Identity:                 identity,
			RequestId:                rand.Text(),
		}, uncompressed)
		return leaseRun{id: answer.GetRunId(), asked: asked}, err
	})
}

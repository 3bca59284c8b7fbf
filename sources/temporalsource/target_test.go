package temporalsource

import (
	"context"
	"errors"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bprecovery/bprecovery/process"
)

const resetCall = "ResetWorkflowExecution"

// Each step uses a new source, since the count must need no memory.
func TestRecoveriesAreCountedInHistory(t *testing.T) {
	retried := client.StartWorkflowOptions{RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 2, InitialInterval: time.Millisecond}}
	for name, c := range map[string]struct {
		action process.Action
		start  client.StartWorkflowOptions
	}{
		"resets":                        {action: process.ActionResume},
		"restarts":                      {action: process.ActionRestart},
		"restarts under a retry policy": {process.ActionRestart, retried},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newApp(t, client.Options{})
			a.serve(threeSteps, nil)
			id := a.start("1", c.start)
			wantCount := func(want int) {
				t.Helper()
				a.wantEnd(id, enumspb.WORKFLOW_EXECUTION_STATUS_FAILED)
				if got := only(t, a.source(Options{})).Current().Recoveries; got != want {
					t.Fatalf("the count is %d, want %d", got, want)
				}
			}
			failedEvents := process.Scan{Failed: true, Settings: process.Settings{MaxRecoveries: 2}}
			for n := range 2 {
				wantCount(n)
				s := a.source(Options{})
				wantIDs(t, scanAll(t, s, failedEvents))
				bringBack(t, s, id, c.action)
			}
			wantCount(2)
			events := scanAll(t, a.source(Options{}), failedEvents)
			wantIDs(t, events, id)
			if r := events[0].Current(); r.Phase != process.PhaseFailed || !strings.Contains(r.Cause, "maxRecoveries") || !strings.Contains(r.Cause, "is down") {
				t.Errorf("the failed event is %+v", r)
			}

			check(t, a.source(Options{}).Resubmit(t.Context(), id, process.Resubmission{Restart: c.action == process.ActionRestart}, process.Settings{}))
			wantCount(1)
			a.breakAt("Ship")
			bringBack(t, a.source(Options{}), id, c.action)
			wantCount(0)
		})
	}
}

func TestRaisingMaxRecoveriesFreesAParkedWorkflow(t *testing.T) {
	t.Parallel()
	a := newApp(t, client.Options{})
	a.serve(threeSteps, nil)
	id, s := a.fail("1"), a.source(Options{})
	bringBack(t, s, id, process.ActionResume)
	a.end(id)
	one := process.Settings{MaxRecoveries: 1}
	check(t, s.Update(t.Context(), process.Update{IDs: []string{id}, Settings: one, Decide: func(e process.Entry) *process.Change {
		return &process.Change{Record: process.Record{Phase: process.PhaseFailed, Progress: e.Progress}}
	}}))
	wantIDs(t, scanAll(t, s, process.Scan{Settings: one}))
	wantIDs(t, scanAll(t, s, process.Scan{Settings: process.Settings{MaxRecoveries: 2}}), id)
}

func TestTheReasonNamesUsAndThePass(t *testing.T) {
	t.Parallel()
	a := newApp(t, client.Options{})
	a.serve(threeSteps, nil)
	id := a.fail("1")
	bringBack(t, a.source(Options{}), id, process.ActionResume)
	var got string
	for events := a.client.GetWorkflowHistory(t.Context(), id, "", false, 0); events.HasNext(); {
		event, err := events.Next()
		check(t, err)
		got += event.GetWorkflowTaskFailedEventAttributes().GetFailure().GetMessage()
	}
	if want := "bprecovery: recovery 1 after 1 completed steps, by pass p1"; got != want {
		t.Errorf("the reason is %q, want %q", got, want)
	}
}

func TestRestartKeepsEncryptedInput(t *testing.T) {
	t.Parallel()
	a := newApp(t, withCodec)
	a.serve(threeSteps, nil)
	id := a.start("1", client.StartWorkflowOptions{Memo: map[string]any{"note": "gift"}, WorkflowRunTimeout: time.Hour}, "order 1042")
	a.end(id)
	a.mend()
	check(t, a.source(Options{}).Resubmit(t.Context(), id, process.Resubmission{As: "OrderV2"}, process.Settings{}))

	event, err := a.client.GetWorkflowHistory(t.Context(), id, "", false, 0).Next()
	check(t, err)
	began := event.GetWorkflowExecutionStartedEventAttributes()
	var input string
	check(t, zlib.FromPayloads(began.GetInput(), &input))
	if input != "order 1042" || began.GetWorkflowType().GetName() != "OrderV2" || began.GetMemo().GetFields()["note"] == nil || began.GetWorkflowRunTimeout().AsDuration() != time.Hour {
		t.Errorf("the new run began with %q and %v", input, began)
	}
}

func TestResubmitOverridesACautionButNotAPendingChild(t *testing.T) {
	t.Parallel()
	a := newApp(t, client.Options{})
	a.serve(func(a *app, ctx workflow.Context) error {
		if strings.HasSuffix(workflow.GetInfo(ctx).WorkflowExecution.ID, "parent") {
			return pendingChild(a, ctx)
		}
		return saga(a, ctx)
	}, waitForEver)
	compensated, parent := a.fail("saga"), a.fail("parent")
	a.mend()
	s := a.source(Options{})
	if err := s.Resubmit(t.Context(), parent, process.Resubmission{}, process.Settings{}); err == nil || !strings.Contains(err.Error(), "--restart") {
		t.Errorf("resuming past a pending child gave %v", err)
	}
	check(t, s.Resubmit(t.Context(), parent, process.Resubmission{Restart: true}, process.Settings{}))
	check(t, s.Resubmit(t.Context(), compensated, process.Resubmission{}, process.Settings{}))
	a.wantEnd(parent, enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	a.wantEnd(compensated, enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED)
}

func TestARunIsResetOnce(t *testing.T) {
	t.Parallel()
	a := newApp(t, client.Options{})
	a.serve(threeSteps, nil)
	id := a.fail("1")
	var calls tap
	s, other := a.source(Options{}, calls.intercept), a.source(Options{}, calls.intercept)
	setPhase(t, s, id, process.PhaseCalling)
	setPhase(t, other, id, process.PhaseCalling)
	call := process.Call{ID: id, Action: process.ActionResume}
	var all sync.WaitGroup
	for range 5 {
		all.Go(func() { _ = s.Call(t.Context(), call) })
	}
	all.Wait()
	a.end(id)
	wantMoved(t, s.Call(t.Context(), call))
	wantMoved(t, other.Call(t.Context(), call))
	if resets := calls.take()[resetCall]; resets != 1 {
		t.Errorf("%d resets were sent", resets)
	}
}

// failing answers the first n calls of a method with the code, in place of the server or after it.
func failing(name string, n int32, code codes.Code, delivered bool) grpc.UnaryClientInterceptor {
	var seen atomic.Int32
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if path.Base(method) != name || seen.Add(1) > n {
			return invoke(ctx, method, request, reply, conn, options...)
		}
		if delivered {
			if err := invoke(ctx, method, request, reply, conn, options...); err != nil {
				return err
			}
		}
		return status.Error(code, "injected")
	}
}

func TestTroubleOnTheWayFailsNothingAndRepeatsNothing(t *testing.T) {
	var all sync.WaitGroup
	for name, trouble := range map[string][]grpc.UnaryClientInterceptor{
		"rate limit": {
			failing("ListWorkflowExecutions", 3, codes.ResourceExhausted, false),
			failing("DescribeWorkflowExecution", 3, codes.ResourceExhausted, false),
			failing("GetWorkflowExecutionHistory", 3, codes.ResourceExhausted, false),
			failing(resetCall, 3, codes.ResourceExhausted, false),
		},
		"server away":         {failing("DescribeWorkflowExecution", 3, codes.Unavailable, false)},
		"answer lost":         {failing(resetCall, 1, codes.Unavailable, true)},
		"answer late":         {failing(resetCall, 1, codes.DeadlineExceeded, true)},
		"error after a reset": {failing(resetCall, 1, codes.Internal, true)},
	} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				a := newApp(t, client.Options{})
				a.serve(threeSteps, nil)
				id := a.fail("1")
				a.mend()
				var reached tap
				s := a.source(Options{}, append(trouble, reached.intercept)...)
				bringBack(t, s, only(t, s).ID, process.ActionResume)
				a.wantEnd(id, enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED)
				a.wantCompletions(eachOnce)
				if resets := reached.take()[resetCall]; resets != 1 {
					t.Errorf("%d resets reached the server", resets)
				}
			})
		})
	}
	all.Wait()
}

func TestALostRequestIsSentAgainOnlyAfterItsDeadline(t *testing.T) {
	t.Parallel()
	a := newApp(t, client.Options{})
	a.serve(threeSteps, nil)
	id := a.fail("1")
	a.mend()
	var sent, deadlines []time.Time
	watch := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if deadline, _ := ctx.Deadline(); path.Base(method) == resetCall {
			sent, deadlines = append(sent, time.Now()), append(deadlines, deadline)
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
	s := a.source(Options{}, watch, failing(resetCall, 1, codes.Unavailable, false))
	setPhase(t, s, id, process.PhaseCalling)
	call := process.Call{ID: id, Action: process.ActionResume}

	// The call's time is over while the request is still in doubt.
	ctx, cancel := context.WithTimeout(t.Context(), 2*doubtMargin)
	defer cancel()
	if fault, ok := errors.AsType[*process.Fault](s.Call(ctx, call)); !ok || fault.Kind != process.FaultUnreachable {
		t.Fatalf("got %v, want a fault that is not charged", fault)
	}
	check(t, s.Call(t.Context(), call))
	if len(sent) != 2 || sent[1].Before(deadlines[0].Add(doubtMargin)) {
		t.Errorf("resets were sent at %v, with the deadlines %v", sent, deadlines)
	}
	a.wantEnd(id, enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	a.wantCompletions(eachOnce)
}

func TestARefusedResetIsAFaultWithNoForeignTextInItsCode(t *testing.T) {
	t.Parallel()
	a := newApp(t, client.Options{})
	a.serve(threeSteps, nil)
	id, s := a.fail("1"), a.source(Options{}, failing(resetCall, 1, codes.InvalidArgument, false))
	setPhase(t, s, id, process.PhaseCalling)
	fault := process.AsFault(s.Call(t.Context(), process.Call{ID: id, Action: process.ActionResume}))
	if fault == nil || fault.Kind != process.FaultUnmodeled || fault.Code != "Temporal InvalidArgument" || !strings.Contains(fault.Error(), "injected") {
		t.Errorf("got %+v", fault)
	}
}

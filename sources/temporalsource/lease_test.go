package temporalsource

import (
	"context"
	"errors"
	"path"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

// newLoneApp has a server of its own, so that no other test wants its lease.
func newLoneApp(t *testing.T) *app {
	t.Helper()
	a := newApp(t, client.Options{HostPort: testbed.NewTemporal(t).Address})
	a.serve(threeSteps, nil)
	return a
}

// beforeReset lets do delay each reset, or answer in the server's place.
func beforeReset(do func(context.Context) error) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if path.Base(method) == resetCall {
			if err := do(ctx); err != nil {
				return err
			}
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
}

func noRenewal(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if start, ok := request.(*workflowservice.StartWorkflowExecutionRequest); ok && start.GetWorkflowIdConflictPolicy() == enumspb.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING {
		return status.Error(codes.Unavailable, "injected")
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

// A second recoverer comes while the first one's reset is on its way for longer than a lease lasts.
func TestASlowResetIsNotOvertaken(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for name, c := range map[string]struct {
		trouble []grpc.UnaryClientInterceptor
		// second is what the second recoverer's call returns.
		second error
	}{
		"its holder renews":                   {second: process.ErrMoved},
		"a holder that cannot renew gives up": {trouble: []grpc.UnaryClientInterceptor{noRenewal}},
	} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				a := newLoneApp(t)
				id := a.fail("1")
				a.mend()
				sending := make(chan struct{}, 1)
				slow := beforeReset(func(ctx context.Context) error {
					sending <- struct{}{}
					select {
					case <-ctx.Done():
						return status.FromContextError(ctx.Err()).Err()
					case <-time.After(process.Lease + 2*time.Second):
						return nil
					}
				})
				var reached tap
				first, second := a.source(Options{}, append(c.trouble, slow, reached.intercept)...), a.source(Options{}, reached.intercept)
				setPhase(t, first, id, process.PhaseCalling)
				setPhase(t, second, id, process.PhaseCalling)
				call, ended := process.Call{ID: id, Action: process.ActionResume}, make(chan error, 1)
				go func() { ended <- first.Call(t.Context(), call) }()
				<-sending
				if err := second.Call(t.Context(), call); !errors.Is(err, c.second) {
					t.Errorf("the second call gave %v, want %v", err, c.second)
				}
				check(t, <-ended)
				if resets := reached.take()[resetCall]; resets != 1 {
					t.Errorf("%d resets reached the server", resets)
				}
			})
		})
	}
	all.Wait()
}

func TestARequestInDoubtKeepsTheLease(t *testing.T) {
	t.Parallel()
	a := newLoneApp(t)
	id := a.fail("1")
	var deadline, sent time.Time
	first := a.source(Options{}, beforeReset(func(ctx context.Context) error {
		deadline, _ = ctx.Deadline()
		return status.Error(codes.Unavailable, "injected")
	}))
	second := a.source(Options{}, beforeReset(func(context.Context) error { sent = time.Now(); return nil }))
	setPhase(t, first, id, process.PhaseCalling)
	ctx, cancel := context.WithTimeout(t.Context(), doubtMargin)
	defer cancel()
	if err := first.Call(ctx, process.Call{ID: id, Action: process.ActionResume}); err == nil {
		t.Fatal("a lost request succeeded")
	}
	bringBack(t, second, id, process.ActionResume)
	if sent.Before(deadline.Add(doubtMargin)) {
		t.Errorf("the second reset was sent at %v, and the first had until %v", sent, deadline)
	}
}

func TestBusyRecoverersTakeTurns(t *testing.T) {
	t.Parallel()
	a := newLoneApp(t)
	ctx, stop := context.WithCancel(t.Context())
	var threads sync.WaitGroup
	defer threads.Wait()
	defer stop()
	inside, uses := make([]atomic.Int32, 3), make([]atomic.Int32, 3)
	for i := range inside {
		s := a.source(Options{})
		for range 4 {
			threads.Go(func() {
				for ctx.Err() == nil {
					held, err := s.lease.hold(ctx, s.server.Load())
					if err != nil {
						continue
					}
					inside[i].Add(1)
					if inside[(i+1)%3].Load()+inside[(i+2)%3].Load() > 0 {
						t.Error("two recoverers hold the lease")
					}
					time.Sleep(20 * time.Millisecond)
					inside[i].Add(-1)
					uses[i].Add(1)
					held.leave()
				}
			})
		}
	}
	eventually(t, "a turn for each", func() bool { return uses[0].Load() > 0 && uses[1].Load() > 0 && uses[2].Load() > 0 })
}

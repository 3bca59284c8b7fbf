package temporalsource

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	sdkactivity "go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

// app is a user's application, on a task queue of its own. It begins in an
// outage, in which Charge fails and Hang does not return.
type app struct {
	t      *testing.T
	client client.Client
	queue  string
	// address is empty for the shared server.
	address string
	// broken names the activity that fails, if any.
	broken atomic.Pointer[string]

	mu sync.Mutex
	// done counts the completions of each activity.
	done map[string]int
}

func dial(t *testing.T, options client.Options, interceptors ...grpc.UnaryClientInterceptor) client.Client {
	t.Helper()
	if options.Identity = "test"; options.HostPort == "" {
		options.HostPort = testbed.Temporal(t).Address
	}
	options.Logger = log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	options.ConnectionOptions.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(interceptors...)}
	c, err := client.Dial(options)
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

func newApp(t *testing.T, options client.Options) *app {
	t.Helper()
	a := &app{t: t, client: dial(t, options), address: options.HostPort, queue: "app-" + rand.Text()[:8], done: map[string]int{}}
	a.breakAt("Charge")
	return a
}

func (a *app) breakAt(name string) { a.broken.Store(&name) }
func (a *app) mend()               { a.breakAt("") }
func (a *app) isDown() bool        { return *a.broken.Load() != "" }

// serve runs a worker with the workflows Order and Child.
func (a *app) serve(order, child func(*app, workflow.Context) error) {
	w := worker.New(a.client, a.queue, worker.Options{DisableRegistrationAliasing: true})
	for name, run := range map[string]func(*app, workflow.Context) error{"Order": order, "Child": child} {
		w.RegisterWorkflowWithOptions(func(ctx workflow.Context) error { return run(a, ctx) }, workflow.RegisterOptions{Name: name})
	}
	for _, name := range []string{"Reserve", "Charge", "Ship", "Release", "Hang"} {
		w.RegisterActivityWithOptions(func(ctx context.Context) error { return a.work(ctx, name) }, sdkactivity.RegisterOptions{Name: name})
	}
	check(a.t, w.Start())
	a.t.Cleanup(w.Stop)
}

func (a *app) work(ctx context.Context, name string) error {
	if name == "Hang" && a.isDown() {
		<-ctx.Done()
		return sdkactivity.ErrResultPending
	}
	if name == *a.broken.Load() {
		return temporal.NewApplicationError("gateway 10.0.0.7 is down: HTTP 503", "GatewayDown")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.done[name]++
	return nil
}

func (a *app) completions() map[string]int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.done)
}

var once = &temporal.RetryPolicy{MaximumAttempts: 1}

func begin(ctx workflow.Context, name string) workflow.Future {
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute, RetryPolicy: once}), name)
}

// do runs the activities in turn, up to the first that fails.
func do(ctx workflow.Context, names ...string) error {
	for _, name := range names {
		if err := begin(ctx, name).Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

func local(ctx workflow.Context, name string) error {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: time.Minute, RetryPolicy: once})
	return workflow.ExecuteLocalActivity(ctx, name).Get(ctx, nil)
}

func threeSteps(_ *app, ctx workflow.Context) error { return do(ctx, "Reserve", "Charge", "Ship") }

func saga(_ *app, ctx workflow.Context) error {
	err := do(ctx, "Reserve", "Charge", "Ship")
	if err != nil {
		_ = do(ctx, "Release")
	}
	return err
}

func (a *app) start(name string, options client.StartWorkflowOptions, args ...any) string {
	a.t.Helper()
	options.ID, options.TaskQueue = a.queue+"-"+name, a.queue
	_, err := a.client.ExecuteWorkflow(a.t.Context(), options, "Order", args...)
	check(a.t, err)
	return options.ID
}

// fail starts a workflow and waits until visibility shows that it ended.
func (a *app) fail(name string) string {
	a.t.Helper()
	id := a.start(name, client.StartWorkflowOptions{})
	a.wantEnd(id, enumspb.WORKFLOW_EXECUTION_STATUS_FAILED)
	return id
}

// end waits until the workflow's current run has closed and visibility shows it.
func (a *app) end(id string) (runID string, status enumspb.WorkflowExecutionStatus) {
	a.t.Helper()
	srv := &server{service: a.client.WorkflowService(), namespace: client.DefaultNamespace}
	eventually(a.t, "the end of "+id, func() bool {
		info, err := srv.current(a.t.Context(), id)
		check(a.t, err)
		if runID, status = info.GetExecution().GetRunId(), info.GetStatus(); info.GetCloseTime() == nil {
			return false
		}
		count, err := srv.count(a.t.Context(), fmt.Sprintf("RunId = '%s' AND ExecutionStatus != 'Running'", runID))
		check(a.t, err)
		return count == 1
	})
	return runID, status
}

func (a *app) wantEnd(id string, want enumspb.WorkflowExecutionStatus) {
	a.t.Helper()
	if _, status := a.end(id); status != want {
		a.t.Fatalf("%s ended as %s, want %s", id, status, want)
	}
}

func (a *app) wantCompletions(want map[string]int) {
	a.t.Helper()
	if got := a.completions(); !maps.Equal(got, want) {
		a.t.Errorf("the activities completed %v times, want %v", got, want)
	}
}

// source opens a source of the app's workflows, with a client that has no codec.
func (a *app) source(options Options, interceptors ...grpc.UnaryClientInterceptor) *Source {
	a.t.Helper()
	options.Query = fmt.Sprintf("TaskQueue = '%s' %s", a.queue, options.Query)
	s := New(dial(a.t, client.Options{HostPort: a.address}, interceptors...), options)
	a.t.Cleanup(func() { check(a.t, s.Close()) })
	_, err := s.Open(a.t.Context(), process.ReadWrite)
	check(a.t, err)
	return s
}

func scanAll(t *testing.T, s *Source, scan process.Scan) []process.Entry {
	t.Helper()
	var entries []process.Entry
	for scan.Limit = 100; ; {
		page, err := s.Scan(t.Context(), scan)
		check(t, err)
		if entries, scan.After = append(entries, page.Entries...), page.Next; page.Next == "" {
			return entries
		}
	}
}

// only returns the one orphan.
func only(t *testing.T, s *Source) process.Entry {
	t.Helper()
	var orphans []process.Entry
	for _, e := range scanAll(t, s, process.Scan{}) {
		if e.Standing == process.Orphan {
			orphans = append(orphans, e)
		}
	}
	if len(orphans) != 1 {
		t.Fatalf("the orphans are %+v, want one", orphans)
	}
	return orphans[0]
}

func setPhase(t *testing.T, s *Source, id string, phase process.Phase) {
	t.Helper()
	check(t, s.Update(t.Context(), process.Update{IDs: []string{id}, Decide: func(e process.Entry) *process.Change {
		return &process.Change{Record: process.Record{Phase: phase, Progress: e.Progress, Run: "p1", Until: e.Now.Add(process.Lease)}}
	}}))
}

// bringBack does what a batch does.
func bringBack(t *testing.T, s *Source, id string, action process.Action) {
	t.Helper()
	setPhase(t, s, id, process.PhaseCalling)
	check(t, s.Call(t.Context(), process.Call{ID: id, Action: action}))
	setPhase(t, s, id, process.PhaseRecovered)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantMoved(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, process.ErrMoved) {
		t.Errorf("got %v, want ErrMoved", err)
	}
}

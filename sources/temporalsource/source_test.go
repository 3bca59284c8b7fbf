package temporalsource

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc"

	"github.com/bprecovery/bprecovery/process"
)

// tap counts the calls that a client makes.
type tap struct {
	mu    sync.Mutex
	calls map[string]int
	// query is the last listing's.
	query string
}

func (p *tap) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	p.mu.Lock()
	if p.calls == nil {
		p.calls = map[string]int{}
	}
	p.calls[path.Base(method)]++
	if list, ok := request.(*workflowservice.ListWorkflowExecutionsRequest); ok {
		p.query = list.GetQuery()
	}
	p.mu.Unlock()
	return invoke(ctx, method, request, reply, conn, options...)
}

// take returns the counts since it was last called.
func (p *tap) take() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls := p.calls
	p.calls = nil
	return calls
}

func wantIDs(t *testing.T, entries []process.Entry, want ...string) {
	t.Helper()
	var got []string
	for _, e := range entries {
		got = append(got, e.ID)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("listed %q, want %q", got, want)
	}
}

// sagaByName compensates in the workflows whose id says so.
func sagaByName(a *app, ctx workflow.Context) error {
	if strings.Contains(workflow.GetInfo(ctx).WorkflowExecution.ID, "saga") {
		return saga(a, ctx)
	}
	return threeSteps(a, ctx)
}

func TestOpenNamesTheWrongSetting(t *testing.T) {
	t.Parallel()
	c := dial(t, client.Options{})
	for _, bad := range []struct {
		options   Options
		key, says string
	}{
		{Options{Query: " "}, "temporal.query", "is not set"},
		{Options{Query: "Colour = 'red'"}, "temporal.query", "Colour"},
		{Options{Query: "ExecutionStatus = 'Broken'"}, "temporal.query", "Broken"},
		{Options{Query: "WorkflowType = 'a') OR (WorkflowType = 'b'"}, "temporal.query", "refused by the server"},
		{Options{Query: "WorkflowType = 'a' ORDER BY CloseTime"}, "temporal.query", "refused by the server"},
		{Options{Query: "WorkflowType = 'a'", Namespace: "nowhere"}, "temporal.namespace", "nowhere"},
	} {
		_, err := New(c, bad.options).Open(t.Context(), process.ReadOnly)
		if setting, ok := errors.AsType[*process.SettingError](err); !ok || setting.Key != bad.key || !strings.Contains(setting.Problem, bad.says) {
			t.Errorf("%+v: got %v, want %s and %q", bad.options, err, bad.key, bad.says)
		}
	}
}

func TestIdentity(t *testing.T) {
	t.Parallel()
	identity := func(clientNamespace string, options Options) string {
		text, err := New(dial(t, client.Options{Namespace: clientNamespace}), options).Open(t.Context(), process.ReadOnly)
		check(t, err)
		return text
	}
	const query = "WorkflowType = 'a'"
	base := identity("default", Options{Query: query})
	if same := identity("temporal-system", Options{Query: query + "\r\n", Namespace: "default", AllowRepeat: true}); same != base {
		t.Errorf("one source has two identities: %q and %q", base, same)
	}
	if identity("temporal-system", Options{Query: query}) == base || identity("default", Options{Query: "WorkflowType = 'b'"}) == base {
		t.Error("another namespace or query has the same identity")
	}
}

func TestEndedOnPurposeOnlyWhereTheQueryAsks(t *testing.T) {
	for query, want := range map[string]string{
		"WorkflowType = 'Terminated'":                       "",
		"ExecutionStatus != 'Terminated'":                   "",
		"ExecutionStatus NOT IN ('Terminated')":             "",
		"ExecutionStatus='Failed' AND Team = 'Canceled'":    "",
		`ExecutionStatus="Terminated"`:                      "Terminated",
		"`ExecutionStatus` in ('Canceled', 'Terminated')":   "Terminated Canceled",
		"ExecutionStatus IN('Failed','Canceled') AND a = 1": "Canceled",
	} {
		if got := strings.Join(statusesOf(query)[2:], " "); got != want {
			t.Errorf("%s asks for %q, want %q", query, got, want)
		}
	}
}

func TestAWideQueryTouchesOnlyFailedWorkflows(t *testing.T) {
	t.Parallel()
	a := newApp(t, client.Options{})
	a.serve(func(a *app, ctx workflow.Context) error {
		if strings.HasSuffix(workflow.GetInfo(ctx).WorkflowExecution.ID, "waits") {
			return waitForEver(a, ctx)
		}
		return threeSteps(a, ctx)
	}, nil)
	failed, again := a.fail("failed"), a.fail("again")
	a.mend()
	a.wantEnd(a.start("again", client.StartWorkflowOptions{}), enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED)
	running, terminated := a.start("waits", client.StartWorkflowOptions{}), a.start("terminated-waits", client.StartWorkflowOptions{})
	check(t, a.client.TerminateWorkflow(t.Context(), terminated, "", ""))
	a.end(terminated)

	s := a.source(Options{})
	wantIDs(t, scanAll(t, s, process.Scan{}), failed)
	for _, id := range []string{again, running, terminated, "no such workflow"} {
		wantMoved(t, s.Resubmit(t.Context(), id, process.Resubmission{Restart: true}, process.Settings{}))
		setPhase(t, s, id, process.PhaseCalling)
		wantMoved(t, s.Call(t.Context(), process.Call{ID: id, Action: process.ActionRestart}))
	}
	wantMoved(t, a.source(Options{Query: "AND WorkflowType = 'Other'"}).Resubmit(t.Context(), failed, process.Resubmission{}, process.Settings{}))
}

func TestChildrenAndOurOwnWorkflowsAreSkipped(t *testing.T) {
	t.Parallel()
	a := newApp(t, client.Options{})
	a.queue = "bprecovery-" + a.queue
	w := worker.New(a.client, a.queue, worker.Options{DisableRegistrationAliasing: true})
	w.RegisterWorkflowWithOptions(func(ctx workflow.Context) error { return workflow.ExecuteChildWorkflow(ctx, "Child").Get(ctx, nil) }, workflow.RegisterOptions{Name: "Recovery"})
	w.RegisterWorkflowWithOptions(func(workflow.Context) error { return errors.New("no") }, workflow.RegisterOptions{Name: "Child"})
	check(t, w.Start())
	defer w.Stop()
	_, err := a.client.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: a.queue, TaskQueue: a.queue}, "Recovery")
	check(t, err)

	s := a.source(Options{})
	var entries []process.Entry
	eventually(t, "both workflows", func() bool { entries = scanAll(t, s, process.Scan{}); return len(entries) == 2 })
	for i, says := range []string{"child workflow", "own workflows"} {
		if e := entries[i]; e.Standing != process.Unjudged || !strings.Contains(e.Reason, says) {
			t.Errorf("%s has standing %d, because %s", e.Type, e.Standing, e.Reason)
		}
	}
}

func TestScanOrderAndCursors(t *testing.T) {
	t.Parallel()
	a := newApp(t, client.Options{})
	a.serve(sagaByName, nil)
	manual, first, second := a.fail("saga"), a.fail("z"), a.fail("a")
	s := a.source(Options{})
	entries := scanAll(t, s, process.Scan{})
	wantIDs(t, entries, first, second, manual)

	// Another worker goes on from any entry, and leaves what failed since to the next pass.
	later := a.fail("later")
	wantIDs(t, scanAll(t, a.source(Options{}), process.Scan{After: entries[0].Cursor}), second, manual)
	wantIDs(t, scanAll(t, a.source(Options{AllowRepeat: true}), process.Scan{}), manual, first, second, later)

	// A peek hides nothing from the next scan, and a parked workflow is not listed again.
	peek, err := s.Scan(t.Context(), process.Scan{Limit: 1})
	check(t, err)
	wantIDs(t, peek.Entries, first)
	setPhase(t, s, manual, process.PhaseFailed)
	wantIDs(t, scanAll(t, s, process.Scan{}), first, second, later)
	wantIDs(t, scanAll(t, s, process.Scan{Failed: true}), manual)
}

func TestASweepCostsWhatTheNewFailuresCost(t *testing.T) {
	t.Parallel()
	a := newApp(t, client.Options{})
	a.serve(sagaByName, nil)
	manual, old := a.fail("saga"), a.fail("old")
	var calls tap
	s := a.source(Options{}, calls.intercept)
	scanAll(t, s, process.Scan{})
	setPhase(t, s, manual, process.PhaseFailed)
	fresh := a.fail("fresh")
	a.mend()
	bringBack(t, s, old, process.ActionResume)
	wantIDs(t, scanAll(t, s, process.Scan{}), fresh)

	// Time passes: every run so far is now behind the watermark.
	s.backlog.listed = s.backlog.listed.Add(overlap + time.Minute)
	calls.take()
	wantIDs(t, scanAll(t, s, process.Scan{}), fresh)
	if got, want := fmt.Sprint(calls.take()), "map[DescribeWorkflowExecution:1 ListWorkflowExecutions:1]"; got != want {
		t.Errorf("the sweep made the calls %s, want %s", got, want)
	}
	if count, err := s.server.Load().count(t.Context(), calls.query); count != 0 || err != nil {
		t.Errorf("the sweep's query %q matches %d old runs (%v)", calls.query, count, err)
	}

	// A run that visibility shows later than the overlap is found by the next whole listing.
	a.breakAt("Charge")
	late := a.fail("late")
	s.backlog.listed = s.backlog.listed.Add(overlap + time.Minute)
	wantIDs(t, scanAll(t, s, process.Scan{}), fresh)
	s.backlog.relisted = s.backlog.relisted.Add(-relistEvery)
	wantIDs(t, scanAll(t, s, process.Scan{}), fresh, late)
}

func TestListingAShortHistoryTakesOneCall(t *testing.T) {
	t.Parallel()
	a := newApp(t, client.Options{})
	a.serve(threeSteps, nil)
	first, again, done := a.fail("first"), a.fail("again"), a.fail("done")
	s := a.source(Options{})
	bringBack(t, s, again, process.ActionResume)
	a.end(again)
	a.mend()
	bringBack(t, s, done, process.ActionResume)

	var calls tap
	s = a.source(Options{}, calls.intercept)
	calls.take()
	wantIDs(t, scanAll(t, s, process.Scan{}), first, again)
	if got, want := fmt.Sprint(calls.take()), "map[GetWorkflowExecutionHistory:3 ListWorkflowExecutions:1]"; got != want {
		t.Errorf("the scan made the calls %s, want %s", got, want)
	}
}

func TestARunThatAnotherFailedRunFollowedIsNotListed(t *testing.T) {
	t.Parallel()
	a := newApp(t, client.Options{})
	a.serve(threeSteps, nil)
	id := a.fail("1")
	old, _ := a.end(id)
	bringBack(t, a.source(Options{}), id, process.ActionResume)
	a.end(id)
	wantIDs(t, scanAll(t, a.source(Options{Query: fmt.Sprintf("AND RunId = '%s'", old)}), process.Scan{}))
}

func TestALongHistoryIsReadInPages(t *testing.T) {
	t.Parallel()
	a := newApp(t, client.Options{})
	a.serve(func(_ *app, ctx workflow.Context) error {
		// Each activity takes at least two batches.
		return do(ctx, append(slices.Repeat([]string{"Reserve"}, batchesPerPage/2), "Charge")...)
	}, nil)
	a.fail("1")
	var calls tap
	if e := only(t, a.source(Options{}, calls.intercept)); e.Reason != chargeFailed+nothingAgain {
		t.Errorf("the reason is %q", e.Reason)
	}
	if pages := calls.take()["GetWorkflowExecutionHistory"]; pages < 2 {
		t.Errorf("the history was read in %d pages", pages)
	}
}

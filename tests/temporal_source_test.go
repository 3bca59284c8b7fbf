package tests

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

func failedWorkflows() int {
	if testbed.Long() {
		return 1000
	}
	return 100
}

func (s *temporalShop) wantPass(status int, want process.Counts, args ...string) {
	s.t.Helper()
	if got := s.recover(status, args...).Counts; got != want {
		s.t.Fatalf("recover %q reports %+v, want %+v", args, got, want)
	}
}

func (s *temporalShop) wantCompletions(wantDifferent, wantRepeats int) {
	s.t.Helper()
	if different, repeats := s.completions(); different != wantDifferent || repeats != wantRepeats {
		s.t.Errorf("%d activities completed, with %d repeats; want %d and %d", different, repeats, wantDifferent, wantRepeats)
	}
}

func TestTemporalOutageFromDryRunToDone(t *testing.T) {
	shop, n := newTemporalShop(newEmptyProject(t)), failedWorkflows()
	runs := shop.fail("Order", n)
	shop.mended.Store(true)

	plan := shop.want(0, "recover", "--dry-run").stdout
	wantText(t, plan, runs[0].GetID(), runs[n-1].GetID(), shopOutage, "resumes at activity Charge", "no completed work runs again")
	causes := decoded[struct{ Causes map[string]int }](shop.want(0, "recover", "--dry-run", "--json")).Causes
	wantEqual(t, "the count of the cause", causes["activity Charge failed: "+shopOutage], n)
	shop.wantPass(0, process.Counts{}, "--set", "temporal.cause=declined")

	shop.wantPass(0, process.Counts{Listed: n, Resumed: n})
	shop.await("Completed", n)
	shop.wantPass(0, process.Counts{})
	shop.wantCompletions(3*n, 0)
	wantEqual(t, "runs", shop.runs(), 2*n)
}

func TestTemporalSagaIsLeftToAPerson(t *testing.T) {
	shop := newTemporalShop(newEmptyProject(t))
	saga := shop.fail("Saga", 1)[0].GetID()
	shop.fail("Order", 1)
	shop.mended.Store(true)

	// The saga is the older, and would fill every pass of one.
	shop.wantPass(0, process.Counts{Listed: 1, Resumed: 1}, "--set", "maxAutorecoveryCount=1")
	shop.wantPass(3, process.Counts{Listed: 1, Manual: 1})
	events := shop.failedEvents()
	if len(events) != 1 || events[0].ID != saga {
		t.Fatalf("the failed events are %+v", events)
	}
	wantText(t, events[0].Cause, "would repeat activity Release", shopOutage)
	shop.await("Completed", 1)
	shop.wantCompletions(5, 0)

	wantText(t, shop.want(1, "failed", "delete", saga).stderr, "cannot be deleted")
	shop.want(0, "failed", "resubmit", "--restart", saga)
	shop.await("Completed", 2)
	shop.wantCompletions(7, 1)
	if events := shop.failedEvents(); len(events) != 0 {
		t.Errorf("the failed events are %+v", events)
	}
}

func TestTemporalWorkflowIsNotResetForEver(t *testing.T) {
	shop := newTemporalShop(newEmptyProject(t))
	id := shop.fail("Order", 1)[0].GetID()
	const maxRecoveries = 2
	limit := "--set=maxRecoveries=" + strconv.Itoa(maxRecoveries)
	for n := range maxRecoveries {
		shop.wantPass(0, process.Counts{Listed: 1, Resumed: 1}, limit, "--drain")
		shop.await("Failed", n+2)
	}
	shop.wantPass(3, process.Counts{Listed: 1, Failed: 1}, limit)
	if events := shop.failedEvents(limit); len(events) != 1 || events[0].Attempts != maxRecoveries {
		t.Fatalf("the failed events are %+v", events)
	}
	shop.mended.Store(true)
	shop.want(0, "failed", "resubmit", limit, id)
	shop.await("Completed", 1)
	shop.wantCompletions(3, 0)
}

func TestTemporalLevelRestart(t *testing.T) {
	shop := newTemporalShop(newEmptyProject(t))
	shop.fail("Saga", 1)
	shop.fail("Order", 1)
	shop.mended.Store(true)
	shop.wantPass(0, process.Counts{Listed: 2, Resumed: 1, Restarted: 1}, "--set", "process.saga.level=restart")
	shop.await("Completed", 2)
	shop.wantCompletions(7, 1)
}

func TestTemporalResubmitGoesOnAndFollowsTheLevel(t *testing.T) {
	shop := newTemporalShop(newEmptyProject(t))
	parent := shop.fail("Parent", 1)[0].GetID() // its id sorts first
	saga := shop.fail("Saga", 2)[0].GetID()
	shop.mended.Store(true)

	shop.want(0, "failed", "resubmit", "--set", "process.saga.level=restart", saga)
	shop.await("Completed", 1)
	shop.wantCompletions(6, 1)

	partly := shop.want(1, "failed", "resubmit", "--all")
	wantText(t, partly.stdout, "Resubmitted 1 failed event.")
	wantText(t, partly.stderr, parent, "was not resubmitted", "--restart")
	refused := decoded[map[string][]string](shop.want(1, "failed", "resubmit", "--json", parent))
	wantEqual(t, "the result when all are refused", fmt.Sprint(refused), "map[ids:[] unknown:[]]")
	shop.await("Completed", 2)
	shop.wantCompletions(8, 1)
}

func TestTemporalWorkerKeepsSweeping(t *testing.T) {
	shop := newTemporalShop(newEmptyProject(t))
	shop.fail("Order", 3)
	running := shop.startWorker("--set", "sweepInterval=1s", "--set", "maxRecoveries=1000")
	// The outage goes on, so each is resumed and fails again; and more fail meanwhile.
	shop.await("Failed", 6)
	for _, run := range shop.fail("Order", 3) {
		if err := run.Get(t.Context(), nil); err == nil {
			t.Fatal("a workflow completed in the outage")
		}
	}
	shop.mended.Store(true)
	shop.await("Completed", 6)
	shop.wantCompletions(18, 0)
	wantNoText(t, running.stop().stderr, shopOutage)
}

func TestTemporalRefusedQuery(t *testing.T) {
	shop := newTemporalShop(newEmptyProject(t))
	wantText(t, shop.want(2, "recover", "--set", "temporal.query=Colour='red'").stderr, "temporal.query", "Colour")
}

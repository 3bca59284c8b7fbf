package worker_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
	"github.com/bprecovery/bprecovery/workflows"
)

func TestDeploymentsOnOneTableCallNothingTwice(t *testing.T) {
	t.Parallel()
	testbed.Databases(t, func(t *testing.T, db *testbed.Database) {
		f := fixtureOn(t, db, "sql.recoveredState=")
		f.seed(600)
		f.answer = func(context.Context, process.Call) error { time.Sleep(time.Millisecond); return nil }
		first, second := f.client(), f.client("name=other-"+db.Name)
		reports := []func() process.Report{
			f.recoverMeanwhile(first, worker.RecoverOptions{Drain: true}), f.recoverMeanwhile(second, worker.RecoverOptions{Drain: true}),
		}
		f.work()
		resumed := reports[0]().Resumed + reports[1]().Resumed + f.idleAfter(1).Resumed
		equal(t, "resumed in all three reports", resumed, 600)
		f.checkEachCalledOnce()
	})
}

func TestAClaimIsRenewedThroughALongCall(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.seed(1)
	release := make(chan struct{})
	f.answer = func(context.Context, process.Call) error {
		if len(f.allCalls()) == 1 {
			<-release
		}
		return nil
	}
	holder := f.recoverMeanwhile(f.client(), worker.RecoverOptions{})
	f.eventually("the call is open", func() bool { return len(f.allCalls()) == 1 })
	time.Sleep(process.Lease + time.Second)
	other := f.recover()
	close(release)
	equal(t, "the other recoverer's report", []any{other.Summary(), other.Held}, []any{"1 skipped", 1})
	equal(t, "the holder's", holder().Summary(), "1 resumed")
}

// unrenewed cannot renew, and is frozen for a lease as it prepares its first call.
type unrenewed struct {
	process.Source
	frozen, thawed chan struct{}
}

func (unrenewed) Renew(context.Context, string, []string) error { return errors.New("down") }

func (s unrenewed) Prepare(ctx context.Context, call process.Call) (process.Call, error) {
	close(s.frozen)
	<-s.thawed
	return s.Source.Prepare(context.WithoutCancel(ctx), call)
}

func TestAHolderThatCouldNotRenewStartsNoCall(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.seed(1)
	options := f.options()
	source := unrenewed{options.Source, make(chan struct{}), make(chan struct{})}
	options.Source = source
	holder := f.recoverMeanwhile(worker.NewClient(f.temporal, options), worker.RecoverOptions{})
	<-source.frozen
	equal(t, "a drain, which waits out the claim", f.drain().Summary(), "1 resumed")
	close(source.thawed)
	equal(t, "the holder's report", holder().Summary(), "1 skipped")
	f.checkEachCalledOnce()
}

func TestNoWorkerRunsABatchFromAnotherSource(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.work("sweepInterval=0")
	f.idleAfter(1)
	f.seed(1)
	f.answer = func(context.Context, process.Call) error { return errBroken }
	f.recover()

	queue := f.status().WorkflowID
	run, err := f.temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: queue}, workflows.RecoveryAmendment,
		process.Amendment{Source: "another", IDs: []string{"1"}})
	f.must(err)
	if setting := workflows.AsSettingError(run.Get(t.Context(), nil)); setting == nil || setting.Key != "name" {
		t.Errorf("the error is %v", setting)
	}
	equal(t, "failed events", len(f.failedEvents()), 1)
	other := newFixture(t)
	f.must(other.client().Pause(t.Context()))
	equal(t, "two sources share a task queue", other.status().WorkflowID == queue, false)
}

func TestADeadNodesRowsAreOrphansAtOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sql.ownerColumn=owner")
	f.seed(3)
	f.exec("UPDATE orders SET owner = CASE id WHEN 3 THEN 'b' ELSE 'a' END, updated_at = %d", time.Now().Add(-time.Minute).UnixMilli())
	f.must(f.client().DeclareDead(t.Context(), "a"))
	f.exec("UPDATE orders SET updated_at = %d WHERE id = 2", time.Now().UnixMilli()) // it has started again
	equal(t, "report", f.recover().Summary(), "1 resumed")
	equal(t, "calls of the row from before the death", len(f.callsOf(1)), 1)
}

func TestANodeWaitsForItsEarlierInstance(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sql.ownerColumn=owner", "sql.staleAfter=24h")
	f.seed(2)
	earlier := time.Now().Add(-2 * time.Hour)
	f.exec("UPDATE orders SET owner = 'a', updated_at = CASE id WHEN 1 THEN %d ELSE %d END", earlier.Add(time.Minute).UnixMilli(), time.Now().UnixMilli())
	source := f.options().Source
	_, err := source.Open(t.Context(), process.ReadWrite)
	f.must(err)
	renewed := time.Now()
	_, err = source.(process.NodeSource).HoldNode(t.Context(), "a", "earlier", earlier, true)
	f.must(err)

	f.work("node=a", "sweepInterval=0")
	equal(t, "the second pass, which comes unasked", f.idleAfter(2).Summary(), "1 resumed")
	equal(t, "the call came after the earlier instance's lease", f.callsOf(1)[0].at.Sub(renewed) >= process.Lease-time.Millisecond, true)
	equal(t, "calls of this instance's own row", len(f.callsOf(2)), 0)
}

func TestANodesLeaseIsKeptWhileTemporalIsDown(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t, "sql.ownerColumn=owner"), testbed.NewTemporal(t)
	f.temporal = server.Client
	server.Kill()
	options := f.options("node=a")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- worker.New(f.temporal, options).Run(ctx) }()
	f.eventually("it holds the name", func() bool { return f.said("no earlier instance") == 1 })
	time.Sleep(process.Lease + time.Second)
	declared, err := options.Source.(process.NodeSource).HoldNode(t.Context(), "a", "later", time.Now(), true)
	equal(t, "a later instance declares it dead", []any{declared, err}, []any{false, nil})
	cancel()
	f.must(<-ended)
}

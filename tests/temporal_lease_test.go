package tests

import (
	"testing"

	enumspb "go.temporal.io/api/enums/v1"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

const leaseID = "bprecovery.lease"

// newLoneShop has a server of its own, so that no other test takes its lease.
func newLoneShop(t *testing.T) *temporalShop {
	t.Helper()
	return newTemporalShop(newEmptyProject(t).on(testbed.NewTemporal(t)))
}

// lease returns the id of the lease's latest run, or "" if there is none, and whether it is held.
func (s *temporalShop) lease() (runID string, held bool) {
	answer, _ := s.temporal.Client.DescribeWorkflowExecution(s.t.Context(), leaseID, "") // there may be none yet
	info := answer.GetWorkflowExecutionInfo()
	return info.GetExecution().GetRunId(), info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
}

func (s *temporalShop) wantEachResumedOnce(n int) {
	s.t.Helper()
	s.await("Completed", n)
	s.wantCompletions(3*n, 0)
	wantEqual(s.t, "runs", s.runs(), 2*n)
}

func TestTemporalRecoverersAtOnceResetEachRunOnce(t *testing.T) {
	shop, n := newLoneShop(t), failedWorkflows()
	shop.fail("Order", n)
	shop.mended.Store(true)
	shop.want(0, "recover", "--dry-run")
	if run, _ := shop.lease(); run != "" {
		t.Fatal("a dry run took the lease")
	}

	// Two workers share their passes, and each command has its own name or query.
	all := []*background{
		shop.start("worker", "--set", "sweepInterval=1s"),
		shop.start("worker", "--set", "sweepInterval=1s"),
		shop.start("recover", "--json", "--set", "name=other"),
		shop.start("recover", "--json", "--set", "temporal.query=WorkflowType='Order'"),
	}
	for _, command := range all[2:] {
		report := command.wait().want(0).report()
		wantEqual(t, "resumed and skipped", report.Resumed+report.Skipped, report.Listed)
	}
	shop.wantEachResumedOnce(n)

	// Workers with nothing to do leave the lease alone, and no query finds its runs.
	var last string
	eventually(t, "the lease is free", func() (free bool) {
		var held bool
		last, held = shop.lease()
		return !held
	})
	shop.want(0, "trigger", "--wait")
	shop.wantPass(0, process.Counts{}, "--set", "temporal.query=ExecutionStatus IN ('Terminated', 'TimedOut')")
	shop.want(1, "failed", "resubmit", "--set", "temporal.query=ExecutionStatus='Terminated'", leaseID)
	all[0].stop()
	all[1].stop()
	now, _ := shop.lease()
	wantEqual(t, "the lease's latest run", now, last)
}

func TestTemporalKilledHoldersLeaseLapses(t *testing.T) {
	const n = 40
	shop := newLoneShop(t)
	shop.fail("Order", n)
	shop.mended.Store(true)
	doomed := shop.start("recover", "--set", "numberOfThreads=1")
	var run string
	eventually(t, "the lease is held", func() (held bool) {
		run, held = shop.lease()
		return held
	})
	doomed.kill()

	if report := shop.recover(0); report.Resumed == 0 {
		t.Errorf("the second pass reports %+v", report.Counts)
	}
	if now, held := shop.lease(); held || now == run {
		t.Errorf("recover left the lease's run %s, held: %t", now, held)
	}
	shop.wantEachResumedOnce(n)
}

package tests

import (
	"os/exec"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

// BenchmarkResumeFailedWorkflows compares ways to bring back workflows that
// failed at the second of three activities, on one server. Run it with
// -benchtime=1x; BPRECOVERY_TEST_LONG=1 makes it 1,000 workflows.
//
// s-to-complete is the time until all have completed, and repeated counts the
// activities that completed a second time. The bare calls are the floor: they
// are told each run and its reset point, and check nothing.
func BenchmarkResumeFailedWorkflows(b *testing.B) {
	count := failedWorkflows()
	for _, way := range []struct {
		name   string
		resume func(*temporalShop, []client.WorkflowRun)
	}{
		{"bprecovery", func(s *temporalShop, _ []client.WorkflowRun) { s.recover(0) }},
		{"bare-reset-calls", bareResets},
		{"temporal-workflow-reset", batchReset},
	} {
		b.Run(way.name, func(b *testing.B) {
			var took time.Duration
			var repeated int
			for b.Loop() {
				b.StopTimer()
				shop := newTemporalShop(newEmptyProject(b))
				runs := shop.fail("Order", count)
				shop.mended.Store(true)
				b.StartTimer()

				began := time.Now()
				way.resume(shop, runs)
				shop.await("Completed", count)
				took += time.Since(began)
				_, repeats := shop.completions()
				repeated += repeats
			}
			b.ReportMetric(float64(count), "workflows")
			b.ReportMetric(took.Seconds()/float64(b.N), "s-to-complete")
			b.ReportMetric(float64(repeated)/float64(b.N), "repeated")
		})
	}
}

// bareResets sends as many resets at once as bprecovery does by default.
func bareResets(s *temporalShop, runs []client.WorkflowRun) {
	const taskThatScheduledCharge = 10
	var group errgroup.Group
	group.SetLimit(10)
	for _, run := range runs {
		group.Go(func() error {
			_, err := s.temporal.Client.ResetWorkflowExecution(s.t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
				Namespace:                 client.DefaultNamespace,
				WorkflowExecution:         &commonpb.WorkflowExecution{WorkflowId: run.GetID(), RunId: run.GetRunID()},
				WorkflowTaskFinishEventId: taskThatScheduledCharge,
				Reason:                    "benchmark",
			})
			return err
		})
	}
	must(s.t, group.Wait())
}

// batchReset goes back to the first workflow task: a reset to the last one replays the failure, and recovers nothing.
func batchReset(s *temporalShop, _ []client.WorkflowRun) {
	command := exec.CommandContext(s.t.Context(), testbed.Require(s.t, "temporal"), "workflow", "reset", "--address", s.temporal.Address,
		"--query", s.query("Failed"), "--type", "FirstWorkflowTask", "--reason", "benchmark", "--yes")
	command.Env = testbed.Environ()
	if output, err := command.CombinedOutput(); err != nil {
		s.t.Fatalf("temporal workflow reset: %v\n%s", err, output)
	}
}

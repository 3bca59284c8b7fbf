package tests

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"
)

// temporalShop is a Temporal user's application. Its workflows reserve, charge
// and ship, and it begins in an outage in which every charge fails.
type temporalShop struct {
	// project is set to recover the shop's failed workflows.
	*project
	queue  string
	mended atomic.Bool

	mu sync.Mutex
	// done counts completions by workflow id and activity.
	done map[[2]string]int
}

const shopOutage = "the card gateway is down"

func newTemporalShop(p *project) *temporalShop {
	p.t.Helper()
	s := &temporalShop{project: p, queue: "shop-" + rand.Text()[:8], done: map[[2]string]int{}}
	w := worker.New(p.temporal.Client, s.queue, worker.Options{DisableRegistrationAliasing: true})
	w.RegisterWorkflowWithOptions(func(ctx workflow.Context) error {
		return shopSteps(ctx, "Reserve", "Charge", "Ship")
	}, workflow.RegisterOptions{Name: "Order"})
	w.RegisterWorkflowWithOptions(func(ctx workflow.Context) error {
		err := shopSteps(ctx, "Reserve", "Charge", "Ship")
		if err != nil {
			return errors.Join(err, shopSteps(ctx, "Release"))
		}
		return nil
	}, workflow.RegisterOptions{Name: "Saga"})
	w.RegisterWorkflowWithOptions(func(ctx workflow.Context) error {
		if err := workflow.ExecuteChildWorkflow(ctx, "Watch").GetChildWorkflowExecution().Get(ctx, nil); err != nil {
			return err
		}
		return shopSteps(ctx, "Charge")
	}, workflow.RegisterOptions{Name: "Parent"})
	w.RegisterWorkflowWithOptions(func(ctx workflow.Context) error {
		return workflow.Await(ctx, func() bool { return false })
	}, workflow.RegisterOptions{Name: "Watch"})
	for _, name := range []string{"Reserve", "Charge", "Ship", "Release"} {
		w.RegisterActivityWithOptions(s.work, activity.RegisterOptions{Name: name})
	}
	must(s.t, w.Start())
	p.t.Cleanup(w.Stop)
	p.set("source=temporal", "temporal.query="+s.query("Failed"))
	return s
}

func shopSteps(ctx workflow.Context, names ...string) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: 5 * time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}})
	for _, name := range names {
		if err := workflow.ExecuteActivity(ctx, name).Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *temporalShop) work(ctx context.Context) error {
	info := activity.GetInfo(ctx)
	if info.ActivityType.Name == "Charge" && !s.mended.Load() {
		return errors.New(shopOutage)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done[[2]string{info.WorkflowExecution.ID, info.ActivityType.Name}]++
	return nil
}

// completions returns how many different activities completed, and how many completions were repeats.
func (s *temporalShop) completions() (different, repeats int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.done {
		repeats += n - 1
	}
	return len(s.done), repeats
}

// query selects the shop's runs with a status.
func (s *temporalShop) query(status string) string {
	return fmt.Sprintf("TaskQueue='%s' AND ExecutionStatus='%s'", s.queue, status)
}

func (s *temporalShop) countRuns(query string) int {
	s.t.Helper()
	answer, err := s.temporal.Client.CountWorkflow(s.t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: query})
	must(s.t, err)
	return int(answer.GetCount())
}

// runs counts all the runs there have been.
func (s *temporalShop) runs() int { return s.countRuns(fmt.Sprintf("TaskQueue='%s'", s.queue)) }

// await waits until visibility shows n runs with the status.
func (s *temporalShop) await(status string, n int) {
	s.t.Helper()
	deadline := time.Now().Add(time.Minute + time.Duration(n)*time.Second/2)
	for got := 0; got < n; got = s.countRuns(s.query(status)) {
		if time.Now().After(deadline) {
			s.t.Fatalf("%d runs are %s, want %d", got, status, n)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// fail runs n workflows into the outage.
func (s *temporalShop) fail(workflowType string, n int) []client.WorkflowRun {
	s.t.Helper()
	before := s.countRuns(s.query("Failed"))
	runs := make([]client.WorkflowRun, n)
	var group errgroup.Group
	group.SetLimit(10)
	for i := range runs {
		group.Go(func() (err error) {
			id := fmt.Sprintf("%s-%s-%d", s.queue, strings.ToLower(workflowType), before+i)
			runs[i], err = s.temporal.Client.ExecuteWorkflow(s.t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: s.queue}, workflowType)
			return err
		})
	}
	must(s.t, group.Wait())
	s.await("Failed", before+n)
	return runs
}

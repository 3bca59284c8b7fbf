package temporalsource

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// scenario is one way for a workflow to end badly. Its history is in testdata.
type scenario struct {
	name         string
	order, child func(*app, workflow.Context) error
	start        client.StartWorkflowOptions
	encrypted    bool
	// noWorker leaves the task queue unpolled until the outage is over.
	noWorker bool
	// drive acts on the running workflow.
	drive func(a *app, id string)

	point  int64
	reason string
	// caution is part of the caution, or empty if there is none.
	caution string
	// inChild is what the culprit's own history shows as completed.
	inChild string
	// after is how often each activity has completed once the workflow was
	// resumed and has completed. It is nil where resuming does not mend it.
	after map[string]int
}

const (
	chargeFailed = "activity Charge failed: gateway 10.0.0.7 is down: HTTP 503; resumes at activity Charge; "
	nothingAgain = "no completed work runs again"
	releaseAgain = "completed work would run again: activity Release"
	// shortRun is long enough for the steps before a time-out, and for those after its reset, on a busy machine.
	shortRun = 5 * time.Second
)

var (
	eachOnce = map[string]int{"Reserve": 1, "Charge": 1, "Ship": 1}

	zlib      = converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), converter.NewZlibCodec(converter.ZlibCodecOptions{AlwaysEncode: true}))
	withCodec = client.Options{
		DataConverter:    zlib,
		FailureConverter: temporal.NewDefaultFailureConverter(temporal.DefaultFailureConverterOptions{DataConverter: zlib, EncodeCommonAttributes: true}),
	}
)

// hiding runs a workflow and returns its error as text alone.
func hiding(run func(*app, workflow.Context) error) func(*app, workflow.Context) error {
	return func(a *app, ctx workflow.Context) error {
		if err := run(a, ctx); err != nil {
			return errors.New("order: " + err.Error())
		}
		return nil
	}
}

func withChild(_ *app, ctx workflow.Context) error {
	if err := do(ctx, "Reserve"); err != nil {
		return err
	}
	return workflow.ExecuteChildWorkflow(ctx, "Child").Get(ctx, nil)
}

func pendingChild(_ *app, ctx workflow.Context) error {
	if err := workflow.ExecuteChildWorkflow(ctx, "Child").GetChildWorkflowExecution().Get(ctx, nil); err != nil {
		return err
	}
	return do(ctx, "Charge")
}

func waitForEver(_ *app, ctx workflow.Context) error {
	return workflow.Await(ctx, func() bool { return false })
}

var scenarios = []scenario{
	{name: "activity", order: threeSteps, point: 10, reason: chargeFailed + nothingAgain, after: eachOnce},
	{name: "wrapped", order: hiding(threeSteps), point: 10, reason: chargeFailed + nothingAgain, after: eachOnce},
	{
		name: "joined",
		order: func(_ *app, ctx workflow.Context) error {
			if err := do(ctx, "Reserve", "Charge", "Ship"); err != nil {
				return errors.Join(err, do(ctx, "Charge"))
			}
			return nil
		},
		point: 10, reason: chargeFailed + nothingAgain + "; also tries again activity Charge", after: eachOnce,
	},
	{
		name: "encrypted", order: hiding(threeSteps), encrypted: true, point: 10, after: eachOnce,
		reason: "activity Charge failed: GatewayDown (the message is encrypted); resumes at activity Charge; " + nothingAgain,
	},
	{
		name: "local-activity",
		order: func(_ *app, ctx workflow.Context) error {
			if err := errors.Join(do(ctx, "Reserve"), local(ctx, "Charge")); err != nil {
				return err
			}
			return do(ctx, "Ship")
		},
		point: 10, after: eachOnce,
		reason: "a local activity failed: gateway 10.0.0.7 is down: HTTP 503; resumes at a local activity; " + nothingAgain,
	},
	{
		name: "local-activity-in-the-same-task",
		order: func(_ *app, ctx workflow.Context) error {
			_ = local(ctx, "Reserve")
			return do(ctx, "Charge")
		},
		point: 4, reason: chargeFailed + "completed work would run again: a local activity", caution: "a local activity",
	},
	{
		name: "child", order: withChild, child: func(_ *app, ctx workflow.Context) error { return do(ctx, "Charge", "Ship") },
		point: 10, after: eachOnce,
		reason: "child workflow Child failed: gateway 10.0.0.7 is down: HTTP 503; resumes at child workflow Child; " + nothingAgain,
	},
	{
		name: "child-with-work-done", order: withChild, child: func(_ *app, ctx workflow.Context) error { return do(ctx, "Ship", "Charge") },
		point: 10, inChild: "activity Ship", caution: "activity Ship in child workflow Child",
		reason: "child workflow Child failed: gateway 10.0.0.7 is down: HTTP 503; resumes at child workflow Child; completed work would run again: activity Ship in child workflow Child",
	},
	{name: "child-pending", order: pendingChild, child: waitForEver, point: 9, reason: chargeFailed + nothingAgain, caution: "child workflow Child was still pending"},
	{
		name: "timeout-in-activity", start: client.StartWorkflowOptions{WorkflowExecutionTimeout: shortRun},
		order: func(_ *app, ctx workflow.Context) error { return do(ctx, "Reserve", "Hang") },
		point: 10, after: map[string]int{"Reserve": 1, "Hang": 1},
		reason: "during activity Hang, the workflow timed out; resumes at activity Hang; " + nothingAgain,
	},
	{
		name: "timeout-waiting", start: client.StartWorkflowOptions{WorkflowRunTimeout: shortRun},
		order: func(a *app, ctx workflow.Context) error {
			err := do(ctx, "Reserve")
			return errors.Join(err, workflow.Await(ctx, func() bool { return !a.isDown() }))
		},
		point: 10, after: map[string]int{"Reserve": 1},
		reason: "the workflow timed out; resumes at its last workflow task; " + nothingAgain,
	},
	{
		name: "timeout-with-no-worker", order: threeSteps, noWorker: true, start: client.StartWorkflowOptions{WorkflowRunTimeout: shortRun},
		point: 3, reason: "the workflow timed out; resumes at its last workflow task; " + nothingAgain, after: eachOnce,
	},
	{
		name: "terminated-before-any-task", order: threeSteps, start: client.StartWorkflowOptions{StartDelay: time.Hour},
		drive: func(a *app, id string) { check(a.t, a.client.TerminateWorkflow(a.t.Context(), id, "", "by mistake")) },
		point: 0, after: eachOnce,
		reason: "the workflow was terminated: by mistake; it never began, so it is started again",
	},
	{
		name: "signaled-before-any-task", order: threeSteps, start: client.StartWorkflowOptions{StartDelay: time.Hour},
		drive: func(a *app, id string) {
			check(a.t, a.client.SignalWorkflow(a.t.Context(), id, "", "approve", nil))
			check(a.t, a.client.TerminateWorkflow(a.t.Context(), id, "", "by mistake"))
		},
		point: 0, reason: "the workflow was terminated: by mistake; it never began, so it is started again", caution: "1 signal",
	},
	{
		name: "own-error",
		order: func(a *app, ctx workflow.Context) error {
			if err := do(ctx, "Reserve"); err != nil || a.isDown() {
				return errors.New("no price for order 1042")
			}
			return do(ctx, "Charge", "Ship")
		},
		point: 10, after: eachOnce,
		reason: "the workflow failed: no price for order 1042; resumes at its last workflow task; " + nothingAgain,
	},
	{
		name: "own-error-after-a-failure-made-good",
		order: func(a *app, ctx workflow.Context) error {
			_ = do(ctx, "Charge")
			a.mend()
			_ = do(ctx, "Charge")
			return errors.New("no price")
		},
		point: 16, reason: "the workflow failed: no price; resumes at its last workflow task; " + nothingAgain,
	},
	{
		name: "sibling-completed",
		order: func(_ *app, ctx workflow.Context) error {
			charge, ship := begin(ctx, "Charge"), begin(ctx, "Ship")
			_ = ship.Get(ctx, nil)
			return charge.Get(ctx, nil)
		},
		point: 4, reason: chargeFailed + "completed work would run again: activity Ship", caution: "activity Ship",
	},
	{
		name: "sibling-unfinished",
		order: func(_ *app, ctx workflow.Context) error {
			hang := begin(ctx, "Hang")
			if err := do(ctx, "Reserve", "Charge"); err != nil {
				return err
			}
			return hang.Get(ctx, nil)
		},
		point: 11, reason: chargeFailed + nothingAgain + "; also tries again activity Hang",
		after: map[string]int{"Reserve": 1, "Charge": 1, "Hang": 1},
	},
	{name: "saga", order: saga, point: 10, reason: chargeFailed + releaseAgain, caution: "activity Release"},
	{
		name: "saga-with-its-own-error",
		order: func(a *app, ctx workflow.Context) error {
			_ = saga(a, ctx)
			return errors.New("the order was called off")
		},
		point: 10, reason: chargeFailed + releaseAgain, caution: "activity Release",
	},
	{
		name: "continued-as-new",
		order: func(_ *app, ctx workflow.Context) error {
			if workflow.GetInfo(ctx).ContinuedExecutionRunID != "" {
				return do(ctx, "Charge", "Ship")
			}
			_ = do(ctx, "Reserve")
			return workflow.NewContinueAsNewError(ctx, "Order")
		},
		point: 4, reason: chargeFailed + nothingAgain, after: eachOnce,
	},
	{
		name: "retried", order: threeSteps,
		start: client.StartWorkflowOptions{RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 2, InitialInterval: time.Millisecond}},
		point: 10, reason: chargeFailed + nothingAgain, after: map[string]int{"Reserve": 2, "Charge": 1, "Ship": 1},
	},
	{
		name: "signal-and-update",
		order: func(_ *app, ctx workflow.Context) error {
			updated := false
			_ = workflow.SetUpdateHandler(ctx, "amend", func(workflow.Context) error { updated = true; return nil })
			err := do(ctx, "Reserve", "Charge")
			workflow.GetSignalChannel(ctx, "approve").Receive(ctx, nil)
			if _ = workflow.Await(ctx, func() bool { return updated }); err != nil {
				return fmt.Errorf("order: %w", err)
			}
			return do(ctx, "Ship")
		},
		drive: func(a *app, id string) {
			a.awaitFailedActivity(id)
			_, err := a.client.UpdateWorkflow(a.t.Context(), client.UpdateWorkflowOptions{WorkflowID: id, UpdateName: "amend", WaitForStage: client.WorkflowUpdateStageCompleted})
			check(a.t, err)
			check(a.t, a.client.SignalWorkflow(a.t.Context(), id, "", "approve", nil))
		},
		point: 10, reason: chargeFailed + nothingAgain + "; delivers 1 signal again; delivers 1 update again", after: eachOnce,
	},
	{
		name: "asked-to-cancel",
		order: func(a *app, ctx workflow.Context) error {
			err := do(ctx, "Charge")
			_ = waitForEver(a, ctx)
			return err
		},
		drive: func(a *app, id string) {
			a.awaitFailedActivity(id)
			check(a.t, a.client.CancelWorkflow(a.t.Context(), id, ""))
		},
		point: 4, reason: chargeFailed + nothingAgain, caution: "asked to cancel",
	},
}

func (a *app) awaitFailedActivity(id string) {
	for events := a.client.GetWorkflowHistory(a.t.Context(), id, "", true, 0); events.HasNext(); {
		event, err := events.Next()
		if check(a.t, err); event.GetActivityTaskFailedEventAttributes() != nil {
			return
		}
	}
	a.t.Fatal("no activity failed")
}

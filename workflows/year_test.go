package workflows_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/workflows"
)

// A year takes Temporal's test clock, and so activities that stand in for a
// source. One sweep in fifty finds a process, each of another type.
func TestAYearOfSweepsStaysBounded(t *testing.T) {
	const eventsOfAnActivity = 6
	interval := 6 * time.Hour
	if testbed.Long() {
		interval = time.Minute
	}
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	var status workflows.Status
	sweeps, longest, largest := 0, 0, 0
	began := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for now := began; now.Before(began.AddDate(1, 0, 0)); {
		env, events := suite.NewTestWorkflowEnvironment(), 0
		env.SetStartTime(now)
		workflows.Register(env)
		env.SetOnActivityStartedListener(func(*activity.Info, context.Context, converter.EncodedValues) {
			events += eventsOfAnActivity
			env.SetCurrentHistoryLength(events)
			if events > 10_000 {
				env.CancelWorkflow()
			}
		})
		env.RegisterActivityWithOptions(func(process.Overrides) (process.Setup, error) {
			return process.Setup{Source: "source", Pool: process.Settings{SweepInterval: &interval}.Pool()}, nil
		}, activity.RegisterOptions{Name: process.ReadSettingsActivity})
		env.RegisterActivityWithOptions(func(request process.ListRequest) (process.Listing, error) {
			if request.Room > 0 {
				return process.Listing{Done: true, Admitted: []process.Ref{{ID: "1", Type: time.Duration(sweeps).String()}}}, nil
			}
			sweeps++
			return process.Listing{More: sweeps%50 == 0}, nil
		}, activity.RegisterOptions{Name: process.ListOrphansActivity})
		env.RegisterActivityWithOptions(func(process.Batch) ([]process.Result, error) {
			return []process.Result{{ID: "1", Outcome: process.Resumed}}, nil
		}, activity.RegisterOptions{Name: process.RecoverBatchActivity})

		env.ExecuteWorkflow(workflows.Recovery, status)
		next, ok := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
		if !ok {
			t.Fatalf("the run ended with %v", env.GetWorkflowError())
		}
		status = workflows.Status{}
		if err := converter.GetDefaultDataConverter().FromPayloads(next.Input, &status); err != nil {
			t.Fatal(err)
		}
		now, longest, largest = env.Now(), max(longest, events), max(largest, next.Input.Size())
	}
	if want := int(365 * 24 * time.Hour / interval); sweeps < want || sweeps > want+50 || status.Passes != sweeps/50 {
		t.Errorf("%d sweeps and %d passes, want about %d and a fiftieth", sweeps, status.Passes, want)
	}
	if longest > 500 || largest > 2000 {
		t.Errorf("a run had %d events, and one carried %d bytes over", longest, largest)
	}
}

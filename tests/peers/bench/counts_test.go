package bench

import (
	"fmt"
	"slices"
	"testing"

	"go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

const (
	historyEvents  metric = "history-events:/process"
	historyBytes   metric = "history-size:B/process"
	activities     metric = "activities:/process"
	workflowTasks  metric = "workflow-tasks:/process"
	longestHistory metric = "longest:events"
	sqlStatements  metric = "sql-statements:/process"
	sqlCommits     metric = "sql-commits:/process"
)

// countHistory reads every run of every pass of the command that gave the report.
func countHistory(t *testing.T, c client.Client, report process.Report) figures {
	last, err := c.DescribeWorkflowExecution(t.Context(), report.WorkflowID, "")
	check(t, err)
	var passes []*workflowpb.WorkflowExecutionInfo
	await(t, "the passes to be visible as closed", func() bool {
		passes = listRuns(t, c, fmt.Sprintf("TaskQueue='%s'", last.GetExecutionConfig().GetTaskQueue().GetName()))
		return slices.ContainsFunc(passes, func(run *workflowpb.WorkflowExecutionInfo) bool {
			return run.GetExecution().GetRunId() == last.GetWorkflowExecutionInfo().GetExecution().GetRunId()
		}) && !slices.ContainsFunc(passes, func(run *workflowpb.WorkflowExecutionInfo) bool { return run.GetCloseTime() == nil })
	})

	counts, share := figures{}, 1/float64(report.Listed)
	for _, run := range passes {
		counts[longestHistory] = max(counts[longestHistory], float64(run.GetHistoryLength()))
		counts[historyBytes] += float64(run.GetHistorySizeBytes()) * share
		events := c.GetWorkflowHistory(t.Context(), run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId(), false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for events.HasNext() {
			event, err := events.Next()
			check(t, err)
			counts[historyEvents] += share
			switch event.GetEventType() {
			case enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
				counts[activities] += share
			case enums.EVENT_TYPE_WORKFLOW_TASK_STARTED:
				counts[workflowTasks] += share
			}
		}
	}
	return counts
}

func listRuns(t *testing.T, c client.Client, query string) (runs []*workflowpb.WorkflowExecutionInfo) {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: query}
	for {
		page, err := c.ListWorkflow(t.Context(), request)
		check(t, err)
		runs = append(runs, page.GetExecutions()...)
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return runs
		}
	}
}

// countingPostgres is a server of its own, so that no timed trial pays for pg_stat_statements.
func countingPostgres(t testing.TB) *testbed.Database {
	db := testbed.NewPostgres(t)
	db.DB.SetMaxIdleConns(0) // a connection hands in its counts as it ends
	if _, err := db.DB.Exec("ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements"); err != nil {
		t.Fatal(err)
	}
	db.Kill()
	db.Start()
	return db
}

// countSQL starts to count, and returns the function that ends it. Statements
// include BEGIN and COMMIT, and commits include those that only read.
func countSQL(o orders) func() figures {
	commits := func() int {
		await(o.t, "the other connections to end", func() bool {
			return o.number("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()") == 1
		})
		return o.number("SELECT xact_commit FROM pg_stat_database WHERE datname = current_database()")
	}
	o.exec("CREATE EXTENSION pg_stat_statements")
	before := commits()
	o.exec("SELECT pg_stat_statements_reset()")
	return func() figures {
		statements := o.number("SELECT sum(calls)::bigint FROM pg_stat_statements")
		return figures{sqlStatements: float64(statements) / float64(o.processes), sqlCommits: float64(commits()-before) / float64(o.processes)}
	}
}

package worker_test

import (
	"compress/gzip"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"
)

var recordInto = flag.String("record", "", "the folder into which the tests write their workflows' histories, for the replay test")

// recorded names the tests that between them take every path through the workflows.
var recorded = []string{
	"TestPauseHoldsARunningPass", "TestControlsOutliveWorkersAndTheWorkflow", "TestSweepsStayBoundedAndStartNoIdlePass", "TestTriggersMerge",
	"TestRetryBatchCarriesThePolicy", "TestRecoverFollowsASwitchThatIsSetWhileItRuns", "TestAServiceThatIsDownFailsNothing/unreachable",
	"TestOneThatIsTurnedAwayWhileItsNeighboursSucceedIsCharged/4_false", "TestARateLimitFailsNothing", "TestMaxRateHoldsOverPasses",
	"TestCancellationSettlesStartedCalls", "TestOrderHoldsOverRetriesPagesAndPasses/sqlite", "TestALongPassContinuesAsNew",
	"TestNoWorkerRunsABatchFromAnotherSource",
}

// record writes the histories of the fixture's deployment.
func (f *fixture) record() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	time.Sleep(time.Second) // visibility lags
	status, err := f.client().Status(ctx)
	if err != nil {
		return err
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	thisMachine := regexp.MustCompile(`(["@])` + regexp.QuoteMeta(host) + `\b`)
	listed, err := f.temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: fmt.Sprintf("TaskQueue STARTS_WITH '%s'", status.WorkflowID)})
	for i, run := range listed.GetExecutions() {
		events := f.history(run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId())
		encoded, marshalErr := temporalproto.CustomJSONMarshalOptions{}.Marshal(&history.History{Events: events})
		name := fmt.Sprintf("%s-%d-%s.json.gz", strings.ReplaceAll(strings.TrimPrefix(f.Name(), "Test"), "/", "-"), i, run.GetType().GetName())
		err = errors.Join(err, marshalErr, writeZipped(filepath.Join(*recordInto, name), thisMachine.ReplaceAll(encoded, []byte("${1}host"))))
	}
	return err
}

func writeZipped(path string, data []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	zipped := gzip.NewWriter(file)
	_, err = zipped.Write(data)
	return errors.Join(err, zipped.Close(), file.Close())
}

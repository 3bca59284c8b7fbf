package targets

import (
	"os"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func TestWorkflow(t *testing.T) {
	server := testbed.NewTemporal(t)
	target, err := NewWorkflow(server.Client, "ResumeOrder", "orders")
	equal(t, err, nil)
	const id = "ResumeOrder-key"
	currentRun := func() string { return server.Client.GetWorkflow(t.Context(), id, "").GetRunID() }
	call := order
	call.Document = []byte(`"private"`)

	equal(t, target.Call(t.Context(), call), nil)
	event, err := server.Client.GetWorkflowHistory(t.Context(), id, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT).Next()
	if err != nil {
		t.Fatal(err)
	}
	started := event.GetWorkflowExecutionStartedEventAttributes()
	equal(t, started.GetTaskQueue().GetName(), "orders")
	equal(t, string(started.GetInput().GetPayloads()[0].GetData()), `{"id":"1042","type":"order","action":"resume","step":"reserved","attempt":1}`)

	// A repeat starts no second run, whether the first is open or closed.
	equal(t, target.Call(t.Context(), call), nil)
	equal(t, server.Client.TerminateWorkflow(t.Context(), id, "", "test"), nil)
	call.AtMostOnce = true
	equal(t, target.Call(t.Context(), call), nil)
	equal(t, currentRun(), started.GetOriginalExecutionRunId())

	server.Kill()
	_ = wantFault(t, target.Call(within(t, time.Second), call), process.FaultUnreachable, "no connection")
	_ = wantFault(t, target.Call(within(t, time.Second), order), process.FaultTurnedAway, "Temporal unavailable")

	_, err = NewWorkflow(server.Client, "ResumeOrder", "")
	equal(t, err != nil, true)
}

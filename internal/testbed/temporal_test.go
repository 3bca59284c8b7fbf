package testbed_test

import (
	"testing"

	"go.temporal.io/sdk/client"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

func TestTemporalKeepsAWorkflowOverAKill(t *testing.T) {
	server := testbed.NewTemporal(t)
	if _, err := server.Client.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: "kept", TaskQueue: "nobody"}, "Any"); err != nil {
		t.Fatal(err)
	}
	server.Kill()
	server.Start()
	if _, err := server.Client.DescribeWorkflowExecution(t.Context(), "kept", ""); err != nil {
		t.Fatal(err)
	}
}

package temporalsource

import (
	"fmt"
	"strconv"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/sourcetest"
)

func TestSuite(t *testing.T) {
	t.Parallel()
	sourcetest.Run(t, func(t *testing.T, seeds []sourcetest.Seed) sourcetest.Subject {
		a := newApp(t, client.Options{})
		w := worker.New(a.client, a.queue, worker.Options{})
		w.RegisterWorkflowWithOptions(func(ctx workflow.Context, kind process.Standing) error {
			switch kind {
			case process.Live:
				return waitForEver(a, ctx)
			case process.Orphan:
				return fmt.Errorf("standing %d", kind)
			default:
				return nil
			}
		}, workflow.RegisterOptions{Name: "order"})
		check(t, w.Start())
		t.Cleanup(w.Stop)
		start := func(id string, kind process.Standing) {
			_, err := a.client.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: a.queue}, "order", kind)
			if check(t, err); kind != process.Live {
				a.end(id)
			}
		}
		subject := sourcetest.Subject{
			Source:  New(a.client, Options{Query: fmt.Sprintf("TaskQueue = '%s'", a.queue)}),
			Advance: func(id string) { start(id, process.Live) },
		}
		for i, seed := range seeds {
			subject.IDs = append(subject.IDs, a.queue+"-"+strconv.Itoa(i))
			start(subject.IDs[i], seed.Kind)
		}
		return subject
	})
}

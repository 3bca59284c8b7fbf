package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/bprecovery/bprecovery/activities"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/workflows"
)

// FailedEvent is a process that recovery has given up on, or was told to leave to a person.
type FailedEvent struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Step string `json:"step,omitempty"`
	// Code is the cause in a few fixed words, such as "HTTP 500".
	Code  string `json:"code"`
	Cause string `json:"cause"`
	// Attempts counts the calls that were charged: faults, and recoveries with no progress.
	Attempts       int       `json:"attempts"`
	FailedAt       time.Time `json:"failedAt"`
	IdempotencyKey string    `json:"idempotencyKey,omitempty"`
	// Pass names the pass that parked it.
	Pass string `json:"pass,omitempty"`
}

// Filter selects failed events. The zero Filter selects all.
type Filter struct {
	IDs []string
	// Type and Cause ignore letter case. Cause is text that the cause holds.
	Type, Cause string
	Since       time.Time
}

// FailedEvents yields the failed events that the filter selects. It changes nothing.
func (c *Client) FailedEvents(ctx context.Context, filter Filter) iter.Seq2[FailedEvent, error] {
	return func(yield func(FailedEvent, error) bool) {
		recovery, identity, err := c.open(ctx, process.ReadOnly)
		var status workflows.Status
		if err == nil {
			status, err = recovery.status(ctx)
		}
		if err != nil {
			yield(FailedEvent{}, err)
			return
		}
		a, ids, cause := c.options.activities(identity), slices.Sorted(slices.Values(filter.IDs)), strings.ToLower(filter.Cause)
		for e, err := range a.FailedEvents(ctx, a.Scope(status.Controls.Overrides, nil)) {
			if err != nil {
				yield(FailedEvent{}, err)
				return
			}
			record := e.Record
			_, named := slices.BinarySearch(ids, e.ID)
			if len(ids) > 0 && !named || filter.Type != "" && process.Fold(e.Type) != process.Fold(filter.Type) ||
				record.At.Before(filter.Since) || cause != "" && !strings.Contains(strings.ToLower(record.Cause), cause) {
				continue
			}
			event := FailedEvent{
				ID: e.ID, Type: e.Type, Step: e.Progress.Step, Code: record.Code, Cause: record.Cause,
				Attempts: record.Faults + record.Recoveries, FailedAt: record.At, IdempotencyKey: record.IdempotencyKey, Pass: record.Run,
			}
			if !yield(event, nil) {
				return
			}
		}
	}
}

// Resubmit restores the failed events' states, clears their counts and asks the
// workers for a pass. It returns the ids that were failed events, also with an error.
func (c *Client) Resubmit(ctx context.Context, ids []string, how process.Resubmission) ([]string, error) {
	if how.As != "" && !how.Restart {
		return nil, errors.New("a process can change its type only by a restart")
	}
	return c.amend(ctx, ids, &how)
}

// Delete turns failed events into tombstones: their processes do not come back
// unless they make progress. It returns the ids that were failed events, also with an error.
func (c *Client) Delete(ctx context.Context, ids []string) ([]string, error) {
	return c.amend(ctx, ids, nil)
}

// amendChunk is how many failed events are amended in one commit.
const amendChunk = 500

func (c *Client) amend(ctx context.Context, ids []string, resubmit *process.Resubmission) (amended []string, err error) {
	recovery, identity, err := c.open(ctx, process.ReadWrite)
	inUse := errors.Is(err, process.ErrInUse)
	if inUse {
		recovery, identity, err = c.open(ctx, process.ReadOnly)
	}
	if err != nil {
		return nil, err
	}
	a := c.options.activities(identity)
	amend := a.Amend
	if inUse {
		if _, err := c.findWorker(ctx); err != nil {
			return nil, err
		}
		amend = recovery.amend
	}
	if _, immediate := c.options.Source.(process.Resubmitter); immediate {
		// There is no commit to keep small, and no pass to ask for.
		return amend(ctx, process.Amendment{Scope: a.Scope(nil, nil), IDs: ids, Resubmit: resubmit})
	}
	var locked error
	for chunk := range slices.Chunk(ids, amendChunk) {
		done, err := amend(ctx, process.Amendment{Scope: a.Scope(nil, nil), IDs: chunk, Resubmit: resubmit})
		if amended = append(amended, done...); err != nil && !errors.Is(err, activities.ErrLocked) {
			return amended, errors.Join(locked, err)
		}
		locked = errors.Join(locked, err)
	}
	if len(amended) == 0 || c.client == nil {
		return amended, locked
	}
	// A deletion, too, can release what a failed event held back.
	return amended, errors.Join(locked, recovery.signal(ctx, workflows.TriggerSignal, nil))
}

// amend has the worker that holds the source make the change.
func (r recovery) amend(ctx context.Context, amendment process.Amendment) (ids []string, err error) {
	run, err := r.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: r.id + "-amendment-" + rand.Text()[:10], TaskQueue: r.id, WorkflowExecutionTimeout: 2 * workerPatience,
	}, workflows.RecoveryAmendment, amendment)
	if err != nil {
		return nil, err
	}
	err = run.Get(ctx, &ids)
	return ids, err
}

package activities

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/bprecovery/bprecovery/internal/wait"
	"github.com/bprecovery/bprecovery/process"
)

// ErrLocked is in Amend's error if the application kept some of the processes locked.
var ErrLocked = errors.New("these failed events were left as they are, since the application holds their rows locked")

// amendLockPatience outlasts an ordinary transaction of the application's.
const amendLockPatience = 2 * time.Second

// FailedEvents yields the source's failed events.
func (a *Activities) FailedEvents(ctx context.Context, scope process.Scope) iter.Seq2[process.Entry, error] {
	return a.all(ctx, scope, true)
}

// Backlog yields all that a pass could list.
func (a *Activities) Backlog(ctx context.Context, scope process.Scope) iter.Seq2[process.Entry, error] {
	return a.all(ctx, scope, false)
}

func (a *Activities) all(ctx context.Context, scope process.Scope, failed bool) iter.Seq2[process.Entry, error] {
	settings, err := a.enter(scope)
	if err != nil {
		return func(yield func(process.Entry, error) bool) { yield(process.Entry{}, err) }
	}
	return a.entries(ctx, process.Scan{Failed: failed, Limit: scanPage, Settings: settings})
}

// Amend resubmits or deletes failed events, and returns the ids that it did it to,
// also with an error. It leaves out an id that is no failed event.
func (a *Activities) Amend(ctx context.Context, amendment process.Amendment) ([]string, error) {
	settings, err := a.enter(amendment.Scope)
	if err != nil {
		return nil, err
	}
	ids := slices.Compact(slices.Sorted(slices.Values(amendment.IDs)))
	if source, ok := a.source.(process.Resubmitter); ok {
		return resubmitEach(ctx, source, ids, amendment.Resubmit, settings)
	}
	var amended []string
	for began := time.Now(); ; wait.For(ctx, 50*time.Millisecond) {
		seen := map[string]process.Entry{}
		err := a.source.Update(ctx, process.Update{IDs: ids, Settings: settings, Decide: func(e process.Entry) *process.Change {
			if seen[e.ID] = e; !e.IsFailedEvent() || e.Standing == process.Locked {
				return nil
			}
			return amend(e, amendment.Resubmit)
		}})
		if err != nil {
			return amended, err
		}
		var locked []string
		for _, id := range ids {
			switch e := seen[id]; {
			case !e.IsFailedEvent():
			case e.Standing == process.Locked:
				locked = append(locked, id)
			default:
				amended = append(amended, id)
			}
		}
		if ids = locked; len(ids) == 0 {
			return amended, nil
		}
		if time.Since(began) > amendLockPatience {
			return amended, fmt.Errorf("%w: %q", ErrLocked, ids)
		}
	}
}

func amend(e process.Entry, resubmit *process.Resubmission) *process.Change {
	record := process.Record{Phase: process.PhaseTerminated, Progress: e.Progress, Type: e.Record.Type, At: e.Now}
	if resubmit == nil {
		return &process.Change{Record: record, Mark: process.MarkTerminated, Version: e.Version}
	}
	record.Phase, record.Resubmission = process.PhaseWaiting, resubmit
	record.IdempotencyKey = process.Digest(e.Record.IdempotencyKey, e.Now.Format(time.RFC3339Nano))
	return &process.Change{Record: record, Mark: process.MarkResubmitted, Version: e.Version}
}

// resubmitEach goes on past a process that the source refuses. Its error names each of those.
func resubmitEach(ctx context.Context, source process.Resubmitter, ids []string, how *process.Resubmission, settings process.Settings) ([]string, error) {
	if how == nil {
		return nil, errors.New("this source derives its failed events, so they cannot be deleted")
	}
	var done []string
	var refusals []error
	for _, id := range ids {
		err := source.Resubmit(ctx, id, *how, settings)
		switch _, refused := errors.AsType[*process.Fault](err); {
		case err == nil:
			done = append(done, id)
		case refused:
			refusals = append(refusals, fmt.Errorf("%q was not resubmitted: %w", id, err))
		case !errors.Is(err, process.ErrMoved):
			return done, errors.Join(append(refusals, err)...)
		}
	}
	return done, errors.Join(refusals...)
}

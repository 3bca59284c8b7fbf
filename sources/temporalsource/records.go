package temporalsource

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// Update looks up each workflow's current run, and keeps the records in this
// program's memory. Marks are dropped: a closed run cannot be changed.
func (s *Source) Update(ctx context.Context, update process.Update) error {
	srv, err := s.opened()
	if err != nil {
		return err
	}
	verdicts, err := inspectAll(ctx, update.IDs, func(ctx context.Context, id string) (*verdict, error) {
		// Settling our own reset needs no question to the server.
		if n := s.readNote(id); n.record.Phase == process.PhaseCalling && n.replaced == n.claimed.runID {
			return &verdict{workflowID: id, workflowType: n.claimed.workflowType, standing: process.Live, reason: "it was just recovered"}, nil
		}
		return s.inspect(ctx, srv, id, "")
	})
	if err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	changes := make([]*process.Change, len(verdicts))
	for i, v := range verdicts {
		changes[i] = update.Decide(s.entry(v, s.policy(update.Settings, v)))
		if changes[i] != nil && changes[i].Effect != nil {
			return &process.Fault{Code: "no transaction", Err: errors.New("the temporal source cannot run a target in a transaction")}
		}
	}
	for i, v := range verdicts {
		if changes[i] == nil {
			continue
		}
		n := s.notes.edit(v.workflowID)
		_, isEvent := v.failedEvent(s.policy(update.Settings, v))
		n.record, n.claimed = changes[i].Record, nil
		n.derived = isEvent && n.record.Phase == process.PhaseFailed
		if n.record.Phase == process.PhaseCalling {
			n.claimed = v
		}
	}
	return nil
}

// Prepare adds nothing: a workflow's input stays with the server. It waits for
// this program's turn at the lease, so that the wait does not count against the call's time-out.
func (s *Source) Prepare(ctx context.Context, call process.Call) (process.Call, error) {
	srv, err := s.opened()
	if err != nil {
		return call, err
	}
	t, err := s.lease.hold(ctx, srv)
	if err == nil {
		t.leave()
	}
	return call, err
}

// Renew extends this program's claims.
func (s *Source) Renew(_ context.Context, token string, ids []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if n, ok := s.notes.Get(id); ok && n.record.Phase == process.PhaseCalling && n.record.Token == token {
			n.record.Until = time.Now().Add(process.Lease)
		}
	}
	return nil
}

// policy is that of the workflow's type, for which the source is the target if no other is set.
func (s *Source) policy(settings process.Settings, v *verdict) process.Policy {
	if settings.Defaults.Target == nil {
		settings.Defaults.Target = s
	}
	return settings.Policy(v.workflowType)
}

// progress is the run itself. Whether a later run got further is told by its count of recoveries.
func (v *verdict) progress() process.Progress { return process.Progress{State: v.runID} }

// entry joins a verdict with what is remembered. The caller holds s.mu.
func (s *Source) entry(v *verdict, policy process.Policy) process.Entry {
	n := s.notes.read(v.workflowID)
	e := process.Entry{
		ID: v.workflowID, Type: v.workflowType, Progress: v.progress(), Version: process.Digest(v.runID), Updated: v.closed,
		Standing: v.standing, Reason: v.reason, Cause: v.cause, Flaw: v.flaw, Caution: v.caution,
		Record: n.record, Now: time.Now(),
	}
	if v.standing != process.Orphan || e.Claimed() {
		return e
	}
	switch policy.Level {
	case process.LevelRestart:
		e.Reason = v.story + "; begins again from its input, and every step runs again"
	case process.LevelTerminate:
		e.Reason = v.story
	default:
	}
	// A failed event that a change of policy no longer supports would otherwise be in no list at all.
	if _, isEvent := v.failedEvent(policy); n.derived && !isEvent {
		e.Record = process.Record{}
	}
	if e.Record.Progress != e.Progress && v.count.recoveries > 0 {
		// Run, Token and Outcome stay, so that the pass that recovered it does not count it twice.
		e.Record = process.Record{
			Phase: process.PhaseRecovered, Progress: e.Progress, Type: v.workflowType, Recoveries: v.count.recoveries,
			At: e.Record.At, Run: e.Record.Run, Token: e.Record.Token, Outcome: e.Record.Outcome,
		}
	}
	return e
}

// failedEvent returns the record with which a pass would park the workflow, if it would.
func (v *verdict) failedEvent(policy process.Policy) (process.Record, bool) {
	event := func(code, cause string) (process.Record, bool) {
		return process.Record{
			Phase: process.PhaseFailed, Progress: v.progress(), Type: v.workflowType, At: v.closed,
			Recoveries: v.count.recoveries, Code: code, Cause: cause,
		}, true
	}
	switch {
	case v.flaw != "":
		return event("unreadable", v.flaw)
	case v.standing != process.Orphan, policy.Level == process.LevelTerminate:
	case policy.Level == process.LevelManual:
		return event("manual", "the level of its type is manual; "+v.reason)
	case policy.Level == process.LevelResume && v.caution != "":
		return event("manual", v.caution+"; "+v.story)
	case v.count.recoveries >= policy.MaxRecoveries:
		return event("no progress", fmt.Sprintf("no progress in %d recoveries (maxRecoveries); %s", v.count.recoveries, v.story))
	case v.count.recoveries > 0 && policy.Retry.On == process.RetryNever:
		return event("no progress", "no progress, and retryOn=never repeats nothing; "+v.story)
	}
	return process.Record{}, false
}

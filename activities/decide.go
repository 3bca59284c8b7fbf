package activities

import (
	"context"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

const (
	// claimLockPatience outlasts a lock that was taken only in passing, as MySQL's
	// scans do. A process that stays locked for longer is live.
	claimLockPatience = 100 * time.Millisecond
	// settleLockPatience is how long an outcome waits for the application's lock.
	// After that it is recorded, and the process itself is left alone.
	settleLockPatience = time.Minute
)

// decision is what one commit does about one member.
type decision struct {
	change *process.Change
	// turn is the member's once the commit has succeeded.
	turn turn
	// wait leaves the member for another try.
	wait bool
	// effect says that the change holds the call itself.
	effect bool
}

func finish(result process.Result, change *process.Change) decision {
	return decision{change: change, turn: turn{stage: finished, result: result}}
}

// landed reports whether the last decision was committed, though its answer was lost.
func (b *batch) landed(m *member, e process.Entry) bool {
	return m.written.turn.stage == finished && e.Record.Token == b.token && e.Record.Phase != process.PhaseCalling
}

// claim checks the orphan rule again, and records the call before it is made.
func (b *batch) claim(ctx context.Context, m *member, e process.Entry, waited time.Duration) decision {
	if b.landed(m, e) {
		return decision{turn: m.written.turn, effect: m.written.effect}
	}
	sameRun := e.Record.Run == b.Run
	mine := e.Record.Phase == process.PhaseCalling && e.Record.Token == b.token
	var release *process.Change
	if mine {
		release = released(e)
	}
	switch {
	case sameRun && e.Record.Outcome != "":
		return decision{turn: turn{stage: finished, earlier: true, result: process.Result{Outcome: e.Record.Outcome, Code: e.Record.Code}}}
	case !mine && e.Record.Phase == process.PhaseCalling && (e.Claimed() || b.outage.recent()):
		if sameRun {
			return decision{wait: true}
		}
		return finish(process.Result{Outcome: process.Skipped, Held: true}, nil)
	case e.Standing == process.Locked && (waited < claimLockPatience || m.unsure && waited < settleLockPatience):
		return decision{wait: true}
	case !recoverable(e), e.Version != m.Version && !sameRun, e.Version != m.Version && mine:
		if e.Standing == process.Locked && !e.Claimed() {
			release = nil
		}
		return finish(process.Result{Outcome: process.Skipped}, release)
	case m.answer == nil && !b.mayCall(ctx, m):
		return finish(process.Result{Pending: process.PendingUntried}, release)
	case len(e.Ahead) > 0:
		return finish(process.Result{Outcome: process.Blocked}, release)
	case mine:
		e.Record = release.Record
	}

	// The version and the call are set at once: they are needed even if the commit is refused.
	m.Version = e.Version
	v := judge(e, m.policy)
	record := b.recordOf(e)
	record.Recoveries = v.recoveries
	switch {
	case v.action == "":
		record.Code, record.Cause = v.code, v.cause
		return b.end(m, e, record, v.outcome)
	case v.wait > 0:
		return finish(m.later(record, v.wait), nil)
	case v.inDoubt && !m.alone:
		return decision{turn: turn{stage: suspected}}
	}

	m.call = process.Call{
		ID: e.ID, Type: m.Type, Action: v.action, Attempt: record.Faults + 1,
		IdempotencyKey: record.IdempotencyKey, AtMostOnce: m.policy.Retry.On == process.RetryNever,
	}
	if v.action == process.ActionResume {
		m.call.Step = e.Progress.Step
	}
	if m.transactional() {
		return b.transact(m, e, record)
	}
	record = b.stamp(record, e, process.PhaseCalling)
	record.Until, record.Alone = e.Now.Add(process.Lease), m.alone
	return decision{change: &process.Change{Record: record}, turn: turn{stage: claimed, call: m.call}}
}

// transact makes the call within the commit that settles it. Such a call is
// never in doubt, so it needs no claim before it.
func (b *batch) transact(m *member, e process.Entry, record process.Record) decision {
	d := b.conclude(m, e, record)
	d.turn.call = m.call
	if m.answer == nil {
		call := m.call
		d.effect = true
		d.change.Effect = func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, m.policy.Timeout)
			defer cancel()
			defer func(began time.Time) { b.metrics.call(call.Type, time.Since(began)) }(time.Now())
			return m.policy.Target.Call(ctx, call)
		}
	}
	return d
}

// settle records how a call ended, if the claim is still this batch's.
func (b *batch) settle(m *member, e process.Entry, waited time.Duration) decision {
	switch {
	case b.landed(m, e):
		return decision{turn: m.written.turn}
	case e.Record.Phase == process.PhaseNone && m.answer != nil && m.answer.fault == nil:
		return finish(process.Result{Outcome: m.success()}, nil) // the call ended the process, and its record with it
	case e.Record.Token != b.token || e.Record.Phase != process.PhaseCalling:
		return finish(process.Result{Outcome: process.Skipped}, nil)
	case e.Standing == process.Locked && (waited < settleLockPatience || !e.Claimed()):
		return decision{wait: true}
	case m.answer == nil:
		return finish(process.Result{Pending: process.PendingUntried}, released(e))
	case m.answer.moved:
		return finish(process.Result{Outcome: process.Skipped}, released(e))
	case m.answer.fault == nil || e.Record.Progress == e.Progress && e.Standing != process.Gone:
		return b.conclude(m, e, e.Record)
	case e.Standing == process.Orphan:
		return b.conclude(m, e, b.recordOf(e)) // the call made progress before its fault
	default:
		return finish(process.Result{Outcome: process.Skipped}, released(e)) // it is the application's again
	}
}

// conclude turns a call's answer into the record and the result. A call with no
// answer yet is one that its own commit makes, and that commit means success.
func (b *batch) conclude(m *member, e process.Entry, record process.Record) decision {
	if m.answer == nil || m.answer.fault == nil {
		record.Faults, record.Code, record.Cause = 0, "", ""
		record.Recoveries++
		return b.end(m, e, record, m.success())
	}
	fault := m.answer.fault
	record.Code, record.Cause = clip(fault.Code, 100), clip(fault.Error(), process.MaxCauseBytes)
	wait := min(fault.RetryAfter, process.MaxRetryAfter)
	result := process.Result{Pending: process.PendingTurnedAway, Code: record.Code, Wait: wait}
	if !m.answer.free {
		record.Faults++
		delay, retried := m.policy.Retry.Next(record.Faults, fault.Kind)
		if !retried || m.answer.final {
			d := b.end(m, e, record, process.Failed)
			d.turn.result.Wait = wait
			return d
		}
		wait = max(wait, delay)
	}
	if !m.answer.free || wait > process.MaxWaitInPass {
		result = m.later(record, wait)
	}
	record = b.stamp(record, e, process.PhaseWaiting)
	record.Until = e.Now.Add(wait)
	return finish(result, &process.Change{Record: record})
}

// end gives the process its last outcome in this run.
func (b *batch) end(m *member, e process.Entry, record process.Record, outcome process.Outcome) decision {
	phase, mark := process.PhaseFailed, process.MarkFailed
	switch outcome {
	case process.Resumed, process.Restarted:
		phase, mark = process.PhaseRecovered, process.MarkRecovered
	case process.Terminated:
		phase, mark = process.PhaseTerminated, process.MarkTerminated
	default:
	}
	// A process that is no orphan now is the application's, and so is its state.
	if m.refusal != nil || e.Standing != process.Orphan {
		mark = process.MarkNone
	}
	record = b.stamp(record, e, phase)
	record.Outcome, record.Cause = outcome, clip(record.Cause, process.MaxCauseBytes)
	return finish(process.Result{Outcome: outcome, Code: record.Code}, &process.Change{Record: record, Mark: mark, Version: m.Version})
}

func (b *batch) stamp(record process.Record, e process.Entry, phase process.Phase) process.Record {
	record.Phase, record.At, record.Until = phase, e.Now, time.Time{}
	record.Run, record.Token, record.Outcome, record.Alone = b.Run, b.token, "", false
	return record
}

// released gives up a claim with no charge.
func released(e process.Entry) *process.Change {
	record := e.Record
	record.Phase, record.Until, record.Token, record.Alone = process.PhaseWaiting, e.Now, "", false
	return &process.Change{Record: record}
}

// later is the result for a process whose next call is due after wait.
func (m *member) later(record process.Record, wait time.Duration) process.Result {
	if wait > process.MaxWaitInPass {
		return process.Result{Outcome: process.Stored, Code: record.Code, Wait: wait}
	}
	policy := m.policy.Retry
	return process.Result{Pending: process.PendingRetry, Code: record.Code, Wait: wait, Retries: process.Retries{
		Left: policy.Count - record.Faults + 1, Interval: policy.After(record.Faults + 1), Backoff: policy.Backoff,
	}}
}

func (m *member) success() process.Outcome {
	if m.call.Action == process.ActionRestart {
		return process.Restarted
	}
	return process.Resumed
}

package activities

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// verdict is what is to become of an orphan that nobody holds.
type verdict struct {
	// action is empty where the process ends with no call.
	action process.Action
	// outcome is how it ends, if its call succeeds.
	outcome     process.Outcome
	code, cause string
	// wait is the time until its call is due.
	wait time.Duration
	// inDoubt says that a worker died during its last call, so the next must run alone.
	inDoubt bool
	// recoveries is the record's count, with that death if it is charged.
	recoveries int
}

// recoverable reports whether recovery may act on the process at all.
func recoverable(e process.Entry) bool {
	return (e.Standing == process.Orphan || e.Standing == process.Unjudged && e.Flaw != "") && !e.Parked()
}

// judge is a pure function of a process, its record and its type's policy.
func judge(e process.Entry, policy process.Policy) verdict {
	record := e.Current()
	v := verdict{inDoubt: record.Phase == process.PhaseCalling, recoveries: record.Recoveries}
	if v.inDoubt && record.Alone {
		v.recoveries++
	}
	end := func(outcome process.Outcome, code, cause string) verdict {
		return verdict{outcome: outcome, code: code, cause: cause, recoveries: v.recoveries}
	}
	level := levelOf(record, policy)
	switch {
	case e.Flaw != "":
		return end(process.Failed, "unreadable", e.Flaw)
	case len(e.Type) > process.MaxTypeBytes:
		return end(process.Failed, "unreadable", fmt.Sprintf("its type is longer than %d bytes", process.MaxTypeBytes))
	case e.Unmarked && record.Phase == process.PhaseRecovered:
		return end(record.Outcome, "", "its call has succeeded, and only its state is still to be written")
	case level == process.LevelTerminate:
		return end(process.Terminated, "", "the level of its type is terminate")
	case policy.Target == nil:
		return end(process.Manual, "manual", "its type has no target")
	case level == process.LevelManual:
		return end(process.Manual, "manual", "the level of its type is manual")
	case level == process.LevelResume && e.Caution != "" && record.Resubmission == nil:
		return end(process.Manual, "manual", e.Caution)
	case v.inDoubt && policy.Retry.On == process.RetryNever:
		return end(process.Failed, "in doubt", "in doubt: its worker died during the call, and retryOn=never repeats nothing")
	case record.Phase == process.PhaseRecovered && policy.Retry.On == process.RetryNever:
		return end(process.Failed, "no progress", "no progress: its call succeeded, and retryOn=never repeats nothing")
	case v.inDoubt && v.recoveries >= policy.MaxRecoveries:
		return end(process.Failed, "poison", fmt.Sprintf("poison: its worker died while it ran alone, and it has made no progress in %d recoveries (maxRecoveries)", v.recoveries))
	case v.recoveries >= policy.MaxRecoveries:
		return end(process.Failed, "no progress", fmt.Sprintf("no progress in %d recoveries (maxRecoveries)", v.recoveries))
	case record.Faults > policy.Retry.Count:
		return end(process.Failed, record.Code, record.Cause) // the count was lowered while it waited
	}
	v.action, v.outcome = process.ActionResume, process.Resumed
	if level == process.LevelRestart {
		v.action, v.outcome = process.ActionRestart, process.Restarted
	}
	if record.Phase == process.PhaseWaiting && record.Until.After(e.Now) {
		v.wait = record.Until.Sub(e.Now)
	}
	return v
}

// levelOf is the type's level, unless an operator has asked for a call.
func levelOf(record process.Record, policy process.Policy) process.Level {
	switch {
	case record.Resubmission == nil:
		return policy.Level
	case record.Resubmission.Restart || policy.Level == process.LevelRestart:
		return process.LevelRestart
	default:
		return process.LevelResume
	}
}

// recordOf returns the process's current record, or begins one. The
// idempotency key is derived and not drawn at random, so that it comes out the
// same if the record is lost, say in a failover.
func (a *Activities) recordOf(e process.Entry) process.Record {
	record := e.Current()
	record.Progress, record.Type = e.Progress, clip(e.Type, process.MaxTypeBytes)
	record.IdempotencyKey = cmp.Or(record.IdempotencyKey, process.Digest(a.sourceID, e.ID, e.Version, e.Record.IdempotencyKey))
	return record
}

// clip makes text of at most n bytes that any database can store.
func clip(text string, n int) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), n)], "\x00", "?"), "?")
}

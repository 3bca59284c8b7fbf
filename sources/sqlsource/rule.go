package sqlsource

import (
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// judge applies the orphan rule.
func (s *Source) judge(r *row, updated, owner string, death sql.NullInt64) error {
	m, err := parseMoment(updated, s.options.TimeZone)
	if err == nil {
		r.Updated, updated = m.at, strconv.FormatInt(m.at.UnixNano(), 10) // its text depends on the session
	}
	r.Version = process.Digest(r.Progress.State, r.Progress.Step, owner, updated, r.Type, r.SequenceKey)
	switch {
	case err != nil:
	case m.before(r.Now.Add(-s.options.StaleAfter)):
		r.abandoned, r.Reason = true, "not updated for "+roughly(r.Now.Sub(m.at))
	case death.Valid && m.before(time.UnixMilli(death.Int64)):
		r.abandoned, r.Reason = true, "its owner "+owner+" is dead"
	case r.vouched == r.Version:
		r.abandoned, r.Reason = true, "resubmitted"
	}
	r.Unmarked = r.Unmarked && s.options.RecoveredState != ""
	record := r.Current()
	tooOld := err == nil && s.options.MaxAge > 0 && m.before(r.Now.Add(-s.options.MaxAge))
	switch {
	case !r.unfinished, tooOld && record.Phase != process.PhaseCalling && record.Resubmission == nil:
		r.Standing = process.Gone
	case errors.Is(err, errNoZone):
		return err
	case errors.Is(err, errNoTime):
		r.Standing, r.Reason = process.Unjudged, err.Error()
	case err != nil:
		r.Standing, r.Flaw = process.Unjudged, "its time of last update cannot be read: "+err.Error()
	case !r.abandoned, r.Record.Phase == process.PhaseRecovered && r.Now.Sub(r.Record.At) < s.options.StaleAfter:
		r.Standing = process.Live
	default:
		r.Standing, r.Reason = process.Orphan, r.Progress.State+", "+r.Reason
	}
	return nil
}

// owesState reports a success whose row was touched or locked during the call, and not moved on.
// It is stored, since a row that was moved on and later put back would look the same.
func (s *Source) owesState(r *row, change *process.Change) bool {
	record := change.Record
	return record.Phase == process.PhaseRecovered && s.options.RecoveredState != "" && change.Effect == nil && r.unfinished && record.Progress == r.Progress
}

func roughly(d time.Duration) string {
	if d >= 48*time.Hour {
		return fmt.Sprintf("%d days", d/(24*time.Hour))
	}
	return d.Round(time.Second).String()
}

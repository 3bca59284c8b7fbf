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

func roughly(d time.Duration) string {
	if d >= 48*time.Hour {
		return fmt.Sprintf("%d days", d/(24*time.Hour))
	}
	return d.Round(time.Second).String()
}

// selectAhead returns, for each state in which a row can hold others back, the
// query for the nearest earlier row in it that does. Each is one index probe.
func (s *Source) selectAhead(q *query, settings process.Settings) (queries []string) {
	t := s.table
	if t.sequence.name == "" {
		return nil
	}
	continuing := settings.ContinuingOnError()
	// failedHolds is the condition that a failed event holds others back.
	failedHolds := func() string {
		if len(continuing.Exceptions) == 0 {
			return map[bool]string{true: "1 = 0", false: "1 = 1"}[continuing.All]
		}
		return "bp.bp_type" + map[bool]string{true: " IN ", false: " NOT IN "}[continuing.All] + list(q, continuing.Exceptions)
	}
	nearest := func(state, otherwise string) {
		text := "(SELECT " + s.textOf(t.id) + " FROM " + s.withRecords(q) + " WHERE " + t.sequence.name + " = r.r_sequence AND " +
			t.state.name + " IN " + list(q, s.valuesOf(t.state, state)) + " AND " + t.id.name + " < r.r_id AND " + s.where()
		if s.side.exist {
			text += " AND CASE WHEN bp.bp_phase = 'terminated' AND " + s.isCurrent() + " THEN 1 = 0" +
				" WHEN bp.bp_phase = 'failed' AND " + s.isCurrent() + " THEN " + failedHolds() + " ELSE " + otherwise + " END"
		}
		queries = append(queries, text+" ORDER BY "+t.id.name+" DESC LIMIT 1)")
	}
	for _, state := range s.options.UnfinishedStates {
		nearest(state, "1 = 1")
	}
	if s.options.FailedState != "" && s.side.exist {
		nearest(s.options.FailedState, "1 = 0")
	}
	return queries
}

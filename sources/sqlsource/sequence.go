package sqlsource

import (
	"github.com/bprecovery/bprecovery/process"
)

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
		return "bp_side.bp_type" + map[bool]string{true: " IN ", false: " NOT IN "}[continuing.All] + list(q, continuing.Exceptions)
	}
	// Without its alias PostgreSQL would name the text after the id column, and order by that.
	nearest := func(state, otherwise string) {
		text := "(SELECT " + s.textOf(t.id) + " AS bp_ahead FROM " + s.withRecords(q) + " WHERE " + t.sequence.name + " = bp_row.bp_r_sequence AND " +
			t.state.name + " IN " + list(q, s.valuesOf(t.state, state)) + " AND " + t.id.name + " < bp_row.bp_r_id AND " + s.where()
		if s.side.exist {
			text += " AND CASE WHEN bp_side.bp_phase = 'terminated' AND " + s.isCurrent() + " THEN 1 = 0" +
				" WHEN bp_side.bp_phase = 'failed' AND " + s.isCurrent() + " THEN " + failedHolds() + " ELSE " + otherwise + " END"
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

package sqlsource

import (
	"context"
	"slices"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

const (
	// keepSpent is how long a record outlives its use: a batch that is run again reports from it.
	keepSpent = 10 * time.Minute
	// keepForeign is how long a record is kept whose row is outside this source's
	// settings and has made no progress. It may be another deployment's.
	keepForeign = 30 * 24 * time.Hour
	tidyPage    = 1000
)

// Tidy implements process.Tidier. It deletes the records of rows that have been
// deleted or have moved on, and old rows of the nodes table.
func (s *Source) Tidy(ctx context.Context) error {
	return s.patiently(ctx, func() error { return s.tidy(ctx) })
}

func (s *Source) tidy(ctx context.Context) error {
	now, _, err := s.clock(ctx)
	if err != nil {
		return err
	}
	old := func(q *query) string {
		cutoff := now.Add(-keepSpent).UnixMilli()
		return "bp_at < " + q.bind(cutoff) + " AND bp_until < " + q.bind(cutoff)
	}
	// Failed events and tombstones come last: they are mostly kept, and a short run may not get to the end.
	for _, phases := range []string{"NOT IN", "IN"} {
		for scan := (process.Scan{Limit: tidyPage}); ; {
			rows, next, err := s.pageOfRecords(ctx, scan, func(q *query) string { return old(q) + " AND bp_phase " + phases + " ('failed', 'terminated')" })
			if err != nil {
				return err
			}
			var spent []string
			for _, r := range rows {
				if s.isSpent(r) {
					spent = append(spent, r.ID)
				}
			}
			if q := s.query(); spent != nil {
				if _, err := s.db.ExecContext(ctx, "DELETE FROM "+s.side.records+" WHERE "+s.hasRecord(q, spent)+" AND "+old(q), q.args...); err != nil {
					return err
				}
			}
			if scan.After = next; next == "" {
				break
			}
		}
	}
	q := s.query()
	_, err = s.db.ExecContext(ctx, "DELETE FROM "+s.side.nodes+" WHERE bp_table = "+q.bind(s.table.key)+
		" AND bp_until < "+q.bind(now.Add(-keepSpent).UnixMilli())+
		" AND (bp_instance <> '' OR bp_since < "+q.bind(now.Add(-keepForeign-s.options.StaleAfter).UnixMilli())+")", q.args...)
	return err
}

// isSpent judges a record that may be another deployment's, whose where, states,
// step column and StaleAfter may all differ from ours.
func (s *Source) isSpent(r *row) bool {
	age, phase, o := r.Now.Sub(r.Record.At), r.Record.Phase, s.options
	switch {
	case !r.exists:
		return true
	case r.unfinished:
		return r.Current().Phase == process.PhaseNone && age > o.StaleAfter
	case r.Record.Progress.State != r.Progress.State:
		return true
	case phase == process.PhaseFailed:
		return false
	case !r.Outside && r.Progress.State != "" && slices.Contains([]string{o.RecoveredState, o.FailedState, o.TerminatedState}, r.Progress.State):
		return true // it rests in a state that we write and never list
	}
	return phase != process.PhaseTerminated && age > keepForeign
}

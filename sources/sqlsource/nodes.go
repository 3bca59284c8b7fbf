package sqlsource

import (
	"context"
	"database/sql"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

var errNoOwner = wrong("ownerColumn", "is not set, so no row belongs to a node: name the column that holds the node's name")

// clock returns the database's time. It also says whether rows may be orphans
// early, before they are stale: within StaleAfter of a death or a resubmission.
// On the way it notes recordBytes.
func (s *Source) clock(ctx context.Context) (now time.Time, early bool, err error) {
	q, declared, size := s.query(), "NULL", "0"
	if s.side.exist {
		declared = "(SELECT MAX(bp_since) FROM " + s.side.nodes + " WHERE bp_table = " + q.bind(s.table.key) + " AND bp_instance = '')"
	}
	if s.side.exist && s.dialect == &postgres {
		size = "pg_relation_size(" + q.bind(s.side.records) + "::text::regclass)"
	}
	var milliseconds, bytes int64
	var latest sql.NullInt64
	err = s.db.QueryRowContext(ctx, "SELECT "+s.dialect.now+", "+declared+", "+size, q.args...).Scan(&milliseconds, &latest, &bytes)
	s.recordBytes.Store(bytes)
	now = time.UnixMilli(milliseconds)
	return now, latest.Valid && now.Sub(time.UnixMilli(latest.Int64)) < s.options.StaleAfter+time.Minute, err
}

var nodeKey = []string{"bp_table", "bp_node", "bp_instance"}

func (s *Source) writeNode(ctx context.Context, tx *sql.Tx, node, instance string, since, until time.Time) error {
	q := s.query()
	_, err := tx.ExecContext(ctx, "INSERT INTO "+s.side.nodes+" (bp_table, bp_node, bp_instance, bp_since, bp_until) VALUES "+
		list(q, []any{s.table.key, node, instance, since.UnixMilli(), until.UnixMilli()})+s.dialect.upsert(nodeKey, []string{"bp_until"}), q.args...)
	return err
}

// declare records that a node's rows from before a time are orphans. The empty
// node, which owns no row, records a resubmission for clock.
func (s *Source) declare(ctx context.Context, tx *sql.Tx, node string, before time.Time) error {
	if err := s.writeNode(ctx, tx, node, "", before, before); err != nil {
		return err
	}
	// A declaration never takes back a later one.
	q := s.query()
	_, err := tx.ExecContext(ctx, "UPDATE "+s.side.nodes+" SET bp_since = bp_until WHERE bp_table = "+q.bind(s.table.key)+
		" AND bp_node = "+q.bind(node)+" AND bp_instance = '' AND bp_since < bp_until", q.args...)
	return err
}

// nodeClock returns the database's time, and the earlier of what a moment is by
// that clock and by ours: the application may stamp its rows with either.
func (s *Source) nodeClock(ctx context.Context, moment time.Time) (now, earlier time.Time, err error) {
	if s.table.owner.name == "" {
		return now, earlier, errNoOwner
	}
	now, _, err = s.clock(ctx)
	if earlier = now.Add(-time.Since(moment)); moment.Before(earlier) {
		earlier = moment
	}
	return now, earlier, err
}

// DeclareDead implements process.NodeSource.
func (s *Source) DeclareDead(ctx context.Context, node string) error {
	asked := time.Now()
	return s.stopping(s.patiently(ctx, func() error {
		_, before, err := s.nodeClock(ctx, asked)
		if err != nil {
			return err
		}
		return s.inTransaction(ctx, func(tx *sql.Tx) error { return s.declare(ctx, tx, node, before) })
	}))
}

// HoldNode implements process.NodeSource.
func (s *Source) HoldNode(ctx context.Context, node, instance string, started time.Time, declare bool) (declared bool, err error) {
	err = s.patiently(ctx, func() (err error) {
		declared, err = s.holdNode(ctx, node, instance, started, declare)
		return err
	})
	return declared, s.stopping(err)
}

func (s *Source) holdNode(ctx context.Context, node, instance string, started time.Time, declare bool) (declared bool, err error) {
	now, since, err := s.nodeClock(ctx, started)
	if err != nil {
		return false, err
	}
	err = s.inTransaction(ctx, func(tx *sql.Tx) error {
		if err := s.writeNode(ctx, tx, node, instance, since, now.Add(process.Lease)); err != nil || !declare {
			return err
		}
		q := s.query()
		earlier, err := texts(ctx, tx, "SELECT bp_instance FROM "+s.side.nodes+" WHERE bp_table = "+q.bind(s.table.key)+" AND bp_node = "+q.bind(node)+
			" AND bp_instance NOT IN ('', "+q.bind(instance)+") AND bp_since <= "+q.bind(since.UnixMilli())+" AND bp_until > "+q.bind(now.UnixMilli()), q)
		if declared = err == nil && len(earlier) == 0; !declared {
			return err
		}
		return s.declare(ctx, tx, node, since)
	})
	return declared && err == nil, err
}

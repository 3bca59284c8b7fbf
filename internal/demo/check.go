package demo

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/bprecovery/bprecovery/process"
)

func unfinished(ctx context.Context, db *sql.DB, node string) (map[int64]bool, error) {
	rows, err := db.QueryContext(ctx, "SELECT id FROM orders WHERE status = 'open' AND owner = ?", node)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	ids := map[int64]bool{}
	for rows.Next() {
		var id int64
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		ids[id] = true
	}
	return ids, rows.Err()
}

// check believes the service's own tables, and holds the report against them.
func check(ctx context.Context, db *sql.DB, orders int, orphans map[int64]bool, report process.Report) error {
	rows, err := db.QueryContext(ctx, `SELECT id, status,
		(SELECT COALESCE(group_concat(step, ' ' ORDER BY rowid), '') FROM ledger WHERE order_id = id),
		(SELECT COUNT(*) FROM recovery_calls WHERE order_id = id) FROM orders`)
	if err != nil {
		return err
	}
	defer rows.Close()
	checked := 0
	for ; rows.Next(); checked++ {
		var id int64
		var status, ran string
		var calls, wantCalls int
		if err := rows.Scan(&id, &status, &ran, &calls); err != nil {
			return err
		}
		if orphans[id] {
			wantCalls = 1
		}
		if status != "done" || ran != strings.Join(steps, " ") || calls != wantCalls {
			return fmt.Errorf("the check failed: order %d is %s after the steps %q, and recovery called it %d times, where %d is right", id, status, ran, calls, wantCalls)
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	if checked != orders || report.Counts != (process.Counts{Listed: len(orphans), Resumed: len(orphans)}) {
		return fmt.Errorf("the check failed: %d of %d orders are there, and of %d unfinished ones the report says %s", checked, orders, len(orphans), report.Summary())
	}
	return nil
}

package demo

import (
	"database/sql"
	"testing"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

func TestCheckFindsEachWayToGoWrong(t *testing.T) {
	for damage, sound := range map[string]bool{
		"SELECT 1": true,
		"INSERT INTO ledger VALUES (1, 'charged')":       false,
		"DELETE FROM ledger WHERE step = 'charged'":      false,
		"UPDATE orders SET status = 'open' WHERE id = 1": false,
		"INSERT INTO recovery_calls VALUES (1)":          false,
		"INSERT INTO recovery_calls VALUES (2)":          false,
		"DELETE FROM orders WHERE id = 2":                false,
	} {
		t.Run(damage, func(t *testing.T) {
			s := service{db: testbed.SQLite(t).DB, node: firstNode}
			exec := func(statement string) {
				if _, err := s.db.Exec(statement); err != nil {
					t.Fatal(err)
				}
			}
			exec(schema + "INSERT INTO orders VALUES (1, 'open', NULL, '', 0), (2, 'open', NULL, '', 0); INSERT INTO recovery_calls VALUES (1)")
			for _, id := range []int64{1, 2} {
				if err := s.inTransaction(t.Context(), func(tx *sql.Tx) error { return s.run(tx, id, steps) }); err != nil {
					t.Fatal(err)
				}
			}
			exec(damage)
			err := check(t.Context(), s.db, 2, map[int64]bool{1: true}, process.Report{Listed: 1, Resumed: 1})
			if (err == nil) != sound {
				t.Errorf("check returned %v", err)
			}
		})
	}
}

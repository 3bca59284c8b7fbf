package sqlsource_test

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/sourcetest"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func exec(t *testing.T, db *testbed.Database, format string, args ...any) {
	t.Helper()
	if _, err := db.DB.ExecContext(t.Context(), fmt.Sprintf(format, args...)); err != nil {
		t.Fatal(err)
	}
}

func TestSuite(t *testing.T) {
	testbed.Databases(t, func(t *testing.T, db *testbed.Database) {
		for _, failedState := range []string{"", "failed"} {
			t.Run("failedState="+failedState, func(t *testing.T) { runSuite(t, db, failedState) })
		}
	})
}

func runSuite(t *testing.T, db *testbed.Database, failedState string) {
	tables := 0
	sourcetest.Run(t, func(t *testing.T, seeds []sourcetest.Seed) sourcetest.Subject {
		tables++
		options := sqlsource.Options{
			Table: fmt.Sprintf("orders_%s%d", failedState, tables), UnfinishedStates: []string{"placed", "reserved"}, StaleAfter: time.Minute,
			TypeColumn: "kind", StepColumn: "step", DocumentColumn: "document", RecoveredState: "done", FailedState: failedState,
		}
		exec(t, db, "CREATE TABLE %s (id bigint PRIMARY KEY, status varchar(20), updated_at bigint, kind text, step text, account varchar(20), document text)", options.Table)
		var ids []string
		for i, seed := range seeds {
			// Three share each time, and the states take turns, so that pages end anywhere.
			status, updated, account := options.UnfinishedStates[i%2], time.Now().Add(-time.Hour).Truncate(time.Minute).Unix()+int64(i/3), "NULL"
			switch seed.Kind {
			case process.Live:
				updated = time.Now().Unix()
			case process.Gone:
				status = "done"
			default:
			}
			if seed.SequenceKey != "" {
				options.SequenceColumn, account = "account", "'"+seed.SequenceKey+"'"
			}
			mark := "?"
			if db.Name == "postgres" {
				mark = "$1"
			}
			ids = append(ids, strconv.Itoa(i+5))
			insert := fmt.Sprintf("INSERT INTO %s VALUES (%d, '%s', %d, '%s', NULL, %s, %s)", options.Table, i+5, status, updated, seed.Type, account, mark)
			if _, err := db.DB.ExecContext(t.Context(), insert, string(seed.Document)); err != nil {
				t.Fatal(err)
			}
		}
		open := func() process.Source { return sqlsource.New(db.DB, options) }
		return sourcetest.Subject{Source: open(), IDs: ids, Reopen: open, Advance: func(id string) {
			exec(t, db, "UPDATE %s SET step = 'next', updated_at = %d WHERE id = %s", options.Table, time.Now().Unix(), id)
		}}
	})
}

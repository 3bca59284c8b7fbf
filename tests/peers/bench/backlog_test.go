package bench

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
	"github.com/bprecovery/bprecovery/worker"
)

// finishOrder, followed by an id, is the work of the statement target and of
// each peer. It counts, so that a repeat shows.
const finishOrder = "UPDATE orders SET status = 'done', finishes = finishes + 1 WHERE id = "

// backlog describes the interrupted processes. Its zero fields mean one type,
// a small document, no sequence keys and no finished rows.
type backlog struct {
	processes     int
	documentBytes int
	types         int
	// chains is how many sequence keys share the processes, in turns.
	chains int
	// rowsEach is how many rows the table has for each interrupted one.
	rowsEach int
}

// document is JSON that does not compress.
func (b backlog) document() string {
	var text strings.Builder
	for text.Len() < b.documentSize() {
		text.WriteString(rand.Text())
	}
	return `{"note":"` + text.String()[:b.documentSize()-len(`{"note":""}`)] + `"}`
}

func (b backlog) documentSize() int { return cmp.Or(b.documentBytes, 100) }

// dialects gives each one's type of time, its rows 1 to %d, and a time of yesterday that grows with them.
var dialects = map[string]struct{ timeType, textType, numbers, yesterday string }{
	"postgres": {"timestamptz", "text", "generate_series(1, %d) AS numbers(seq)", "now() - interval '1 day' + seq * interval '1 ms'"},
	"mysql":    {"datetime(6)", "mediumtext", "seq_1_to_%d", "utc_timestamp(6) - INTERVAL 1 DAY + INTERVAL seq * 1000 MICROSECOND"},
	"sqlite": {"text", "text", "(WITH RECURSIVE numbers(seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM numbers WHERE seq < %d) SELECT seq FROM numbers)",
		"strftime('%Y-%m-%d %H:%M:%f', unixepoch() - 86400 + seq / 1000.0, 'unixepoch')"},
}

// orders is a backlog in a table.
type orders struct {
	backlog
	*testbed.Database
	t *testing.T
}

// newOrders returns an empty table with the indexes that `bprecovery sql schema` recommends.
func newOrders(t *testing.T, db *testbed.Database, b backlog) orders {
	o, dialect := orders{b, db, t}, dialects[db.Name]
	o.exec(`CREATE TABLE orders (id bigint PRIMARY KEY, status varchar(20) NOT NULL, updated_at ` + dialect.timeType + ` NOT NULL,
		kind varchar(20), chain bigint, document ` + dialect.textType + `, finishes int NOT NULL DEFAULT 0)`)
	if db.Name == "postgres" {
		// Else the server would vacuum these tables during a later trial.
		t.Cleanup(func() { o.exec("DROP SCHEMA IF EXISTS public, dbos CASCADE") })
	}
	settings, err := config.Load(config.Inputs{Dir: t.TempDir(), Set: o.settings()})
	check(t, err)
	_, indexes, err := sqlsource.New(db.DB, worker.TableOptions(settings.SQL)).Schema(t.Context())
	check(t, err)
	for _, index := range indexes {
		o.exec(index)
	}
	return o
}

func (o orders) settings() []string {
	settings := []string{
		"source=sql", "sql.url=" + o.URL, "sql.table=orders", "sql.unfinishedStates=placed", "sql.staleAfter=10m",
		"sql.typeColumn=kind", "sql.documentColumn=document",
	}
	if o.Name != "postgres" {
		settings = append(settings, "sql.timeZone=UTC")
	}
	if o.chains > 0 {
		settings = append(settings, "sql.sequenceColumn=chain")
	}
	return settings
}

// fill adds all the rows in one commit.
func (o orders) fill() orders {
	dialect, each := dialects[o.Name], cmp.Or(o.rowsEach, 1)
	o.exec(fmt.Sprintf(`INSERT INTO orders (id, status, updated_at, kind, chain, document)
		SELECT seq, CASE seq %% %d WHEN 0 THEN 'placed' ELSE 'shipped' END, %s, concat('type', seq %% %d), seq %% %d, '%s' FROM %s`,
		each, dialect.yesterday, max(o.types, 1), max(o.chains, 1), o.document(), fmt.Sprintf(dialect.numbers, o.processes*each)))
	o.settle()
	return o
}

// settle gives the planner its statistics, and leaves no writing of the set-up's for the timing.
func (o orders) settle() {
	switch o.Name {
	case "postgres":
		o.exec("VACUUM ANALYZE orders")
		o.exec("CHECKPOINT")
	case "mysql":
		o.exec("ANALYZE TABLE orders")
	default:
		o.exec("ANALYZE orders")
	}
}

func (o orders) exec(statement string) {
	o.t.Helper()
	_, err := o.DB.Exec(statement)
	check(o.t, err)
}

func (o orders) number(query string) (n int) {
	o.t.Helper()
	check(o.t, o.DB.QueryRow(query).Scan(&n))
	return n
}

func (o orders) count(condition string) int {
	o.t.Helper()
	return o.number("SELECT count(*) FROM orders WHERE " + condition)
}

// wantDone checks that each interrupted row is done, with finishOrder run so often, and that no other changed.
func (o orders) wantDone(finishes int) {
	o.t.Helper()
	each := cmp.Or(o.rowsEach, 1)
	want(o.t, "rows recovered", o.count(fmt.Sprintf("id %% %d = 0 AND status = 'done' AND finishes = %d", each, finishes)), o.processes)
	want(o.t, "rows left alone", o.count("status = 'shipped' AND finishes = 0"), o.processes*(each-1))
}

// newLog returns the folder of a recovery log in which the backlog is open.
func newLog(t *testing.T, b backlog) string {
	dir, document := t.TempDir(), []byte(b.document())
	log, err := journal.Open(dir, journal.Options{})
	check(t, err)
	const perCommit = 100
	for left := b.processes; left > 0; left -= perCommit {
		check(t, log.Transact(func(tx *journal.Tx) error {
			for range min(left, perCommit) {
				if _, err := tx.Begin(journal.Start{Type: "order", Document: document}); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	check(t, log.Close())
	return dir
}

func wantLogEnded(t *testing.T, dir string) {
	log, err := journal.Open(dir, journal.Options{})
	check(t, err)
	defer log.Close()
	orphans, err := log.Orphans()
	check(t, err)
	want(t, "processes still open in the log", len(orphans), 0)
}

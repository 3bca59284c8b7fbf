package sqlsource_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
)

// shapes are backlogs in which a page might cost more the deeper it lies.
var shapes = []struct{ name, updated, sequence string }{
	{"distinct", "1700000000 + n", ""}, {"equal", "1700000000", ""}, {"chain", "1700000000 + n", "account"},
}

// backlog makes n rows, of which every second is an orphan, with the recommended indexes and an empty side table.
func (s *shop) backlog(n int, updated, sequence string) {
	s.Helper()
	s.options.SequenceColumn, s.options.UnfinishedStates, s.options.RecoveredState = sequence, []string{"open", "paid"}, "done"
	// MariaDB reads a key's whole chain to find the row ahead, so there the chains are short.
	account := s.by("'one'", "'one'", "n DIV 20")
	s.exec("CREATE TABLE orders (id bigint PRIMARY KEY, status varchar(20), updated_at %s, account varchar(20))", s.by("bigint", "timestamptz", "timestamp NULL"))
	s.exec("INSERT INTO orders SELECT n, CASE n %% 4 WHEN 1 THEN 'open' WHEN 3 THEN 'paid' ELSE 'done' END, %s(%s), %s FROM %s",
		s.by("", "to_timestamp", "FROM_UNIXTIME"), updated, account, s.numbers(n))
	_, indexes, err := sqlsource.New(s.pool, s.options).Schema(s.Context())
	s.must(err)
	for _, index := range indexes {
		s.exec("%s", index)
	}
	s.open().analyze()
}

func (s *shop) analyze() {
	s.exec("%s", s.by("ANALYZE", "VACUUM ANALYZE", "ANALYZE TABLE orders, bprecovery_state"))
}

// cursorAt returns the cursor of the last entry on the page that reaches an id.
func (s *shop) cursorAt(id int) (cursor process.Cursor) {
	s.Helper()
	for reached := 0; reached < id; {
		page, err := s.Scan(s.Context(), process.Scan{After: cursor, Limit: min(1000, (id-reached)/2+1)})
		s.must(err)
		cursor = page.Next
		reached, _ = strconv.Atoi(page.Entries[len(page.Entries)-1].ID)
	}
	return cursor
}

// park gives the orphans up to an id a failed event each.
func (s *shop) park(id int) {
	s.exec("INSERT INTO bprecovery_state SELECT '%s', CAST(id AS %s), 'failed', '', 0, 0, 'orders', status, '', '', '', %s FROM orders WHERE status <> 'done' AND id <= %d",
		s.by("main.orders", "public.orders", "orders"), s.by("text", "text", "char"), s.by(`'{"phase":"failed"}'`, `'{"phase":"failed"}'`, `JSON_OBJECT('phase', 'failed')`), id)
}

// rowsRead is the server's own count of the rows and index entries that do made it read.
func (s *shop) rowsRead(do func()) int {
	s.Helper()
	count := func() (n int) {
		if s.db.Name == "mysql" {
			return testbed.SessionCount(s, s.pool, "^Handler_(read|icp_attempts)")
		}
		_, err := s.pool.Exec("SELECT pg_stat_force_next_flush()")
		s.must(err)
		s.must(s.pool.QueryRow("SELECT (SELECT SUM(seq_tup_read) FROM pg_stat_user_tables) + (SELECT SUM(idx_tup_read) FROM pg_stat_user_indexes)").Scan(&n))
		return n
	}
	before := count()
	do()
	return count() - before
}

func TestAPageAmongZeroDatesReadsNoEarlierRows(t *testing.T) {
	t.Parallel()
	const n = 20_000
	s := newShop(t, testbed.MySQL(t))
	s.pool.SetMaxOpenConns(1)
	s.backlog(n, "1700000000", "")
	s.exec("UPDATE IGNORE orders SET updated_at = '0000-00-00'")
	s.analyze()
	scan := process.Scan{After: s.cursorAt(n / 2), Limit: 21}
	if read := s.rowsRead(func() {
		page, err := s.Scan(s.Context(), scan)
		s.equal("entries", []any{len(page.Entries), err}, []any{21, nil})
	}); read > 1000 {
		t.Errorf("the page reads %d rows", read)
	}
}

func TestWorkDoesNotGrowWithTheBacklog(t *testing.T) {
	n := 20_000
	if testbed.Long() {
		n = 400_000
	}
	for _, shape := range shapes {
		t.Run(shape.name, func(t *testing.T) {
			onServers(t, func(s *shop) {
				s.pool.SetMaxOpenConns(1)
				s.backlog(n, shape.updated, shape.sequence)
				// PostgreSQL keeps a plan from its sixth use on, and the side table is still empty.
				for i := range 8 {
					s.mark(process.PhaseCalling, "1", "3")
					s.must(s.Renew(s.Context(), "token", []string{"1", "3"}))
					s.cursorAt(4 + i)
				}
				s.exec("DELETE FROM bprecovery_state")
				cursors := []process.Cursor{"", s.cursorAt(n / 2), s.cursorAt(n - 500)}
				atMost := func(what string, most int, do func()) {
					read := s.rowsRead(do)
					if s.Logf("%s reads %d rows", what, read); read > most {
						s.Errorf("%s reads %d rows, want at most %d", what, read, most)
					}
				}
				for i, cursor := range cursors {
					if i == 1 {
						s.park(n / 4)
					}
					atMost(fmt.Sprint("page ", i), 1000, func() {
						page, err := s.Scan(s.Context(), process.Scan{After: cursor, Limit: 21})
						s.equal("entries", []any{len(page.Entries), err}, []any{21, nil})
					})
				}
				ids := []string{strconv.Itoa(n - 1), strconv.Itoa(n - 3)}
				atMost("a claim, its renewal and its settlement", 200, func() {
					s.mark(process.PhaseCalling, ids...)
					s.must(s.Renew(s.Context(), "token", ids))
					s.mark(process.PhaseRecovered, ids...)
				})
			})
		})
	}
}

func benchmarkEach(b *testing.B, name string, run func(b *testing.B, s *shop)) {
	for _, d := range []struct {
		name string
		open func(testing.TB) *testbed.Database
	}{{"sqlite", testbed.SQLite}, {"postgres", testbed.Postgres}, {"mysql", testbed.MySQL}} {
		b.Run(d.name+"/"+name, func(b *testing.B) { run(b, newShop(b, d.open(b))) })
	}
}

// BenchmarkBacklog times a page of 100, and a claim of 10, at both ends of 100,000 orphans.
func BenchmarkBacklog(b *testing.B) {
	const n = 200_000
	for _, shape := range shapes {
		benchmarkEach(b, shape.name, func(b *testing.B, s *shop) {
			s.backlog(n, shape.updated, shape.sequence)
			for _, depth := range []int{0, n - 1000} {
				scan, ids := process.Scan{After: s.cursorAt(depth), Limit: 100}, []string{}
				for i := range 10 {
					ids = append(ids, strconv.Itoa(depth+2*i+1))
				}
				b.Run(fmt.Sprint("page@", depth), func(b *testing.B) {
					for b.Loop() {
						if page, err := s.Scan(b.Context(), scan); err != nil || len(page.Entries) != scan.Limit {
							b.Fatal(len(page.Entries), err)
						}
					}
				})
				b.Run(fmt.Sprint("claim@", depth), func(b *testing.B) {
					for b.Loop() {
						if err := s.move(b.Context(), process.PhaseCalling, ids...); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		})
	}
}

// BenchmarkEmptySweep finds no orphan beside 100,000 failed events.
func BenchmarkEmptySweep(b *testing.B) {
	const n = 200_000
	for _, failedState := range []string{"", "failed"} {
		benchmarkEach(b, "failedState="+failedState, func(b *testing.B, s *shop) {
			s.options.FailedState = failedState
			s.backlog(n, shapes[0].updated, "")
			if failedState != "" {
				s.exec("UPDATE orders SET status = 'failed' WHERE status <> 'done'")
			}
			s.park(n)
			s.analyze()
			for b.Loop() {
				s.equal("orphans", len(s.scan(process.Scan{Limit: 1001})), 0)
			}
		})
	}
}

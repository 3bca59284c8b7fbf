package sqlsource_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/database"
	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
)

// shop is an application's database, and a source on it.
type shop struct {
	testing.TB
	*sqlsource.Source
	db      *testbed.Database
	pool    *sql.DB
	options sqlsource.Options
}

func newShop(t testing.TB, db *testbed.Database) *shop {
	return &shop{TB: t, db: db, pool: db.DB, options: sqlsource.Options{Table: "orders", UnfinishedStates: []string{"open"}, StaleAfter: 10 * time.Minute}}
}

func onEach(t *testing.T, test func(s *shop)) {
	t.Parallel()
	testbed.Databases(t, func(t *testing.T, db *testbed.Database) { test(newShop(t, db)) })
}

func onServers(t *testing.T, test func(s *shop)) {
	t.Parallel()
	t.Run("postgres", func(t *testing.T) { test(newShop(t, testbed.Postgres(t))) })
	t.Run("mysql", func(t *testing.T) { test(newShop(t, testbed.MySQL(t))) })
}

// by chooses by the dialect.
func (s *shop) by(sqlite, postgres, mysql string) string {
	return map[string]string{"sqlite": sqlite, "postgres": postgres, "mysql": mysql}[s.db.Name]
}

// onMySQLItself tells MySQL from MariaDB.
func (s *shop) onMySQLItself() bool {
	return s.db.Name == "mysql" && !strings.Contains(s.value("SELECT version()"), "MariaDB")
}

// quoted gives names in double quotes the dialect's own.
func (s *shop) quoted(text string) string {
	return s.by(text, text, strings.ReplaceAll(text, `"`, "`"))
}

func (s *shop) exec(format string, args ...any) {
	s.Helper()
	statement := s.quoted(fmt.Sprintf(format, args...))
	if _, err := s.db.DB.Exec(statement); err != nil {
		s.Fatalf("%.300s: %v", statement, err)
	}
}

func (s *shop) value(query string) (text string) {
	s.Helper()
	s.must(s.db.DB.QueryRow(s.quoted(query)).Scan(&text))
	return text
}

func (s *shop) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shop) equal(what string, got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Errorf("%s: got %.600s, want %.600s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func hourAgo() int64 { return time.Now().Add(-time.Hour).UnixMilli() }

// orders makes the usual table with n orphans, whose ids count from 1.
func (s *shop) orders(n int) *shop {
	s.Helper()
	s.exec("CREATE TABLE orders (id bigint PRIMARY KEY, status varchar(20), updated_at bigint, step varchar(20), owner varchar(20), account varchar(20))")
	if n > 0 {
		s.exec("INSERT INTO orders (id, status, updated_at) SELECT n, 'open', %d FROM %s", hourAgo(), s.numbers(n))
	}
	return s
}

// numbers is a table whose column n counts from 1.
func (s *shop) numbers(n int) string {
	return fmt.Sprintf(s.by("(WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < %d) SELECT n FROM c) c",
		"generate_series(1, %d) n", "JSON_TABLE(CONCAT('[0', REPEAT(',0', %d - 1), ']'), '$[*]' COLUMNS (n FOR ORDINALITY)) c"), n)
}

func (s *shop) open() *shop {
	s.Helper()
	s.Source = sqlsource.New(s.pool, s.options)
	_, err := s.Open(s.Context(), process.ReadWrite)
	s.must(err)
	return s
}

// with opens another source on the database.
func (s *shop) with(change func(*sqlsource.Options)) *shop {
	s.Helper()
	other := *s
	change(&other.options)
	return other.open()
}

func (s *shop) openStatement(text string) process.Target {
	s.Helper()
	s.Source = sqlsource.New(s.pool, s.options)
	target := s.Statement(text)
	_, err := s.Open(s.Context(), process.ReadWrite)
	s.must(err)
	return target
}

func (s *shop) connect(address string) {
	s.Helper()
	pool, err := database.Open(address, 10)
	s.must(err)
	s.Cleanup(func() { _ = pool.Close() })
	s.pool = pool
}

// connectAs makes an account with these privileges, and connects with it.
func (s *shop) connectAs(grants ...string) (account string) {
	s.Helper()
	u, err := url.Parse(s.db.URL)
	s.must(err)
	name := "user_" + u.Path[1:]
	account = s.by("", name, name+"@'127.0.0.1'")
	s.exec("CREATE USER %s %s 'secret'", account, s.by("", "PASSWORD", "IDENTIFIED BY"))
	for _, grant := range grants {
		s.exec("GRANT %s TO %s", grant, account)
	}
	u.User = url.UserPassword(name, "secret")
	s.connect(u.String())
	return account
}

func (s *shop) scan(scan process.Scan) (entries []process.Entry) {
	s.Helper()
	for range 1000 {
		page, err := s.Scan(s.Context(), scan)
		s.must(err)
		entries = append(entries, page.Entries...)
		if scan.After = page.Next; page.Next == "" {
			return entries
		}
	}
	s.Fatal("the scan does not end")
	return nil
}

// orphans pages one row at a time, so that every value has to pass through a cursor.
func (s *shop) orphans() (ids []string) {
	s.Helper()
	for _, e := range s.scan(process.Scan{Limit: 1}) {
		if e.Standing == process.Orphan {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

func (s *shop) failed() (ids []string) {
	s.Helper()
	for _, e := range s.scan(process.Scan{Limit: 1, Failed: true}) {
		ids = append(ids, e.ID)
	}
	return ids
}

func (s *shop) read(id string) (entry process.Entry) {
	s.Helper()
	s.must(s.Update(s.Context(), process.Update{IDs: []string{id}, Decide: func(e process.Entry) *process.Change { entry = e; return nil }}))
	return entry
}

var marks = map[process.Phase]process.Mark{
	process.PhaseRecovered: process.MarkRecovered, process.PhaseFailed: process.MarkFailed,
	process.PhaseTerminated: process.MarkTerminated, process.PhaseWaiting: process.MarkResubmitted,
}

func change(e process.Entry, phase process.Phase) *process.Change {
	record := process.Record{Phase: phase, Progress: e.Progress, Type: e.Type, At: e.Now, Token: "token"}
	if phase == process.PhaseCalling {
		record.Until = e.Now.Add(process.Lease)
	}
	return &process.Change{Record: record, Mark: marks[phase], Version: e.Version}
}

// move gives processes a phase, with the mark that goes with it.
func (s *shop) move(ctx context.Context, phase process.Phase, ids ...string) error {
	return s.Update(ctx, process.Update{IDs: ids, Decide: func(e process.Entry) *process.Change { return change(e, phase) }})
}

func (s *shop) mark(phase process.Phase, ids ...string) {
	s.Helper()
	s.must(s.move(s.Context(), phase, ids...))
}

// call runs a statement target as recovery does.
func (s *shop) call(ctx context.Context, target process.Target, id string, timeout time.Duration) error {
	return s.Update(ctx, process.Update{IDs: []string{id}, Decide: func(e process.Entry) *process.Change {
		c := change(e, process.PhaseRecovered)
		c.Effect = func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			return target.Call(ctx, process.Call{ID: id})
		}
		return c
	}})
}

// verdict says what recovery makes of an error.
func verdict(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.As(err, new(*process.Fault)):
		return "fault"
	case errors.As(err, new(*process.SettingError)):
		return "setting"
	}
	return "outage"
}

func (s *shop) wantSetting(err error, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if verdict(err) != "setting" || !strings.Contains(err.Error(), part) {
			s.Errorf("got %v, want a wrong setting with %q", err, part)
		}
	}
}

func (s *shop) await(what string, holds func() bool) {
	s.Helper()
	for began := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			s.Fatal("waited in vain until " + what)
		}
	}
}

package sqlsource_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
)

func (s *shop) opening(access process.Access) (string, error) {
	return sqlsource.New(s.pool, s.options).Open(s.Context(), access)
}

func TestWorkersThatStartTogetherAgree(t *testing.T) {
	onEach(t, func(s *shop) {
		s.orders(0)
		identities := make(chan string, 8)
		s.must(errors.Join(together(cap(identities), func(string) error {
			identity, err := s.opening(process.ReadWrite)
			identities <- identity
			return err
		})...))
		want, err := s.opening(process.ReadOnly)
		s.must(err)
		for range cap(identities) {
			s.equal("identity", <-identities, want)
		}

		s.exec("INSERT INTO bprecovery_state_version VALUES (2, 'x')")
		for _, access := range []process.Access{process.ReadOnly, process.ReadWrite} {
			_, err = s.opening(access)
			s.wantSetting(err, "sql.sideTable has version 2", "upgrade")
		}
	})
}

func TestAnAccountThatMayCreateNothing(t *testing.T) {
	onServers(t, func(s *shop) {
		s.options.RecoveredState = "done"
		account := s.orders(2).connectAs("SELECT ON orders")
		source := sqlsource.New(s.pool, s.options)
		check := func() error { _, err := source.Check(s.Context()); return err }
		s.wantSetting(check(), "grant UPDATE on its column status", "bprecovery sql schema")
		identity, err := source.Open(s.Context(), process.ReadOnly)
		s.equal("read-only", []any{identity, err}, []any{"", nil})

		s.exec("GRANT UPDATE (status) ON orders TO %s", account)
		_, err = s.opening(process.ReadWrite)
		s.wantSetting(err, "bprecovery sql schema")
		tables, _, err := source.Schema(s.Context())
		s.must(err)
		for _, statement := range tables {
			s.exec("%s", statement)
		}
		for _, table := range []string{"", "_nodes", "_version"} {
			s.exec("GRANT SELECT ON bprecovery_state%s TO %s", table, account)
		}
		for _, privilege := range []string{"INSERT", "UPDATE", "DELETE"} {
			s.wantSetting(check(), "sql.sideTable cannot be written")
			s.exec("GRANT %s ON bprecovery_state TO %s", privilege, account)
			s.exec("GRANT %s ON bprecovery_state_nodes TO %s", privilege, account)
		}
		s.must(check())
		s.liveThrough("1", "2")

		source.Statement("DELETE FROM orders WHERE id = :id")
		s.wantSetting(check(), "statement cannot be run")
	})
}

func TestOneScriptInTwoDatabasesMakesTwoSources(t *testing.T) {
	onEach(t, func(s *shop) {
		tables, _, err := sqlsource.New(s.orders(0).pool, s.options).Schema(s.Context())
		s.must(err)
		ids := map[string]bool{}
		for range 2 {
			for _, statement := range tables {
				s.exec("%s", statement)
			}
			ids[s.value("SELECT bp_id FROM bprecovery_state_version")] = true
			s.exec("DROP TABLE bprecovery_state_version")
		}
		s.equal("ids", len(ids), 2)
	})
}

func TestReadOnlyWritesNothing(t *testing.T) {
	onEach(t, func(s *shop) {
		readOnly := s.by("?mode=ro", "&default_transaction_read_only=on", "&tx_read_only=1")
		if s.onMySQLItself() {
			readOnly = "&transaction_read_only=1"
		}
		s.orders(2).connect(s.db.URL + readOnly)
		writer := newShop(s, s.db)
		for _, want := range []string{"[1 2]", "[2]"} {
			s.Source = sqlsource.New(s.pool, s.options)
			s.Statement("SELECT 1 FROM orders WHERE id = :id")
			_, err := s.Open(s.Context(), process.ReadOnly)
			s.must(err)
			s.equal("orphans", s.orphans(), want)
			if _, err = s.Check(s.Context()); err == nil {
				s.Error("Check finds no fault with a connection that cannot write")
			}
			writer.open().mark(process.PhaseFailed, "1")
		}
		s.equal("failed events", s.failed(), "[1]")
	})
}

// The files in testdata are never changed: every later release has to open them.
func TestASideTableOfVersion1(t *testing.T) {
	onEach(t, func(s *shop) {
		s.orders(6).exec("UPDATE orders SET status = 'failed' WHERE id = 4")
		for _, name := range []string{s.db.Name, "rows"} {
			script, err := os.ReadFile("testdata/v1/" + name + ".sql")
			s.must(err)
			for statement := range strings.SplitSeq(strings.TrimSuffix(string(script), ";\n"), ";\n") {
				_, err := s.db.DB.Exec(strings.ReplaceAll(statement, "TABLE_KEY", s.by("main.orders", "public.orders", "orders")))
				s.must(err)
			}
		}
		s.options.RecoveredState, s.options.FailedState, s.options.OwnerColumn = "done", "failed", "owner"
		identity, err := s.opening(process.ReadWrite)
		s.equal("the identity is kept", err == nil && strings.HasPrefix(identity, "sql 0123456789abcdef0123456789abcdef "), true)
		s.open()
		for i, want := range []string{"calling key1 0 0 <nil>", "waiting key2 2 0 &{true refund}", "recovered key3 0 1 <nil>", "failed key4 1 0 <nil>", "terminated  0 0 <nil>"} {
			r := s.read(fmt.Sprint(i + 1)).Current()
			s.equal("record", fmt.Sprintf("%s %s %d %d %v", r.Phase, r.IdempotencyKey, r.Faults, r.Recoveries, r.Resubmission), want)
		}
		s.exec("UPDATE orders SET owner = 'web-1', updated_at = %d WHERE id = 6", time.Now().UnixMilli())
		s.equal("orphans", s.orphans(), "[1 2 3 6]")
		s.equal("its state is still to be written", s.read("3").Unmarked, true)
		s.equal("cause", s.read("4").Record.Cause, "HTTP 500: down")
		s.mark(process.PhaseWaiting, "4")
		s.equal("the restored state", s.value("SELECT status FROM orders WHERE id = 4"), "open")
	})
}

func TestTidy(t *testing.T) {
	onEach(t, func(s *shop) {
		s.orders(12).exec("UPDATE orders SET account = CASE WHEN id > 8 THEN 'theirs' ELSE 'ours' END, step = 'first'")
		theirs := s.with(func(o *sqlsource.Options) {
			o.Where, o.StepColumn, o.RecoveredState, o.UnfinishedStates = "account = 'theirs'", "step", "retried", []string{"open", "retried"}
		})
		s.options.Where, s.options.RecoveredState, s.options.FailedState, s.options.OwnerColumn = "account = 'ours'", "done", "failed", "owner"
		s.open().mark(process.PhaseRecovered, "1")
		s.mark(process.PhaseFailed, "2", "3", "4", "5")
		s.mark(process.PhaseTerminated, "5", "6")
		s.mark(process.PhaseCalling, "7", "8")
		s.exec("DELETE FROM orders WHERE id = 3")
		s.exec("UPDATE orders SET status = 'done' WHERE id IN (4, 8)")
		theirs.mark(process.PhaseRecovered, "9")
		theirs.mark(process.PhaseFailed, "10")
		theirs.mark(process.PhaseTerminated, "11")
		theirs.mark(process.PhaseCalling, "12")
		_, err := s.HoldNode(s.Context(), "web-1", "first", time.Now(), true)
		s.must(err)

		keptAfter := func(d time.Duration) (kept []int, nodes string) {
			ms := d.Milliseconds()
			s.exec("UPDATE bprecovery_state SET bp_at = bp_at - %d, bp_until = 0", ms)
			at := time.Now().Add(-d).UTC().Format(time.RFC3339)
			s.exec("UPDATE bprecovery_state SET bp_record = REPLACE(bp_record, %s, %s)", s.by(`'"at":'`, `'"at":'`, `CONCAT(CHAR(34), 'at', CHAR(34), ':')`),
				s.by(`'"at":"`+at+`","was":'`, `'"at":"`+at+`","was":'`, `REPLACE('|at|:|`+at+`|,|was|:', '|', CHAR(34))`))
			s.exec("UPDATE bprecovery_state_nodes SET bp_since = bp_since - %d, bp_until = bp_until - %[1]d", ms)
			s.must(s.Tidy(s.Context()))
			for id := 1; id <= 12; id++ {
				if s.read(fmt.Sprint(id)).Record.Phase != process.PhaseNone {
					kept = append(kept, id)
				}
			}
			return kept, s.value("SELECT COUNT(*) FROM bprecovery_state_nodes")
		}
		s.equal("at once", fmt.Sprint(keptAfter(0)), "[1 2 3 4 5 6 7 8 9 10 11 12]2")
		s.equal("after an hour", fmt.Sprint(keptAfter(time.Hour)), "[2 6 7 9 10 11 12]1")
		s.equal("after a year", fmt.Sprint(keptAfter(365*24*time.Hour)), "[2 6 7 10 11]0")
		s.equal("their failed events", theirs.failed(), "[10]")
	})
}

func TestWrongSettingsNameTheWayOut(t *testing.T) {
	onEach(t, func(s *shop) {
		if s.db.Name == "postgres" {
			s.exec("CREATE TYPE phase AS ENUM ('open')")
		}
		s.orders(1).exec("CREATE TABLE odd (id int PRIMARY KEY, status varchar(4), phase %s, updated_at bigint, wall %s, note text, micros bigint)",
			s.by("int", "phase", "enum('open')"), s.by("datetime", "timestamp", "datetime"))
		s.exec("INSERT INTO odd VALUES (1, 'open', NULL, 1700000000, '2020-01-01 00:00:00', 'private', 1700000000000000)")
		type options = sqlsource.Options
		for want, change := range map[string]func(*options){
			"sql.staleAfter is not set|such as 10m":      func(o *options) { o.StaleAfter = 0 },
			"sql.unfinishedStates|none empty":            func(o *options) { o.UnfinishedStates = []string{""} },
			`sql.table is "od"|bprecovery init`:          func(o *options) { o.Table = "od" },
			"sql.idColumn|sql.typeColumn|one of id, sta": func(o *options) { o.IDColumn, o.TypeColumn = "key", "kind" },
			"sql.timeZone is not set|Europe/Berlin":      func(o *options) { o.UpdatedColumns = []string{"wall"} },
			"sql.updatedColumn is note|name a column":    func(o *options) { o.UpdatedColumns = []string{"note"} },
			"sql.updatedColumn is micros|10^14":          func(o *options) { o.UpdatedColumns = []string{"micros"} },
			"sql.failedState has|phase": func(o *options) {
				o.StateColumn, o.UnfinishedStates, o.FailedState = "phase", []string{s.by("1", "open", "open")}, "pen"
			},
			s.by("", "at most 4", "at most 4"):  func(o *options) { o.RecoveredState = "recovered" },
			"sql.where|what would follow WHERE": func(o *options) { o.Where = "WHERE id = 1" },
			"sql.where|semicolon":               func(o *options) { o.Where = "id = 1;" },
			"sql.where|parenthesis":             func(o *options) { o.Where = "id = 1) OR (1 = 1" },
			"sql.where has the parameter":       func(o *options) { o.Where = "id = " + s.by("?", "$1", "?") },
			"sql.sideTable|not bprecovery's":    func(o *options) { o.SideTable = "orders" },
		} {
			o := s.options
			o.Table = "odd"
			if change(&o); want == "" {
				continue
			}
			_, err := sqlsource.New(s.pool, o).Open(s.Context(), process.ReadWrite)
			s.wantSetting(err, strings.Split(want, "|")...)
			s.equal("it shows a row's text", strings.Contains(fmt.Sprint(err), "private"), false)
		}
		identity, err := s.opening(process.ReadOnly)
		s.equal("what was set up", []any{identity, err}, []any{"", nil})
	})
}

func TestATableWithNoLocksIsRefused(t *testing.T) {
	t.Parallel()
	s := newShop(t, testbed.MySQL(t)).orders(1)
	s.exec("ALTER TABLE orders ENGINE=MyISAM")
	_, err := s.opening(process.ReadWrite)
	s.wantSetting(err, "ENGINE=InnoDB")
}

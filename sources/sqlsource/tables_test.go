package sqlsource_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
)

// liveThrough takes each of the table's orphans through a failure, a resubmission and a recovery.
func (s *shop) liveThrough(want ...string) {
	s.Helper()
	ids := s.open().orphans()
	s.equal(s.options.Table+": orphans", slices.Sorted(slices.Values(ids)), slices.Sorted(slices.Values(want)))
	for i, id := range ids {
		s.mark(process.PhaseFailed, id)
		s.equal(s.options.Table+": failed events", s.failed(), []string{id})
		s.equal(s.options.Table+": beside a failed event", s.orphans(), ids[i+1:])
		s.mark(process.PhaseWaiting, id)
		s.equal(s.options.Table+": after a resubmission", s.orphans(), ids[i:])
		s.mark(process.PhaseRecovered, id)
		s.equal(s.options.Table+": a recovered row", s.read(id).Standing, process.Gone)
	}
	for _, id := range []string{"99999999999", "99999999999999999999999", "x'; --", "\x00", "\xff"} {
		s.equal(s.options.Table+": an id that was mistyped", s.read(id).Standing, process.Gone)
	}
}

func TestEveryKindOfID(t *testing.T) {
	const a, b, hexA, hexB = "00000000-0000-4000-8000-00000000000a", "f0000000-0000-4000-8000-000000000001", "0000000000004000800000000000000a", "f0000000000040008000000000000001"
	onEach(t, func(s *shop) {
		bytes := s.by("x'%s'", `'\x%s'`, "x'%s'")
		odd := []string{"", " a", "it's", `b\`, "?", "$1", "größe 😀", "007", "7", "a\nb", "%", s.quoted(`"q"`), "NULL", "{a,b}"}
		var oddLiterals []string
		for _, id := range odd {
			oddLiterals = append(oddLiterals, "'"+strings.NewReplacer("'", "''", `\`, s.by(`\`, `\`, `\\`)).Replace(id)+"'")
		}
		for i, c := range []struct {
			column        string
			literals, ids []string
		}{
			{"integer", nil, []string{"-5", "0", "9", "10", "2147483647"}},
			{"bigint", nil, []string{"-9223372036854775808", "9223372036854775806", "9223372036854775807"}},
			{s.by("", "numeric(20)", "bigint unsigned"), nil, []string{"1", "18446744073709551614", "18446744073709551615"}},
			{"decimal(38, 0)", nil, []string{"9007199254740992", "9007199254740993"}},
			{"varchar(40)", oddLiterals, odd},
			{"char(40)", []string{"'a'", "'B'"}, []string{"a", "B"}},
			{"uuid", []string{"'" + a + "'", "'" + b + "'"}, []string{a, b}},
			{"char(32)", []string{"'" + hexA + "'", "'" + hexB + "'"}, []string{hexA, hexB}},
			{s.by("blob", "bytea", "binary(16)"), []string{fmt.Sprintf(bytes, hexA), fmt.Sprintf(bytes, hexB)}, []string{a, b}},
		} {
			if c.column == "" || c.column == "uuid" && s.onMySQLItself() {
				continue
			}
			s.options.Table, s.options.FailedState, s.options.RecoveredState = fmt.Sprint("ids", i), "failed", "done"
			s.exec("CREATE TABLE %s (id %s PRIMARY KEY, status varchar(9), updated_at bigint)", s.options.Table, c.column)
			if c.literals == nil {
				c.literals = c.ids
			}
			for _, literal := range c.literals {
				s.exec("INSERT INTO %s VALUES (%s, 'open', 1700000000)", s.options.Table, literal)
			}
			s.liveThrough(c.ids...)
		}
	})
}

func TestEveryKindOfState(t *testing.T) {
	onEach(t, func(s *shop) {
		if s.db.Name == "postgres" {
			s.exec(`CREATE TYPE "State" AS ENUM ('open', 'done', 'failed')`)
		}
		for i, c := range []struct{ column, stored, open, done, failed string }{
			{s.by("text", `"State"`, "enum('done', 'open', 'failed')"), "'open'", "open", "done", "failed"},
			{"smallint", "0", "0", "1", "-1"},
			{"boolean", "false", "false", "true", ""},
			{s.by("bool", "bool", "bit(1)"), "false", "0", "1", ""},
			{"char(10)", "'open'", "open", "done", "failed"},
			{s.by("text COLLATE NOCASE", "", "varchar(9) COLLATE utf8mb4_general_ci"), "'OPEN'", "open,Open", "done", "failed"},
			{s.by("", "", "varbinary(9)"), "'open'", "open", "done", "failed"},
			{s.by("", "", "varchar(9) CHARACTER SET latin1"), "'geöffnet'", "geöffnet", "schön", "übel"},
		} {
			if c.column == "" || c.column == "uuid" && s.onMySQLItself() {
				continue
			}
			o := &s.options
			o.Table, o.UnfinishedStates, o.RecoveredState, o.FailedState = fmt.Sprint("states", i), strings.Split(c.open, ","), c.done, c.failed
			s.exec("CREATE TABLE %s (id int PRIMARY KEY, status %s, updated_at bigint)", o.Table, c.column)
			s.exec("INSERT INTO %s VALUES (1, %[2]s, 1700000000), (2, %[2]s, 1700000000), (3, NULL, 1700000000)", o.Table, c.stored)
			s.liveThrough("1", "2")
		}
	})
}

func TestNamesAsTheyAre(t *testing.T) {
	onEach(t, func(s *shop) {
		schema := s.by("main", "Sales", "Sales"+s.value(s.by("SELECT 1", "SELECT 1", "SELECT DATABASE()")))
		if s.db.Name != "sqlite" {
			s.exec(`CREATE SCHEMA "%s"`, schema)
		}
		for _, c := range []struct{ table, setting, id, state, updated, where string }{
			{`"Order"`, "order", "select", "group", "updatedAt", ""},
			{`"` + schema + `"."a.b c?"`, schema + `."a.b c?"`, "Key", "from", "it's", `"from" <> '?' /* ? ; */ -- why? it's :id`},
			{"r", "r", "t_id", "t_state", "r_updated", "r.t_id > 0"},
			{"bp", "[bp]", "r_id", "status", "t_key", "bp.r_id IN (SELECT b.r_id FROM bp b) OR 1 = 0"},
		} {
			s.exec(`CREATE TABLE %s ("%s" int PRIMARY KEY, "%s" varchar(9), "%s" bigint, account int)`, c.table, c.id, c.state, c.updated)
			s.exec("INSERT INTO %s VALUES (9, 'open', 1700000000, 1), (10, 'open', 1700000000, 1), (11, 'open', 1700000000, 1)", c.table)
			o := &s.options
			o.Table, o.IDColumn, o.StateColumn, o.UpdatedColumns, o.Where = c.setting, strings.ToUpper(c.id), "`"+c.state+"`", []string{c.updated}, s.quoted(c.where)
			o.RecoveredState, o.FailedState, o.SideTable = "done", "failed", schema+".Side"
			sequenced := s.with(func(o *sqlsource.Options) { o.SequenceColumn = "account" })
			s.equal("in sequence", sequenced.orphans(), "[9 10 11]")
			s.equal("the nearest ahead", sequenced.read("11").Ahead, "[10]")
			s.liveThrough("9", "10", "11")
		}
	})
}

func TestViewsAndPartitions(t *testing.T) {
	onServers(t, func(s *shop) {
		s.exec("CREATE TABLE orders (id int PRIMARY KEY, status varchar(9), updated_at bigint) PARTITION BY HASH (id) %s", s.by("", "", "PARTITIONS 2"))
		for i := range len(s.by("", "xx", "")) {
			s.exec("CREATE TABLE orders_%d PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER %[1]d)", i)
		}
		s.exec("CREATE VIEW high AS SELECT * FROM orders WHERE id > 2")
		s.exec("INSERT INTO orders SELECT n, 'open', 1700000000 FROM %s", s.numbers(4))
		s.options.RecoveredState, s.options.FailedState, s.options.Table = "done", "failed", "high"
		s.liveThrough("3", "4")
		s.options.Table = "orders"
		s.liveThrough("1", "2")
	})
}

func TestTheRecommendedIndexesCanBeMade(t *testing.T) {
	onEach(t, func(s *shop) {
		columns := "(id int PRIMARY KEY, status text, updated_at bigint, created_at bigint, account text)"
		for i, change := range []func(o *sqlsource.Options){
			func(o *sqlsource.Options) { o.Table += strings.Repeat("n", 60) },
			func(o *sqlsource.Options) { o.UpdatedColumns = []string{"updated_at", "created_at"} },
			func(o *sqlsource.Options) { o.SequenceColumn = "account" },
		} {
			o := s.options
			o.Table = fmt.Sprint("t", i)
			change(&o)
			s.exec("CREATE TABLE %s %s %s", o.Table, columns, s.by("", []string{"", "", "PARTITION BY HASH (id)"}[i], ""))
			source := sqlsource.New(s.pool, o)
			warnings, err := source.Check(s.Context())
			s.must(err)
			s.equal("it warns", len(warnings) > 0, true)
			for _, w := range warnings {
				s.exec("%s", w.Statement)
			}
			warnings, err = source.Check(s.Context())
			s.equal("once they are made", []any{warnings, err}, "[[] <nil>]")
		}
	})
}

func TestDocuments(t *testing.T) {
	onEach(t, func(s *shop) {
		const object = `{"a": "größe"}`
		s.exec("CREATE TABLE orders (id int PRIMARY KEY, status text, updated_at bigint, j json, jb %s, t %s, b %s)",
			s.by("text", "jsonb", "json"), s.by("text", "text", "longtext"), s.by("blob", "bytea", "longblob"))
		_, err := s.db.DB.Exec(fmt.Sprintf("INSERT INTO orders VALUES (1, 'open', 1, '%s', '%[1]s', '%[1]s', %s)", object, s.by("x'00ff'", `'\x00ff'`, "x'00ff'")))
		s.must(err)
		half := s.by("hex(zeroblob(4194304))", "repeat('0', 8388608)", "repeat('0', 8388608)")
		s.exec("INSERT INTO orders (id, t, b) VALUES (2, NULL, NULL), (3, '', ''), (4, %s, NULL)", s.by(half+" || "+half, half+" || "+half, "CONCAT("+half+", "+half+")"))
		prepare := func(column, id string) ([]byte, error) {
			call, err := s.with(func(o *sqlsource.Options) { o.DocumentColumn = column }).Prepare(s.Context(), process.Call{ID: id})
			return call.Document, err
		}
		for column, want := range map[string]string{"j": object, "jb": object, "t": object, "b": "\x00\xff"} {
			document, err := prepare(column, "1")
			s.equal(column, []any{string(document), err}, []any{want, nil})
			document, err = prepare(column, "2")
			s.equal(column+": NULL is none", document == nil && err == nil, true)
		}
		for _, column := range []string{"t", "b"} {
			document, err := prepare(column, "3")
			s.equal(column+": empty is empty", document != nil && len(document) == 0 && err == nil, true)
		}
		document, err := prepare("t", "4")
		s.equal("the largest", []any{len(document), err}, []any{process.MaxDocumentBytes, nil})
		if s.db.Name != "mysql" { // whose max_allowed_packet stores none larger
			s.exec("UPDATE orders SET t = t || 'ü' WHERE id = 4")
			_, err = prepare("t", "4")
			s.equal("one too large", verdict(err), "fault")
		}
		_, err = prepare("t", "5")
		s.equal("no row", errors.Is(err, process.ErrMoved), true)

		s.options.DocumentColumn = "t"
		s.open().exec("ALTER TABLE orders DROP COLUMN t")
		_, err = s.Prepare(s.Context(), process.Call{ID: "1"})
		s.equal("a column that was dropped", verdict(err), "setting")
	})
}

func TestALargeObjectIsADocument(t *testing.T) {
	t.Parallel()
	s := newShop(t, testbed.Postgres(t)).orders(1)
	s.exec("ALTER TABLE orders ADD lob oid DEFAULT lo_from_bytea(0, 'text')")
	s.options.DocumentColumn = "lob"
	call, err := s.open().Prepare(t.Context(), process.Call{ID: "1"})
	s.equal("document", []any{string(call.Document), err}, []any{"text", nil})
}

package sqlsource

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestParseMoment(t *testing.T) {
	for text, want := range map[string]string{
		"2024-05-01T12:00:00Z":                           "12:00:00 1s",
		" 2024-05-01 14:00:00.25+02 ":                    "12:00:00.25 10ms",
		"2024-05-01 17:30:00,5 +0530":                    "12:00:00.5 100ms",
		"2024-05-01 14:00:00.000001 +0200 CEST m=+0.003": "12:00:00.000001 1µs",
		"2024-05-01T14:00+02:00[Europe/Berlin]":          "12:00:00 1m0s",
		"2024-05-01 12:00:00 UTC":                        "12:00:00 1s",
		"1714564800":                                     "12:00:00 1s",
		"1714564800000":                                  "12:00:00 1s",
		"1714564800001":                                  "12:00:00.001 1ms",
		"1.7145648e+09":                                  "12:00:00 1s",
		"2024-05-01 12:00:00":                            "zone",
		"2024-05-01 12:00:00[Europe/Berlin]":             "unreadable",
		"2024-05-01":                                     "unreadable",
		"2024-02-30 12:00:00Z":                           "unreadable",
		"100000000000000":                                "unreadable",
		"0":                                              "none",
		"0001-01-01T00:00:00Z":                           "none",
	} {
		m, err := parseMoment(text, nil)
		got := m.at.UTC().Format("15:04:05.999999999 ") + m.precision.String()
		switch {
		case errors.Is(err, errNoZone):
			got = "zone"
		case errors.Is(err, errNoTime):
			got = "none"
		case err != nil:
			got = "unreadable"
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParseMoment(f *testing.F) {
	for _, seed := range []string{"2024-10-27 02:30:00.5", "2024-05-01T14:00+02:00[Europe/Berlin]", "1714564800.5", "2460000.5", "1e400", "infinity"} {
		f.Add(seed)
	}
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parseMoment(text, zone)
		if err != nil {
			return
		}
		if m.precision <= 0 || m.before(m.at) || !m.before(m.at.Add(time.Minute)) {
			t.Fatalf("%q has the precision %s", text, m.precision)
		}
		if year := m.at.UTC().Year(); year > 1 && year <= 9999 {
			if again, err := parseMoment(m.at.UTC().Format(time.RFC3339Nano), nil); err != nil || !again.at.Equal(m.at) {
				t.Fatalf("%q is %s, and read again %s, %v", text, m.at, again.at, err)
			}
		}
	})
}

func FuzzSplitName(f *testing.F) {
	f.Add("public", "orders")
	f.Add(`a."b`, "c`.[d] ")
	f.Fuzz(func(t *testing.T, schema, name string) {
		splitName(name) // whatever is typed, it ends
		if schema == "" || name == "" {
			return
		}
		for _, quote := range []func(string) string{written, postgres.quote, mysql.quote} {
			if gotSchema, gotName := splitName(quote(schema) + "." + quote(name)); gotSchema != schema || gotName != name {
				t.Fatalf("%q and %q come back as %q and %q", schema, name, gotSchema, gotName)
			}
		}
	})
}

func FuzzCursor(f *testing.F) {
	f.Add(true, "'2024-05-01 12:00:00'", "a \"b\"\n\xff")
	f.Fuzz(func(t *testing.T, untimed bool, time, id string) {
		want := position{untimed: untimed, begun: true, time: time, id: id}
		if got := positionOf(want.cursor()); got != want {
			t.Fatalf("%+v comes back as %+v", want, got)
		}
		if got := sqliteUnquote("'" + strings.ReplaceAll(time, "'", "''") + "'"); got != time {
			t.Fatalf("SQLite's quote of %q comes back as %q", time, got)
		}
	})
}

func TestBindID(t *testing.T) {
	for _, c := range []struct {
		dialect       *dialect
		written, want string
	}{
		{&postgres, `SELECT :id::text, x::id, ':id', ":id", E'\':id', '\', :ID ? :idx; -- :id`, `SELECT $1::text, x::id, ':id', ":id", E'\':id', '\', $2 ? :idx`},
		{&postgres, `/* /* */ :id */ $a$ ; $$ :id $a$ :id`, `/* /* */ :id */ $a$ ; $$ :id $a$ $1`},
		{&mysql, "'\\':id' `:id` 5--:id # :id\n-- :id\n; # end", "'\\':id' `:id` 5--? # :id\n-- :id\n"},
		{&sqlite, `'\' :id --:id`, `'\' ? --:id`},
		{&postgres, "SELECT :id, $1", "has the parameter $1"},
		{&mysql, "SELECT :id, ?", "has the parameter ?"},
		{&sqlite, "SELECT :id; SELECT 1", "holds several statements"},
		{&sqlite, "SELECT ':id'", "does not use :id"},
	} {
		got, err := bindID(c.written, c.dialect, &query{numbered: c.dialect.numbered})
		if got != c.want && (err == nil || !strings.HasPrefix(err.Error(), c.want)) {
			t.Errorf("%s: got %s, %v, want %s", c.written, got, err, c.want)
		}
	}
}

func FuzzBindID(f *testing.F) {
	f.Add(`UPDATE t SET a = ':id' /* ; */ WHERE id = :id; -- $a$`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, d := range []*dialect{&postgres, &mysql, &sqlite} {
			var joined strings.Builder
			for token := range tokens(text, d) {
				joined.WriteString(token)
			}
			if joined.String() != text {
				t.Fatalf("the tokens of %q make %q", text, joined.String())
			}
			literal := strings.ReplaceAll(text, "'", "''")
			if d.backslashes {
				literal = strings.ReplaceAll(literal, `\`, `\\`)
			}
			q := &query{}
			if got, err := bindID("SELECT '"+literal+"', :id", d, q); err != nil || got != "SELECT '"+literal+"', ?" || len(q.args) != 1 {
				t.Fatalf("a string of %q gives %q, %v", text, got, err)
			}
			if err := checkCondition("(a = '"+literal+"')", d); err != nil {
				t.Fatalf("a condition with a string of %q: %v", text, err)
			}
		}
	})
}

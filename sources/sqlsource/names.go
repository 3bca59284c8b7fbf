package sqlsource

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"
)

type tableName struct {
	schema, bare string
	// name is quoted. key names the table in the side table.
	name, key string
	form      form
}

// form is what sort of table the database has. The dialects' queries give these values.
type form string

const (
	view        form = "view"
	partitioned form = "partitioned"
	// partition is a part of a partitioned table.
	partition form = "partition"
	// lockless is a table of MySQL's whose engine has no transactions.
	lockless form = "lockless"
)

// namePart matches one part of a name, in any database's quotes or none.
var namePart = regexp.MustCompile("^\\s*(?:\"((?:[^\"]|\"\")*)\"|`((?:[^`]|``)*)`|\\[([^]]*)]|([^.]*?))\\s*(?:\\.|$)")

// splitName parts a name as users write it into its schema, if any, and itself.
func splitName(written string) (schema, name string) {
	for rest, parts := written, 0; rest != ""; {
		match := namePart.FindStringSubmatch(rest)
		if parts++; parts > 2 || match == nil {
			return "", written
		}
		schema, name = name, strings.ReplaceAll(match[1], `""`, `"`)+strings.ReplaceAll(match[2], "``", "`")+match[3]+match[4]
		rest = rest[len(match[0]):]
	}
	return schema, name
}

// spelled picks the candidate with that very name, or else the only one that differs in letter case alone.
func spelled[T any](candidates []T, name string, nameOf func(T) string) (T, bool) {
	alike := slices.DeleteFunc(slices.Clone(candidates), func(c T) bool { return !strings.EqualFold(nameOf(c), name) })
	if i := slices.IndexFunc(alike, func(c T) bool { return nameOf(c) == name }); i >= 0 {
		return alike[i], true
	}
	if len(alike) == 1 {
		return alike[0], true
	}
	var none T
	return none, false
}

// findTables returns the tables of a name in any letter case, or with no name all that are the application's.
func (s *Source) findTables(ctx context.Context, schema, name string) (found []tableName, err error) {
	q := s.query()
	err = each(ctx, s.db, s.dialect.find(q, schema, name), q, func(rows *sql.Rows) error {
		var t tableName
		err := rows.Scan(&t.schema, &t.bare, &t.form)
		t.name, t.key = s.dialect.quote(t.schema)+"."+s.dialect.quote(t.bare), t.schema+"."+t.bare
		found = append(found, t)
		return err
	})
	return found, err
}

func (s *Source) findTable(ctx context.Context, schema, name string) (tableName, bool, error) {
	found, err := s.findTables(ctx, schema, name)
	wanted, nameOf := name, func(t tableName) string { return t.bare }
	if schema != "" {
		wanted, nameOf = schema+"."+name, func(t tableName) string { return t.key }
	}
	t, ok := spelled(found, wanted, nameOf)
	if s.dialect == &mysql && err == nil {
		// A schema is a database there, and records must outlive a restore under another name.
		var current string
		if err = s.db.QueryRowContext(ctx, mysql.place(nil, "")).Scan(&current); current == t.schema {
			t.key = t.bare
		}
	}
	return t, ok, s.blame(err, "url", "names a database that cannot be read")
}

// namedTable finds Options.Table.
func (s *Source) namedTable(ctx context.Context) (tableName, error) {
	schema, name := splitName(s.options.Table)
	found, ok, err := s.findTable(ctx, schema, name)
	if err == nil && !ok {
		err = wrong("table", "is %q, and the database shows no such table: check the name, its schema and the privileges, or run `bprecovery init`", s.options.Table)
	}
	return found, err
}

var plainName = regexp.MustCompile(`^[\pL\d_$]*$`)

// written undoes splitName for one part of a name.
func written(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

package sqlsource

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// kind is what a column holds, as far as recovery cares.
type kind int

const (
	textKind kind = iota
	integerKind
	numberKind
	uuidKind
	binaryKind
	// enumKind is MySQL's, which takes a value that it does not have for another.
	enumKind
	zonedKind
	zonelessKind
	// dynamicKind is a column of SQLite's in which each value has its own type.
	dynamicKind
	otherKind
)

type column struct {
	// name is quoted, or an expression. It is empty for a column that is not set.
	name string
	// bare is the name as the database spells it.
	bare string
	kind kind
}

// table is the user's table, as the database describes it.
type table struct {
	tableName
	id, state, updated                           column
	processType, step, document, owner, sequence column
}

type tableName struct {
	schema, bare string
	// name is quoted. key names the table in the side table.
	name, key string
}

// namePart matches one part of a name, in any database's quotes or none.
var namePart = regexp.MustCompile("^\\s*(?:\"((?:[^\"]|\"\")*)\"|`([^`]*)`|\\[([^]]*)]|([^.]*?))\\s*(?:\\.|$)")

// splitName parts a name as users write it into its schema, if any, and itself.
func splitName(written string) (schema, name string) {
	for rest := written; rest != ""; {
		match := namePart.FindStringSubmatch(rest)
		if schema != "" || match == nil {
			return "", written
		}
		schema, name = name, strings.ReplaceAll(match[1], `""`, `"`)+match[2]+match[3]+match[4]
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

func (s *Source) findTable(ctx context.Context, schema, name string) (tableName, bool, error) {
	var found []tableName
	q := s.query()
	err := each(ctx, s.db, s.dialect.find(q, schema, name), q, func(rows *sql.Rows) error {
		var t tableName
		err := rows.Scan(&t.schema, &t.bare)
		t.name, t.key = s.dialect.quote(t.schema)+"."+s.dialect.quote(t.bare), t.schema+"."+t.bare
		found = append(found, t)
		return err
	})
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

func (s *Source) columnsOf(ctx context.Context, table string) ([]column, error) {
	rows, err := s.db.QueryContext(ctx, "SELECT * FROM "+table+" WHERE 1 = 0")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	columns := make([]column, len(types))
	for i, t := range types {
		columns[i] = column{name: s.dialect.quote(t.Name()), bare: t.Name(), kind: s.dialect.kindOf(strings.ToUpper(t.DatabaseTypeName()))}
	}
	return columns, errors.Join(err, rows.Err())
}

// describe finds the table and its columns.
func (s *Source) describe(ctx context.Context) (err error) {
	if s.dialect, err = dialectOf(ctx, s.db); err != nil {
		return err
	}
	schema, name := splitName(s.options.Table)
	found, ok, err := s.findTable(ctx, schema, name)
	if err != nil {
		return err
	}
	if !ok {
		return wrong("table", "is %q, and the database shows no such table: check the name, its schema and the privileges, or run `bprecovery init`", s.options.Table)
	}
	columns, err := s.columnsOf(ctx, found.name)
	if err != nil {
		return s.blame(err, "table", "cannot be read: grant SELECT on it")
	}
	var problems []error
	find := func(key, written string) column {
		_, name := splitName(written)
		c, ok := spelled(columns, name, func(c column) string { return c.bare })
		if !ok && written != "" {
			names := make([]string, len(columns))
			for i, c := range columns {
				names[i] = c.bare
			}
			problems = append(problems, wrong(key, "is %q, and %s has no such column: set it to one of %s", written, found.bare, strings.Join(names, ", ")))
		}
		return c
	}
	o := s.options
	s.table = table{
		tableName: found, id: find("idColumn", o.IDColumn), state: find("stateColumn", o.StateColumn),
		processType: find("typeColumn", o.TypeColumn), step: find("stepColumn", o.StepColumn), document: find("documentColumn", o.DocumentColumn),
		owner: find("ownerColumn", o.OwnerColumn), sequence: find("sequenceColumn", o.SequenceColumn),
	}
	var times []column
	for _, name := range o.UpdatedColumns {
		times = append(times, find("updatedColumn", name))
	}
	if problems != nil {
		return errors.Join(problems...)
	}
	if s.table.updated, err = s.firstTime(times); err != nil {
		return err
	}
	return s.sampleID(ctx)
}

// firstTime makes one column of those that may hold the last update.
func (s *Source) firstTime(columns []column) (column, error) {
	first := columns[0]
	var names []string
	for _, c := range columns {
		switch {
		case slices.Contains([]kind{uuidKind, binaryKind, enumKind, otherKind}, c.kind):
			return first, wrong("updatedColumn", "is %s, which holds no date with a time of day: name a timestamp, text or Unix time", c.bare)
		case c.kind != first.kind && s.dialect != &sqlite:
			return first, wrong("updatedColumn", "lists %s and %s, which have different types: list columns of one type", first.bare, c.bare)
		case c.kind == zonelessKind && s.options.TimeZone == nil:
			return first, errNoZone
		}
		names = append(names, c.name)
	}
	if len(names) > 1 {
		first.name = "COALESCE(" + strings.Join(names, ", ") + ")"
	}
	return first, nil
}

// sampleID looks at an id where the column's declared type does not say what it holds.
func (s *Source) sampleID(ctx context.Context) error {
	if s.table.id.kind != dynamicKind {
		return nil
	}
	id := s.table.id.name
	types, err := texts(ctx, s.db, "SELECT typeof("+id+") FROM "+s.table.name+" WHERE "+id+" IS NOT NULL LIMIT 1", s.query())
	if len(types) > 0 {
		s.table.id.kind = map[string]kind{"integer": integerKind, "blob": binaryKind}[types[0]]
	}
	return err
}

// textOf gives a column's value as text, or NULL for a column that is not set.
func (s *Source) textOf(c column) string {
	switch {
	case c.name == "":
		return s.dialect.text("NULL")
	case c.kind == binaryKind:
		return s.dialect.uuid(c.name)
	}
	return s.dialect.text(c.name)
}

var uuidText = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)

// valueOf undoes textOf. It reports false for text that the column cannot hold.
func (s *Source) valueOf(c column, text string) (any, bool) {
	switch {
	case c.kind == uuidKind:
		return text, uuidText.MatchString(text)
	case c.kind == integerKind:
		n, err := strconv.ParseInt(text, 10, 64)
		if s.dialect.numbered {
			return text, err == nil
		}
		if large, err := strconv.ParseUint(text, 10, 64); err == nil && uint64(n) != large && s.dialect == &mysql {
			return large, true
		}
		return n, err == nil
	case c.kind == binaryKind && !s.dialect.numbered:
		return fromHex(strings.ReplaceAll(text, "-", ""))
	case c.kind == dynamicKind:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n, true
		}
	}
	return text, true
}

func (s *Source) valuesOf(c column, texts ...string) []any {
	values := make([]any, 0, len(texts))
	for _, text := range texts {
		if value, ok := s.valueOf(c, text); ok {
			values = append(values, value)
		}
	}
	return values
}

// hasID is the condition that finds rows by their ids.
func (s *Source) hasID(q *query, ids ...string) string {
	return s.table.id.name + " IN " + list(q, s.valuesOf(s.table.id, ids...))
}

func fromHex(digits string) ([]byte, bool) {
	bytes, err := hex.DecodeString(digits)
	return bytes, err == nil
}

package sqlsource

import (
	"context"
	"errors"
	"strings"
)

// table is the user's table, as the database describes it.
type table struct {
	tableName
	id, state, updated                           column
	processType, step, document, owner, sequence column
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
		typeName := strings.ToUpper(t.DatabaseTypeName())
		columns[i] = column{name: s.dialect.quote(t.Name()), bare: t.Name(), typeName: typeName, kind: s.dialect.kindOf(typeName)}
	}
	return columns, errors.Join(err, rows.Err())
}

// describe finds the table and its columns.
func (s *Source) describe(ctx context.Context) (err error) {
	if s.dialect, err = dialectOf(ctx, s.db); err != nil {
		return err
	}
	found, err := s.namedTable(ctx)
	if err != nil {
		return err
	}
	if found.form == lockless {
		return wrong("table", "has a storage engine with no transactions or row locks, so no claim would hold: run ALTER TABLE %s ENGINE=InnoDB", found.name)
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
		tableName: found, id: find("idColumn", o.IDColumn), state: s.readable(find("stateColumn", o.StateColumn)),
		processType: s.readable(find("typeColumn", o.TypeColumn)), step: s.readable(find("stepColumn", o.StepColumn)), document: find("documentColumn", o.DocumentColumn),
		owner: s.readable(find("ownerColumn", o.OwnerColumn)), sequence: find("sequenceColumn", o.SequenceColumn),
	}
	var times []column
	for _, name := range o.UpdatedColumns {
		times = append(times, find("updatedColumn", name))
	}
	if problems != nil {
		return errors.Join(problems...)
	}
	if err := s.checkTimeColumns(times); err != nil {
		return err
	}
	s.table.updated = s.firstOf(times)
	return s.sampleID(ctx)
}

// readable keeps a name's bytes from being written in hexadecimal: people read it, and settings hold it.
func (s *Source) readable(c column) column {
	if c.kind == binaryKind && s.dialect == &mysql {
		c.kind = textKind
	}
	return c
}

func (s *Source) checkTimeColumns(columns []column) error {
	for _, c := range columns {
		switch first := columns[0]; {
		case !c.mayHoldTimes():
			return wrong("updatedColumn", "is %s, which holds no date with a time of day: name a timestamp, text or Unix time", c.bare)
		case c.kind != first.kind && s.dialect != &sqlite:
			return wrong("updatedColumn", "lists %s and %s, which have different types: list columns of one type", first.bare, c.bare)
		case c.kind == zonelessKind && s.options.TimeZone == nil:
			return errNoZone
		}
	}
	return nil
}

// firstOf makes one column of those that may hold the last update.
func (s *Source) firstOf(columns []column) column {
	first := columns[0]
	if len(columns) == 1 {
		return first
	}
	var names []string
	for _, c := range columns {
		if s.showsInSessionZone(c) { // COALESCE would pass it through that zone, and its repeated hour
			c.name, first.kind = "UNIX_TIMESTAMP("+c.name+")", numberKind
		}
		names = append(names, c.name)
	}
	first.name, first.computed = "COALESCE("+strings.Join(names, ", ")+")", true
	return first
}

// sampleID looks at an id where the column's declared type does not say what it holds.
func (s *Source) sampleID(ctx context.Context) error {
	if s.table.id.kind != dynamicKind {
		return nil
	}
	id := s.table.id.name
	types, err := texts(ctx, s.db, "SELECT typeof("+id+") FROM "+s.table.name+" WHERE "+id+" IS NOT NULL LIMIT 1", s.query())
	switch declared := s.table.id.typeName; {
	case len(types) > 0:
		s.table.id.kind = map[string]kind{"integer": integerKind, "blob": binaryKind}[types[0]]
	case strings.Contains(declared, "BLOB"), strings.Contains(declared, "BINARY"):
		s.table.id.kind = binaryKind
	}
	return err
}

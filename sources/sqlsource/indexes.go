package sqlsource

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// Schema returns the statements that create the side tables, and those that
// create the indexes that keep recovery quick on a large table. It changes nothing.
func (s *Source) Schema(ctx context.Context) (tables, indexes []string, err error) {
	s = s.draft()
	if err := s.describe(ctx); err != nil {
		return nil, nil, err
	}
	if _, err := s.nameSide(ctx); err != nil {
		return nil, nil, err
	}
	for _, index := range s.recommendedIndexes() {
		indexes = append(indexes, s.createIndex(index))
	}
	return s.migrationsAfter(0), indexes, nil
}

type index struct {
	name            string
	columns         []column
	unique, primary bool
}

// recommendedIndexes returns those that the listing and the sequence check use.
func (s *Source) recommendedIndexes() []index {
	t := s.table
	switch {
	case t.form == view:
		return nil
	case t.sequence.name != "":
		return []index{s.indexOn("_bprecovery_order", t.state, t.id), s.indexOn("_bprecovery_sequence", t.sequence, t.state, t.id)}
	case t.updated.computed && s.dialect == &mysql: // MariaDB indexes no expression
		return []index{s.indexOn("_bprecovery", t.state)}
	}
	return []index{s.indexOn("_bprecovery", t.state, t.updated, t.id)}
}

func (s *Source) indexOn(suffix string, columns ...column) index {
	const longestName = 63
	table := s.table.bare
	return index{name: strings.ToValidUTF8(table[:min(len(table), longestName-len(suffix))], "") + suffix, columns: columns}
}

func (s *Source) createIndex(index index) string {
	var names []string
	for _, c := range index.columns {
		switch {
		case c.computed:
			c.name = "(" + c.name + ")"
		case s.dialect == &mysql && (strings.HasSuffix(c.typeName, "TEXT") || strings.HasSuffix(c.typeName, "BLOB")):
			c.name += "(60)" // it indexes only the beginning of these
		}
		names = append(names, c.name)
	}
	what, table := "INDEX", s.table.name
	if index.unique {
		what = "UNIQUE INDEX"
	}
	switch {
	case s.dialect == &postgres && s.table.form != partitioned:
		what += " CONCURRENTLY"
	case s.dialect == &sqlite:
		table = s.dialect.quote(s.table.bare)
	}
	return fmt.Sprintf("CREATE %s %s ON %s (%s)", what, s.dialect.quote(index.name), table, strings.Join(names, ", "))
}

// indexesOf returns a table's indexes. Their columns have only a bare name, which is empty for an expression.
func (s *Source) indexesOf(ctx context.Context, t tableName) (found []index, err error) {
	q := s.query()
	err = each(ctx, s.db, s.dialect.indexes(q, t), q, func(rows *sql.Rows) error {
		var name, part string
		var rank int
		if err := rows.Scan(&name, &rank, &part); err != nil {
			return err
		}
		if len(found) == 0 || found[len(found)-1].name != name {
			found = append(found, index{name: name, unique: rank > 0, primary: rank > 1})
		}
		last := &found[len(found)-1]
		last.columns = append(last.columns, column{bare: part})
		return nil
	})
	return found, err
}

// beginsWith reports whether the index can do the work of one on those columns.
func (i index) beginsWith(columns []column) bool {
	return len(i.columns) >= len(columns) && slices.EqualFunc(i.columns[:len(columns)], columns, func(has, wanted column) bool {
		return wanted.computed && has.bare == "" || !wanted.computed && has.bare == wanted.bare
	})
}

func (i index) makesUnique(c column) bool {
	return i.unique && len(i.columns) == 1 && i.columns[0].bare == c.bare
}

package sqlsource

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
)

// dialect holds all that differs between the databases.
type dialect struct {
	quoteMark string
	// numbered says that parameters are $1, $2 and not ?. It also says that the
	// database finds a parameter's type itself, so ids are bound as text.
	numbered bool
	// backslashes says that they escape within every string literal.
	backslashes bool
	// now is the database's clock in Unix milliseconds.
	now string
	// lockRows follows a SELECT that locks the rows that nobody else has locked.
	// Without it the database has one writer, and a transaction locks all of it.
	lockRows  string
	isolation sql.IsolationLevel
	// The types of the side table's columns, and what follows its definition.
	keyType                func(bytes int) string
	textType, tableOptions string

	// text casts to text that compares byte by byte.
	text func(expression string) string
	// uuid writes 16 bytes as a UUID, and any others in hexadecimal.
	uuid func(expression string) string
	// timeText gives a time as text for parseMoment, and as text for bindTime.
	timeText func(c column) (moment, key string)
	// bindTime turns the latter back into a value to compare the column with.
	bindTime func(q *query, c column, key string) string
	// instant is an expression for a moment, to compare a zoned column with.
	instant func(q *query, unixSeconds int64) string
	// document selects at most limit bytes or characters of a column.
	document func(c column, limit int) string
	// joinOne joins the one row of a table that an equality on its key finds.
	joinOne func(table, alias, on string) string
	// ids binds a list in parentheses, and rows binds what follows an INSERT's columns.
	// They serve the statements of a commit, whose length differs each time.
	ids  func(q *query, values []any) string
	rows func(q *query, rows [][]any) string
	// upsert follows an INSERT, and updates these columns where the key exists.
	upsert func(key, columns []string) string
	// randomID is an expression for 32 random characters.
	randomID string
	// indexes returns the query for a table's whole indexes: a row for each column, in
	// order, with the index's name, 2 if it is the primary key or 1 if unique, and the column's name.
	indexes func(q *query, t tableName) string
	// find returns the query for the schema, name and form of tables: see findTables.
	find func(q *query, schema, name string) string
	// place returns the query for what tells this database from a copy of it.
	place func(q *query, table string) string
	// kindOf interprets a type name of the driver's.
	kindOf   func(typeName string) kind
	classify func(err error) (trouble, string)
}

// dialectOf asks the database, since a driver may be wrapped.
func dialectOf(ctx context.Context, db *sql.DB) (*dialect, error) {
	var version string
	err := db.QueryRowContext(ctx, "SELECT version()").Scan(&version)
	switch {
	case err == nil && version != "" && version[0] >= '0' && version[0] <= '9':
		return &mysql, nil
	case err == nil:
		return &postgres, nil
	case strings.Contains(err.Error(), "no such function"):
		return &sqlite, nil
	}
	return nil, err
}

func (d *dialect) quote(name string) string {
	return d.quoteMark + strings.ReplaceAll(name, d.quoteMark, d.quoteMark+d.quoteMark) + d.quoteMark
}

// query collects the parameters of a statement whose text is being put
// together. They must be bound in the order in which they stand in it.
type query struct {
	numbered bool
	args     []any
}

func (s *Source) query() *query { return &query{numbered: s.dialect.numbered} }

func (q *query) bind(value any) string {
	q.args = append(q.args, value)
	if q.numbered {
		return "$" + strconv.Itoa(len(q.args))
	}
	return "?"
}

// list binds values as a list in parentheses. An empty one matches nothing.
func list[T any](q *query, values []T) string {
	if len(values) == 0 {
		return "(NULL)"
	}
	marks := make([]string, len(values))
	for i, value := range values {
		marks[i] = q.bind(value)
	}
	return "(" + strings.Join(marks, ",") + ")"
}

func valueRows(q *query, rows [][]any) string {
	tuples := make([]string, len(rows))
	for i, row := range rows {
		tuples[i] = list(q, row)
	}
	return "VALUES " + strings.Join(tuples, ",")
}

// querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error)
}

// each runs a query and calls scan for every row.
func each(ctx context.Context, db querier, text string, q *query, scan func(*sql.Rows) error) error {
	rows, err := db.QueryContext(ctx, text, q.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// texts returns the one column of a query's rows.
func texts(ctx context.Context, db querier, text string, q *query) (values []string, err error) {
	err = each(ctx, db, text, q, func(rows *sql.Rows) error {
		var value string
		err := rows.Scan(&value)
		values = append(values, value)
		return err
	})
	return values, err
}

func leftJoin(table, alias, on string) string {
	return " LEFT JOIN " + table + " " + alias + " ON " + on
}

func onConflict(key, columns []string) string {
	return " ON CONFLICT (" + strings.Join(key, ", ") + ") DO UPDATE SET " + assignments(columns, "excluded.", "")
}

func assignments(columns []string, before, after string) string {
	parts := make([]string, len(columns))
	for i, name := range columns {
		parts[i] = name + " = " + before + name + after
	}
	return strings.Join(parts, ", ")
}

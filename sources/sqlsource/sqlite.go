package sqlsource

import (
	"fmt"
	"strconv"
	"strings"
)

var sqlite = dialect{
	name:         "SQLite",
	quoteMark:    "`", // a name in double quotes that does not exist would be read as a string
	now:          "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
	keyType:      func(int) string { return "text" },
	textType:     "text",
	tableOptions: " WITHOUT ROWID",

	text: sqliteText,
	uuid: func(expression string) string {
		return fmt.Sprintf("lower(CASE length(%[1]s) WHEN 16 THEN hex(substr(%[1]s, 1, 4)) || '-' || hex(substr(%[1]s, 5, 2)) || '-' ||"+
			" hex(substr(%[1]s, 7, 2)) || '-' || hex(substr(%[1]s, 9, 2)) || '-' || hex(substr(%[1]s, 11)) ELSE hex(%[1]s) END)", expression)
	},
	// Any column may hold any type, and quote tells which.
	timeText: func(c column) (string, string) { return sqliteText(c.name), "quote(" + c.name + ")" },
	keyValue: func(quoted string) any {
		if n, err := strconv.ParseInt(quoted, 10, 64); err == nil {
			return n
		}
		if f, err := strconv.ParseFloat(quoted, 64); err == nil {
			return f
		}
		if digits, blob := strings.CutPrefix(quoted, "X'"); blob {
			bytes, _ := fromHex(strings.TrimSuffix(digits, "'"))
			return bytes
		}
		return strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(quoted, "'"), "'"), "''", "'")
	},
	document: func(c column, limit int) string {
		return fmt.Sprintf("substr(CAST(%s AS BLOB), 1, %d)", c.name, limit)
	},
	joinOne: leftJoin,
	upsert:  onConflict,
	find: func(q *query, schema, name string) string {
		return "SELECT schema, name FROM pragma_table_list WHERE name = " + q.bind(name) + " COLLATE NOCASE" +
			" AND schema = coalesce(nullif(" + q.bind(schema) + ", ''), 'main') COLLATE NOCASE"
	},
	place: func(*query, string) string { return "SELECT file FROM pragma_database_list WHERE name = 'main'" },
	kindOf: func(typeName string) kind {
		switch {
		case strings.Contains(typeName, "INT"):
			return integerKind
		case strings.Contains(typeName, "CHAR"), strings.Contains(typeName, "TEXT"), strings.Contains(typeName, "CLOB"):
			return textKind
		}
		return dynamicKind
	},
	// The drivers share no error type, but all pass on SQLite's own words.
	classify: func(err error) (trouble, string) {
		text := err.Error()
		if strings.Contains(text, " is locked") {
			return conflict, "SQLite busy"
		}
		for _, passing := range []string{"disk I/O error", "disk is full", "unable to open", "interrupted", "out of memory", "locking protocol", "database is closed"} {
			if strings.Contains(text, passing) {
				return down, ""
			}
		}
		return refusal, "SQLite error"
	},
}

func sqliteText(expression string) string { return "CAST(" + expression + " AS TEXT)" }

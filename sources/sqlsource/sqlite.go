package sqlsource

import (
	"fmt"
	"strconv"
	"strings"
)

var sqlite = dialect{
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
	bindTime: func(q *query, _ column, key string) string { return q.bind(sqliteUnquote(key)) },
	document: func(c column, limit int) string {
		// The text is for drivers that give an empty blob as NULL.
		return fmt.Sprintf("CASE length(CAST(%[1]s AS BLOB)) WHEN 0 THEN '' ELSE substr(CAST(%[1]s AS BLOB), 1, %[2]d) END", c.name, limit)
	},
	joinOne:  leftJoin,
	ids:      list[any],
	rows:     valueRows,
	upsert:   onConflict,
	randomID: "lower(hex(randomblob(16)))",
	// An INTEGER PRIMARY KEY has no index, so the primary key is read from the table.
	indexes: func(q *query, t tableName) string {
		return "SELECT i, u, c FROM (SELECT l.name AS i, l.`unique` AS u, coalesce(c.name, '') AS c, c.seqno AS k" +
			" FROM pragma_index_list(" + q.bind(t.bare) + ", " + q.bind(t.schema) + ") l, pragma_index_info(l.name, " + q.bind(t.schema) + ") c WHERE NOT l.partial" +
			" UNION ALL SELECT '', 2, name, pk FROM pragma_table_info(" + q.bind(t.bare) + ", " + q.bind(t.schema) + ") WHERE pk > 0) ORDER BY i, k"
	},
	find: func(q *query, schema, name string) string {
		text := "SELECT schema, name, CASE type WHEN 'table' THEN '' ELSE 'view' END FROM pragma_table_list" +
			" WHERE schema = coalesce(nullif(" + q.bind(schema) + ", ''), 'main') COLLATE NOCASE"
		if name == "" {
			return text
		}
		return text + " AND name = " + q.bind(name) + " COLLATE NOCASE"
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
		if strings.Contains(text, "constraint failed") { // what follows may be a trigger's own words
			return refusal, "SQLite error"
		}
		for _, busy := range []string{"database is locked", "database table is locked", "database schema is locked"} {
			if strings.Contains(text, busy) {
				return conflict, "SQLite busy"
			}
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

func sqliteUnquote(quoted string) any {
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
}

package sqlsource

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

var postgres = dialect{
	name:      "PostgreSQL",
	quoteMark: `"`,
	numbered:  true,
	now:       "(date_part('epoch', statement_timestamp()) * 1000 - 0.5)::bigint",
	// NO KEY, so that a row is not taken for locked while another's foreign key refers to it.
	lockRows:  " FOR NO KEY UPDATE SKIP LOCKED",
	isolation: sql.LevelReadCommitted,
	keyType:   func(int) string { return `text COLLATE "C"` },
	textType:  `text COLLATE "C"`,

	text: postgresText,
	uuid: postgresText,
	timeText: func(c column) (string, string) {
		if c.kind == zonedKind || c.kind == zonelessKind {
			text := "(to_json(" + c.name + ") #>> '{}')" // ISO 8601, whatever DateStyle is
			return text, text
		}
		return postgresText(c.name), postgresText(c.name)
	},
	keyValue: asText,
	instant: func(q *query, unixSeconds int64) string {
		return q.bind(time.Unix(unixSeconds, 0).UTC().Format(time.RFC3339))
	},
	document: func(c column, limit int) string {
		if c.kind == binaryKind {
			return fmt.Sprintf("substr(%s, 1, %d)", c.name, limit)
		}
		return fmt.Sprintf("left(%s::text, %d)", c.name, limit)
	},
	// A plain join would be planned while the side table is empty, as a scan of
	// it, and that plan would be kept while the table grows.
	joinOne: func(table, alias, on string) string {
		return fmt.Sprintf(" LEFT JOIN LATERAL (SELECT * FROM %s %s WHERE %s LIMIT 1) %[2]s ON true", table, alias, on)
	},
	upsert: onConflict,
	find: func(q *query, schema, name string) string {
		return "SELECT n.nspname::text, c.relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace" +
			" WHERE c.relkind IN ('r', 'p', 'v', 'f') AND lower(c.relname) = lower(" + q.bind(name) + "::text)" +
			" AND CASE " + q.bind(schema) + "::text WHEN '' THEN pg_table_is_visible(c.oid) ELSE lower(n.nspname) = lower(" + q.bind(schema) + "::text) END"
	},
	place: func(q *query, table string) string {
		return "SELECT current_database() || ' ' || to_regclass(" + q.bind(table) + "::text)::oid::text"
	},
	kindOf: func(typeName string) kind {
		switch typeName {
		case "INT2", "INT4", "INT8":
			return integerKind
		case "NUMERIC", "FLOAT4", "FLOAT8":
			return numberKind
		case "TIMESTAMPTZ":
			return zonedKind
		case "TIMESTAMP":
			return zonelessKind
		case "UUID":
			return uuidKind
		case "BYTEA":
			return binaryKind
		case "DATE", "TIME", "TIMETZ", "INTERVAL", "BOOL":
			return otherKind
		}
		return textKind
	},
	classify: func(err error) (trouble, string) {
		answer, ok := errors.AsType[interface {
			error
			SQLState() string
		}](err)
		if !ok {
			return down, ""
		}
		state := answer.SQLState()
		switch class := state[:min(2, len(state))]; {
		case class == "40", state == "55P03":
			return conflict, "SQLSTATE " + state
		case state == "57014":
			return slow, "timeout"
		case slices.Contains([]string{"08", "28", "3D", "53", "57", "58"}, class), state == "25006", strings.HasPrefix(state, "25P0"):
			return down, "SQLSTATE " + state
		}
		return refusal, "SQLSTATE " + state
	},
}

func postgresText(expression string) string { return "(" + expression + `::text COLLATE "C")` }

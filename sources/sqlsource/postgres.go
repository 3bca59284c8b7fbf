package sqlsource

import (
	"database/sql"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"
)

var postgres = dialect{
	quoteMark: `"`,
	numbered:  true,
	now:       "(date_part('epoch', statement_timestamp()) * 1000 - 0.5)::bigint",
	// NO KEY, so that a row is not taken for locked while another's foreign key refers to it.
	lockRows:  " FOR NO KEY UPDATE SKIP LOCKED",
	isolation: sql.LevelReadCommitted,
	keyType:   func(int) string { return `text COLLATE "C"` },
	textType:  `text COLLATE "C"`,

	text: postgresText,
	uuid: func(expression string) string {
		return postgresText(fmt.Sprintf("(CASE length(%[1]s) WHEN 16 THEN encode(%[1]s, 'hex')::uuid::text ELSE encode(%[1]s, 'hex') END)", expression))
	},
	timeText: func(c column) (string, string) {
		if c.kind == zonedKind || c.kind == zonelessKind {
			text := "(to_json(" + c.name + ") #>> '{}')" // ISO 8601, whatever DateStyle is
			return text, text
		}
		return postgresText(c.name), postgresText(c.name)
	},
	bindTime: func(q *query, _ column, key string) string { return q.bind(key) },
	instant: func(q *query, unixSeconds int64) string {
		return q.bind(time.Unix(unixSeconds, 0).UTC().Format(time.RFC3339))
	},
	document: func(c column, limit int) string {
		if c.typeName == "OID" { // a large object, as Hibernate stores a @Lob
			return fmt.Sprintf("lo_get(%s, 0, %d)", c.name, limit)
		}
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
	ids:      paddedList,
	rows:     unnestedRows,
	upsert:   onConflict,
	randomID: "md5(random()::text || clock_timestamp()::text)",
	indexes: func(q *query, t tableName) string {
		return "SELECT c.relname::text, i.indisunique::int + i.indisprimary::int, COALESCE(a.attname::text, '')" +
			" FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid CROSS JOIN generate_series(0, i.indnkeyatts - 1) k" +
			" LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k]" +
			" WHERE i.indrelid = to_regclass(" + q.bind(t.name) + "::text) AND i.indisvalid AND i.indpred IS NULL ORDER BY 1, k"
	},
	find: func(q *query, schema, name string) string {
		text := "SELECT n.nspname::text, c.relname::text," +
			" CASE WHEN c.relkind IN ('v', 'f') THEN 'view' WHEN c.relkind = 'p' THEN 'partitioned' WHEN c.relispartition THEN 'partition' ELSE '' END" +
			" FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('r', 'p', 'v', 'f') AND "
		if name == "" {
			return text + "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
		}
		return text + "lower(c.relname) = lower(" + q.bind(name) + `::text COLLATE "C")` +
			" AND CASE " + q.bind(schema) + "::text WHEN '' THEN pg_table_is_visible(c.oid) ELSE lower(n.nspname) = lower(" + q.bind(schema) + `::text COLLATE "C") END`
	},
	place: func(q *query, table string) string {
		return "SELECT current_database() || ' ' || to_regclass(" + q.bind(table) + "::text)::oid::text"
	},
	kindOf: func(typeName string) kind {
		switch typeName {
		case "INT2", "INT4", "INT8":
			return integerKind
		case "NUMERIC", "FLOAT8":
			return numberKind
		case "TIMESTAMPTZ":
			return zonedKind
		case "TIMESTAMP":
			return zonelessKind
		case "UUID":
			return uuidKind
		case "BYTEA":
			return binaryKind
		case "DATE", "TIME", "TIMETZ", "INTERVAL", "BOOL", "FLOAT4":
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
		case state == "26000", state == "42P05": // a pooler has changed the session under a prepared statement
			return conflict, "SQLSTATE " + state
		case state == "0A000" && strings.Contains(err.Error(), "cached plan"): // the table was altered, and the driver now prepares anew
			return conflict, "SQLSTATE " + state
		}
		return refusal, "SQLSTATE " + state
	},
}

// sizedRecords names the side table in a statement that looks records up. PostgreSQL
// keeps a plan that scans it, made while it was small, until autovacuum next comes
// by. So the text changes, and is planned anew, each time that the table grows fourfold.
func (s *Source) sizedRecords() string {
	const small = 128 << 10
	if class := (bits.Len64(uint64(s.recordBytes.Load()/small)) + 1) / 2; class > 0 {
		return fmt.Sprintf("%s /* size %d */", s.side.records, class)
	}
	return s.side.records
}

// paddedList repeats the last value, to a length that is a power of four. Each
// connection parses and plans each text anew, which costs more than running it.
func paddedList(q *query, values []any) string {
	if len(values) == 0 {
		return list(q, values)
	}
	length := 1
	for length < len(values) {
		length *= 4
	}
	return list(q, slices.Concat(values, slices.Repeat(values[len(values)-1:], length-len(values))))
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// unnestedRows has one text for any number of rows of strings and integers.
// Each column is an array literal, which any driver can bind.
func unnestedRows(q *query, rows [][]any) string {
	columns, elements := make([]string, len(rows[0])), make([]string, len(rows))
	for c := range columns {
		typeName := "bigint"
		for r, row := range rows {
			if text, ok := row[c].(string); ok {
				typeName, elements[r] = "text", `"`+arrayEscapes.Replace(text)+`"`
			} else {
				elements[r] = fmt.Sprint(row[c])
			}
		}
		columns[c] = q.bind("{"+strings.Join(elements, ",")+"}") + "::text::" + typeName + "[]"
	}
	return "SELECT * FROM unnest(" + strings.Join(columns, ", ") + ")"
}

func postgresText(expression string) string { return "(" + expression + `::text COLLATE "C")` }

package sqlsource

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// mysql serves MySQL from 8 and MariaDB from 10.6.
var mysql = dialect{
	quoteMark:    "`",
	backslashes:  true,
	now:          "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)",
	lockRows:     " FOR UPDATE SKIP LOCKED",
	isolation:    sql.LevelReadCommitted,
	keyType:      func(bytes int) string { return fmt.Sprintf("varbinary(%d)", bytes) },
	textType:     "longblob",
	tableOptions: " ENGINE=InnoDB ROW_FORMAT=DYNAMIC",

	text: mysqlText,
	uuid: func(expression string) string {
		return mysqlText(fmt.Sprintf("LOWER(IF(LENGTH(%[1]s) = 16, INSERT(INSERT(INSERT(INSERT(HEX(%[1]s), 9, 0, '-'), 14, 0, '-'), 19, 0, '-'), 24, 0, '-'), HEX(%[1]s)))", expression))
	},
	timeText: func(c column) (string, string) {
		if c.kind == zonedKind { // see showsInSessionZone
			unix := "COALESCE(UNIX_TIMESTAMP(" + c.name + "), 0)"
			return mysqlText("IF(" + c.name + " IS NULL, NULL, " + unix + ")"), mysqlText("CONCAT(" + c.name + ", '@', " + unix + ")")
		}
		return mysqlText(c.name), mysqlText(c.name)
	},
	bindTime: mysqlTime,
	instant:  func(q *query, unixSeconds int64) string { return "FROM_UNIXTIME(" + q.bind(unixSeconds) + ")" },
	document: func(c column, limit int) string { return fmt.Sprintf("LEFT(%s, %d)", c.name, limit) },
	joinOne:  leftJoin,
	ids:      list[any],
	rows:     valueRows,
	upsert: func(_, columns []string) string {
		return " ON DUPLICATE KEY UPDATE " + assignments(columns, "VALUES(", ")")
	},
	randomID: "REPLACE(UUID(), '-', '')",
	indexes: func(q *query, t tableName) string {
		return "SELECT index_name, (non_unique = 0) + (index_name = 'PRIMARY'), COALESCE(column_name, '') FROM information_schema.statistics" +
			" WHERE table_schema = " + q.bind(t.schema) + " AND table_name = " + q.bind(t.bare) + " ORDER BY index_name, seq_in_index"
	},
	find: func(q *query, schema, name string) string {
		text := "SELECT table_schema, table_name, CASE WHEN table_type = 'VIEW' THEN 'view'" +
			" WHEN engine IN ('MyISAM', 'Aria', 'MEMORY', 'CSV', 'ARCHIVE', 'MRG_MyISAM') THEN 'lockless' ELSE '' END FROM information_schema.tables WHERE "
		if name != "" {
			text += "LOWER(table_name) = LOWER(" + q.bind(name) + ") AND "
		}
		if schema == "" { // a plain equality spares the server a look into every other database
			return text + "table_schema = DATABASE()"
		}
		return text + "LOWER(table_schema) = LOWER(" + q.bind(schema) + ")"
	},
	place: func(*query, string) string { return "SELECT COALESCE(DATABASE(), '')" },
	kindOf: func(typeName string) kind {
		switch {
		case strings.HasSuffix(typeName, "INT"), typeName == "BIT":
			return integerKind
		case typeName == "DECIMAL", typeName == "DOUBLE":
			return numberKind
		case typeName == "TIMESTAMP":
			return zonedKind
		case typeName == "DATETIME":
			return zonelessKind
		case strings.HasSuffix(typeName, "BINARY"), strings.HasSuffix(typeName, "BLOB"):
			return binaryKind
		case typeName == "ENUM":
			return enumKind
		case slices.Contains([]string{"DATE", "TIME", "YEAR", "FLOAT"}, typeName):
			return otherKind
		}
		return textKind
	},
	classify: func(err error) (trouble, string) {
		match := mysqlError.FindStringSubmatch(err.Error())
		if match == nil {
			return down, ""
		}
		number, _ := strconv.Atoi(match[1]) // the pattern allows digits only
		switch code := "MySQL error " + match[1]; {
		case number == 1205, number == 1213, number == 1020:
			return conflict, code
		case number == 1969, number == 3024:
			return slow, "timeout"
		case strings.HasPrefix(match[2], "08"), slices.Contains(mysqlPassing, number):
			return down, code
		default:
			return refusal, code
		}
	},
}

// mysqlError matches the driver's errors, whose type this package may not import.
var mysqlError = regexp.MustCompile(`Error (\d{1,5})(?: \((\w{5})\))?:`)

// mysqlPassing holds the errors of a server that is short of something,
// stopping, read-only in a failover, or not letting us in for now.
var mysqlPassing = []int{1021, 1030, 1037, 1038, 1041, 1045, 1049, 1114, 1129, 1135, 1180, 1203, 1226, 1290, 1317, 1792, 1836, 1927, 3100, 3101, 4031}

// limited has MariaDB end a statement at ctx's deadline. The driver only hangs up,
// and the server would go on holding the row's lock. To MySQL it is a comment.
func (d *dialect) limited(ctx context.Context, statement string) string {
	deadline, ok := ctx.Deadline()
	if !ok || d != &mysql {
		return statement
	}
	return fmt.Sprintf("/*M! SET STATEMENT max_statement_time = %.3f FOR */ %s", max(time.Until(deadline), time.Millisecond).Seconds(), statement)
}

var notDigits = strings.NewReplacer("-", "", " ", "", ":", "")

// mysqlTime binds a time that the column holds. MySQL stores dates such as
// 0000-00-00 and 2020-02-30 that it refuses in a comparison, unless they come as numbers.
func mysqlTime(q *query, c column, text string) string {
	if _, err := time.Parse(time.DateTime, text); err != nil && (c.kind == zonedKind || c.kind == zonelessKind) {
		return "CAST(" + q.bind(notDigits.Replace(text)) + " AS DECIMAL(20, 6))"
	}
	return q.bind(text)
}

func mysqlText(expression string) string {
	return "CAST(CAST(" + expression + " AS CHAR CHARACTER SET utf8mb4) AS BINARY)"
}

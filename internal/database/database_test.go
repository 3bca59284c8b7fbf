package database_test

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/bprecovery/bprecovery/internal/database"
	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func open(t *testing.T, url string) *sql.DB {
	t.Helper()
	db, err := database.Open(url, 10)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func exec(t *testing.T, db *sql.DB, statement string) {
	t.Helper()
	if _, err := db.Exec(statement); err != nil {
		t.Fatal(err)
	}
}

func value[T any](t *testing.T, db *sql.DB, query string, args ...any) (v T) {
	t.Helper()
	if err := db.QueryRow(query, args...).Scan(&v); err != nil {
		t.Fatal(err)
	}
	return v
}

// edited returns the database's URL after a change.
func edited(t *testing.T, db *testbed.Database, edit func(*url.URL)) string {
	t.Helper()
	u, err := url.Parse(db.URL)
	if err != nil {
		t.Fatal(err)
	}
	edit(u)
	return u.String()
}

func TestABadURLNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "is not set",
		"host=db password=SECRET": "known kind",
		"SECRET:x@tcp(db)/shop":   "known kind",
		"jdbc:postgresql://db/shop?password=SECRET":                   "JDBC",
		"postgres:me:SECRET@db/shop":                                  "lacks the //",
		"postgres://me:12/SECRET@db/shop":                             "%2F",
		"postgres://me:a?SECRET@db/shop":                              "%3F",
		"postgres://me:a#SECRET@db/shop":                              "%23",
		"postgres://me:%SECRET@db/shop":                               "%25",
		"postgres://db/shop?password=a&SECRET":                        "%26",
		"postgres://me:SECRET/shop":                                   "lacks the @HOST",
		"postgres://me:SECRET@db:99999/shop":                          "65535",
		"postgres://me:SECRET@db/shop?sslmode=yes&sslpassword=SECRET": "sslmode is invalid",
		"mysql://me:SECRET@tcp(db)/shop":                              "without tcp(",
		"mysql://me:SECRET@db":                                        "names no database",
		"mysql://me:SECRET@db/shop?ssl-mode=yes":                      "VERIFY_IDENTITY",
		"mysql://me:SECRET@db/shop?ssl-mode=VERIFY_CA":                "ssl-ca=FILE",
		"mysql://me:SECRET@db/shop?ssl-ca=missing.pem":                "missing.pem",
		"mysql://me:SECRET@db/shop?ssl-ca=database.go":                "holds no certificate",
		"mysql://me:SECRET@db/shop?ssl-cert=client.pem":               "ssl-key",
		"mysql://me:SECRET@db/shop?timeout=soon":                      "soon",
		"mysql://me:SECRET@db/shop?strict=true":                       "remove it",
		"sqlite:":                                                     "names no file",
		"sqlite:.":                                                    "folder",
		"sqlite:missing.db":                                           "does not exist",
	} {
		_, err := database.Open(text, 1)
		setting, ok := errors.AsType[*process.SettingError](err)
		if !ok || setting.Key != "sql.url" || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("Open(%q) = %v, want an error of sql.url with %q and no password", text, err, want)
		}
	}
}

func FuzzNoErrorShowsThePassword(f *testing.F) {
	for _, middle := range []string{"", "/", "?", "#", "@", "%", ":", "`: ", "?a=", "@a/", " \n", "]"} {
		f.Add(middle)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		for _, scheme := range []string{"postgres", "mysql"} {
			_, err := database.Open(scheme+"://me:SECRET"+middle+"SECRET@127.0.0.1/shop?sslmode=wrong", 1)
			if err == nil || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("%s: %v", scheme, err)
			}
		}
	})
}

func TestAPasswordMayHoldAnyCharacter(t *testing.T) {
	const password = `p@ss:/?#&%+ ü"`
	servers(t, func(t *testing.T, db *testbed.Database) {
		user := "odd_" + filepath.Base(edited(t, db, func(u *url.URL) { u.RawQuery = "" }))
		if db.Name == "postgres" {
			exec(t, db.DB, "CREATE USER "+user+" PASSWORD '"+password+"'")
		} else {
			exec(t, db.DB, "CREATE USER "+user+" IDENTIFIED BY '"+password+"'")
			exec(t, db.DB, "GRANT SELECT ON *.* TO "+user)
		}
		inLogin := edited(t, db, func(u *url.URL) { u.User = url.UserPassword(user, password) })
		inQuery := edited(t, db, func(u *url.URL) {
			u.User = nil
			u.RawQuery += "&user=" + user + "&password=" + strings.ReplaceAll(url.QueryEscape(password), "+", "%20")
		})
		unescapedAt := strings.Replace(inLogin, "%40", "@", 1)
		for _, text := range []string{inLogin, inQuery, unescapedAt, " " + inLogin + "\r\n"} {
			if err := open(t, text).Ping(); err != nil {
				t.Errorf("%q: %v", text, err)
			}
		}
	})
}

func servers(t *testing.T, test func(*testing.T, *testbed.Database)) {
	t.Run("postgres", func(t *testing.T) { test(t, testbed.Postgres(t)) })
	t.Run("mysql", func(t *testing.T) { test(t, testbed.MySQL(t)) })
}

func TestThePoolKeepsAConnectionForEachThread(t *testing.T) {
	file := testbed.SQLite(t)
	for threads, want := range map[int]int{10: 14, 500: 32} {
		db, err := database.Open(file.URL, threads)
		if err != nil {
			t.Fatal(err)
		}
		if opened := db.Stats().OpenConnections; opened != 0 {
			t.Errorf("Open made %d connections", opened)
		}
		conns := make([]*sql.Conn, db.Stats().MaxOpenConnections)
		for i := range conns {
			if conns[i], err = db.Conn(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		for _, conn := range conns {
			_ = conn.Close()
		}
		if idle := db.Stats().Idle; idle != want || len(conns) != 32 {
			t.Errorf("%d threads: %d of %d connections kept, want %d of 32", threads, idle, len(conns), want)
		}
		_ = db.Close()
	}
}

func TestPostgresPreparesOnADirectConnection(t *testing.T) {
	db := testbed.Postgres(t).DB
	if value[int](t, db, "SELECT count(*) FROM pg_prepared_statements WHERE $1", true) == 0 {
		t.Error("the query was not a named prepared statement")
	}
}

func TestPostgresWorksBehindPgBouncer(t *testing.T) {
	pooled := testbed.PgBouncer(t, testbed.Postgres(t))
	hammer := func(db *sql.DB) error {
		var group errgroup.Group
		for range 10 {
			group.Go(func() error {
				for i := range 30 {
					var got int
					if err := db.QueryRow(fmt.Sprintf("SELECT $1::int + %d", i%3), i).Scan(&got); err != nil {
						return err
					}
					if got != i+i%3 {
						return fmt.Errorf("got %d, the answer to another query", got)
					}
				}
				return nil
			})
		}
		return group.Wait()
	}
	if err := hammer(open(t, pooled.URL)); err != nil {
		t.Error(err)
	}
	if hammer(open(t, pooled.URL+"&default_query_exec_mode=cache_statement")) == nil {
		t.Log("this PgBouncer keeps track of prepared statements itself, as those since 1.21 can")
	}
}

func TestMySQLPreparesNothingAndKeepsTheTimeZone(t *testing.T) {
	db := testbed.MySQL(t).DB
	const text = `it's \ "text"`
	if got := value[string](t, db, "SELECT ?", text); got != text {
		t.Errorf("got %q", got)
	}
	if n := testbed.SessionCount(t, db, "^Com_stmt_prepare$"); n != 0 {
		t.Errorf("%d statements were prepared", n)
	}
	if !value[bool](t, db, "SELECT @@session.time_zone = @@global.time_zone") {
		t.Error("the session's time zone was changed")
	}
}

func TestSQLitePaths(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	const name = "my 100% #1.db"
	if err := os.WriteFile(name, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	exec(t, open(t, "sqlite:"+name), "CREATE TABLE orders AS SELECT 7 AS id")
	absolute := filepath.Join(dir, name)
	for _, text := range []string{"sqlite:./" + name, "sqlite://" + name, "SQLite:" + absolute, "sqlite://" + absolute} {
		db := open(t, text)
		if id := value[int](t, db, "SELECT id FROM orders"); id != 7 {
			t.Errorf("%s: id %d", text, id)
		}
		if mode := value[string](t, db, "PRAGMA journal_mode"); mode != "delete" {
			t.Errorf("%s: the journal mode became %s", text, mode)
		}
	}

	db := open(t, "sqlite:"+name+"?mode=rwc")
	if err := os.Remove(name); err != nil {
		t.Fatal(err)
	}
	if err := db.Ping(); !database.Refused(err) {
		t.Errorf("with the file gone: %v, want a refusal", err)
	}
	if _, err := os.Stat(name); err == nil {
		t.Error("the missing file was created")
	}
}

func TestSQLiteWritersWaitForEachOther(t *testing.T) {
	db := testbed.SQLite(t).DB
	exec(t, db, "CREATE TABLE counter AS SELECT 0 AS n")
	var group errgroup.Group
	for range 20 {
		group.Go(func() error {
			tx, err := db.Begin()
			if err != nil {
				return err
			}
			defer tx.Rollback()
			var n int
			if err := tx.QueryRow("SELECT n FROM counter").Scan(&n); err != nil {
				return err
			}
			if _, err := tx.Exec("UPDATE counter SET n = ?", n+1); err != nil {
				return err
			}
			return tx.Commit()
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if n := value[int](t, db, "SELECT n FROM counter"); n != 20 {
		t.Errorf("counted to %d, want 20", n)
	}
}

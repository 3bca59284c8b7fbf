package testbed

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
)

// mysql is MariaDB, unless BPRECOVERY_TEST_MYSQLD gives the path of MySQL's own
// server. That is not looked for, since MariaDB installs a mysqld too.
var mysql = func() *engine {
	if path := os.Getenv("BPRECOVERY_TEST_MYSQLD"); path != "" {
		return &engine{programs: []string{path}, setUp: func(dir string, port int, paths []string) (*instance, error) {
			return setUpMySQL(dir, port, paths[0], paths[0], "--initialize-insecure", "--innodb-redo-log-capacity=32M", "--loose-mysqlx=OFF")
		}}
	}
	return &engine{programs: []string{"mariadbd", "mariadb-install-db"}, setUp: func(dir string, port int, paths []string) (*instance, error) {
		return setUpMySQL(dir, port, paths[0], paths[1], "--skip-test-db", "--innodb-log-file-size=32M")
	}}
}()

// MySQL returns a new database on the MariaDB or MySQL server that the tests of
// this binary share. The server also offers TLS, with Certificates.
func MySQL(t testing.TB) *Database {
	t.Helper()
	return mysql.onShared(t)
}

// NewMySQL is MySQL on a server for this test alone, which it may Kill and Start.
func NewMySQL(t testing.TB) *Database {
	t.Helper()
	return mysql.onPrivate(t)
}

// SessionCount sums the status variables whose names match, in a session of db.
func SessionCount(t testing.TB, db *sql.DB, pattern string) (sum int) {
	t.Helper()
	rows, err := db.Query("SHOW SESSION STATUS WHERE variable_name RLIKE ?", pattern)
	must(t, err)
	defer rows.Close()
	matched := false
	for rows.Next() {
		var n int
		must(t, rows.Scan(new(string), &n))
		sum, matched = sum+n, true
	}
	if must(t, rows.Err()); !matched {
		t.Fatalf("testbed: no status variable matches %s", pattern)
	}
	return sum
}

// setUpMySQL gives the options to both programs, and installOption to install alone.
func setUpMySQL(dir string, port int, server, install, installOption string, options ...string) (*instance, error) {
	files, err := serverCertificates()
	if err != nil {
		return nil, err
	}
	files["init.sql"] = fmt.Appendf(nil,
		"CREATE USER IF NOT EXISTS '%[1]s'@'127.0.0.1' IDENTIFIED BY '%[2]s';\nGRANT ALL ON *.* TO '%[1]s'@'127.0.0.1' WITH GRANT OPTION;\n",
		databaseUser, databasePassword)
	storage := append([]string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--skip-name-resolve"}, options...)
	d := &daemon{
		dir: dir,
		argv: slices.Concat([]string{server}, storage, []string{
			"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(port),
			// Relative to the data, since a socket's path has to be short.
			"--socket=socket",
			"--max-connections=400",
			"--character-set-server=utf8mb4",
			"--init-file=" + filepath.Join(dir, "init.sql"),
			"--ssl-ca=" + filepath.Join(dir, caFile),
			"--ssl-cert=" + filepath.Join(dir, serverCertFile),
			"--ssl-key=" + filepath.Join(dir, serverKeyFile),
		}),
		crash:        syscall.SIGKILL,
		unprivileged: true,
	}
	if err := d.prepare(files); err != nil {
		return nil, err
	}
	err = d.run(slices.Concat([]string{install}, storage, []string{installOption})...)
	return &instance{daemon: d, dialect: "mysql", home: "mysql"}, err
}

package testbed

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
)

var mariadb = engine{programs: []string{"mariadb-install-db", "mariadbd"}, setUp: setUpMariaDB}

// MySQL returns a new database on the MariaDB server that the tests of this
// binary share. The server also offers TLS, with Certificates.
func MySQL(t testing.TB) *Database {
	t.Helper()
	return mariadb.onShared(t)
}

// NewMySQL is MySQL on a server for this test alone, which it may Kill and Start.
func NewMySQL(t testing.TB) *Database {
	t.Helper()
	return mariadb.onPrivate(t)
}

func setUpMariaDB(dir string, port int, paths []string) (*instance, error) {
	install, server := paths[0], paths[1]
	files, err := serverCertificates()
	if err != nil {
		return nil, err
	}
	files["init.sql"] = fmt.Appendf(nil,
		"CREATE USER IF NOT EXISTS '%[1]s'@'127.0.0.1' IDENTIFIED BY '%[2]s';\nGRANT ALL ON *.* TO '%[1]s'@'127.0.0.1' WITH GRANT OPTION;\n",
		databaseUser, databasePassword)
	storage := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--innodb-log-file-size=32M", "--skip-name-resolve"}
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
	err = d.run(slices.Concat([]string{install}, storage, []string{"--skip-test-db"})...)
	return &instance{daemon: d, dialect: "mysql", home: "mysql"}, err
}

package testbed

import (
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

var postgres = engine{programs: []string{"initdb", "postgres"}, setUp: setUpPostgres}

// Postgres returns a new database on the PostgreSQL server that the tests of
// this binary share. The server also offers TLS, with Certificates, and admits
// a role named ClientName by its certificate alone.
func Postgres(t testing.TB) *Database {
	t.Helper()
	return postgres.onShared(t)
}

// NewPostgres is Postgres on a server for this test alone, which it may Kill and Start.
func NewPostgres(t testing.TB) *Database {
	t.Helper()
	return postgres.onPrivate(t)
}

func setUpPostgres(dir string, port int, paths []string) (*instance, error) {
	initdb, server := paths[0], paths[1]
	files, err := serverCertificates()
	if err != nil {
		return nil, err
	}
	files["password"] = []byte(databasePassword)
	files["hba.conf"] = []byte("hostssl all " + ClientName + " 127.0.0.1/32 cert\nhost all all 127.0.0.1/32 scram-sha-256\n")
	d := &daemon{
		dir: dir,
		argv: []string{
			server, "-D", "data", "-p", strconv.Itoa(port),
			"-c", "listen_addresses=127.0.0.1",
			"-c", "unix_socket_directories=",
			"-c", "max_connections=400",
			"-c", "hba_file=" + filepath.Join(dir, "hba.conf"),
			"-c", "ssl=on",
			"-c", "ssl_ca_file=" + filepath.Join(dir, caFile),
			"-c", "ssl_cert_file=" + filepath.Join(dir, serverCertFile),
			"-c", "ssl_key_file=" + filepath.Join(dir, serverKeyFile),
		},
		// SIGKILL would leave the backends running. This ends them too, with no
		// checkpoint, so the next start recovers from the log.
		crash:        syscall.SIGQUIT,
		unprivileged: true,
	}
	if err := d.prepare(files); err != nil {
		return nil, err
	}
	err = d.run(initdb, "-D", "data", "-U", databaseUser, "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	return &instance{daemon: d, dialect: "postgres", home: "postgres"}, err
}

// PgBouncer returns db as it is reached through a PgBouncer in transaction
// mode. That has few server connections, so clients really share them.
func PgBouncer(t testing.TB, db *Database) *Database {
	t.Helper()
	program := Require(t, "pgbouncer")
	dir, err := newDir("pgbouncer")
	must(t, err)
	host, serverPort, err := net.SplitHostPort(db.Address)
	must(t, err)
	port := FreePort(t)

	d := &daemon{dir: dir, argv: []string{program, "pgbouncer.ini"}, crash: syscall.SIGKILL, unprivileged: true}
	must(t, d.prepare(map[string][]byte{
		"users": fmt.Appendf(nil, "%q %q\n", databaseUser, databasePassword),
		"pgbouncer.ini": fmt.Appendf(nil, `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 5
max_client_conn = 400
server_round_robin = 1
server_login_retry = 1
`, host, serverPort, port),
	}))
	server := newPrivate(t, d)
	pooled := openDatabase(t, db.Name, db.URLAt(loopback(port)), loopback(port))
	pooled.private = server
	d.ready = pooled.DB.PingContext
	must(t, d.start())
	return pooled
}

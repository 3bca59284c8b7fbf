package testbed

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bprecovery/bprecovery/internal/database"
)

// The account that owns everything on a test server.
const (
	databaseUser     = "tester"
	databasePassword = "testbed-password"
)

// Database is a database that was empty when the test got it.
type Database struct {
	// Name is the dialect: "sqlite", "postgres" or "mysql".
	Name string
	// URL is a value for sql.url. That of a server has a password, and ends in
	// a parameter that turns TLS off.
	URL string
	// DB is opened as the command opens it, and closed when the test ends.
	DB *sql.DB
	// Address is the server's HOST:PORT. It is empty for SQLite.
	Address string

	private
}

// URLAt returns URL with another HOST:PORT, such as that of a Proxy.
func (d *Database) URLAt(address string) string {
	return strings.Replace(d.URL, d.Address, address, 1)
}

// Databases runs test as a subtest on each dialect.
func Databases(t *testing.T, test func(t *testing.T, db *Database)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
	t.Run("mysql", func(t *testing.T) { test(t, MySQL(t)) })
}

// SQLite returns a new file, in WAL mode as a server application would have it.
func SQLite(t testing.TB) *Database {
	t.Helper()
	path := filepath.Join(t.TempDir(), "application.db")
	must(t, os.WriteFile(path, nil, 0o600))
	d := openDatabase(t, "sqlite", "sqlite:"+path, "")
	_, err := d.DB.Exec("PRAGMA journal_mode=WAL")
	must(t, err)
	return d
}

func openDatabase(t testing.TB, dialect, url, address string) *Database {
	t.Helper()
	const defaultThreads = 10
	db, err := database.Open(url, defaultThreads)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &Database{Name: dialect, URL: url, DB: db, Address: address}
}

// instance is a running database server.
type instance struct {
	*daemon
	dialect string
	address string
	// home is a database that always exists.
	home string
}

var databaseCount atomic.Int64

func (i *instance) url(name string) string {
	return fmt.Sprintf("%s://%s:%s@%s/%s?sslmode=disable", i.dialect, databaseUser, databasePassword, i.address, name)
}

// exec runs a statement on a connection that it does not keep, so that no
// goroutine outlives a test.
func (i *instance) exec(ctx context.Context, statement string) error {
	db, err := database.Open(i.url(i.home), 1)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statement)
	return err
}

func (i *instance) answers(ctx context.Context) error { return i.exec(ctx, "SELECT 1") }

// newDatabase leaves the database to go with the instance's files: dropping one
// forces a checkpoint in PostgreSQL, and can wait for locks in MariaDB.
func (i *instance) newDatabase(t testing.TB) *Database {
	t.Helper()
	name := fmt.Sprintf("test%d", databaseCount.Add(1))
	must(t, i.exec(context.Background(), "CREATE DATABASE "+name))
	return openDatabase(t, i.dialect, i.url(name), i.address)
}

// engine is a kind of database server.
type engine struct {
	// programs are those that setUp needs, and gets the paths of.
	programs []string
	setUp    func(dir string, port int, paths []string) (*instance, error)

	once      sync.Once
	shared    *instance
	sharedErr error
}

func (e *engine) require(t testing.TB) []string {
	t.Helper()
	var paths []string
	for _, program := range e.programs {
		paths = append(paths, Require(t, program))
	}
	return paths
}

func (e *engine) start(paths []string) (*instance, error) {
	dir, err := newDir("database")
	if err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	i, err := e.setUp(dir, port, paths)
	if err != nil {
		return nil, err
	}
	i.address, i.ready = loopback(port), i.answers
	return i, i.start()
}

func (e *engine) onShared(t testing.TB) *Database {
	t.Helper()
	paths := e.require(t)
	e.once.Do(func() {
		if e.shared, e.sharedErr = e.start(paths); e.sharedErr == nil {
			share(e.shared.daemon)
		}
	})
	must(t, e.sharedErr)
	return e.shared.newDatabase(t)
}

func (e *engine) onPrivate(t testing.TB) *Database {
	t.Helper()
	i, err := e.start(e.require(t))
	must(t, err)
	server := newPrivate(t, i.daemon)
	d := i.newDatabase(t)
	d.private = server
	return d
}

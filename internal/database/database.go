// Package database opens the database that the setting sql.url names. It is
// where the command links its SQL drivers.
package database

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

const (
	// connectTimeout covers dialling, TLS and logging in.
	connectTimeout = 3 * time.Second
	// spareConnections serve listing and lease renewal while every thread has its own.
	spareConnections = 4
	// maxConnections leaves most of PostgreSQL's default of 100 to the application.
	maxConnections = 32
)

// Open returns a pool for a postgres://, mysql:// or sqlite: URL, sized for
// that many threads. It does not connect. Every error is a
// *process.SettingError, and none shows a password.
func Open(url string, threads int) (*sql.DB, error) {
	connector, err := connectorFor(strings.TrimSpace(url))
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(min(threads+spareConnections, maxConnections))
	return db, nil
}

func connectorFor(url string) (driver.Connector, error) {
	const forms = "write postgres://USER:PASSWORD@HOST/DATABASE, mysql://USER:PASSWORD@HOST/DATABASE or sqlite:PATH"
	scheme, rest, _ := strings.Cut(url, ":")
	switch strings.ToLower(scheme) {
	case "postgres", "postgresql":
		return newPostgresConnector(rest)
	case "mysql", "mariadb":
		return newMySQLConnector(rest)
	case "sqlite":
		return newSQLiteConnector(rest)
	case "jdbc":
		return nil, badURL("is a JDBC address: %s", forms)
	}
	if url == "" {
		return nil, badURL("is not set: %s", forms)
	}
	// What stands before the first colon is not shown: it may be a secret.
	return nil, badURL("does not begin with a known kind of database: %s", forms)
}

func badURL(format string, args ...any) error {
	return &process.SettingError{Key: "sql.url", Problem: fmt.Sprintf(format, args...)}
}

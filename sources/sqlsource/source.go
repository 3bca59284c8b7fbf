// Package sqlsource finds orphans in the application's own table, on
// PostgreSQL, MySQL, MariaDB or SQLite, through any database/sql driver. The
// table's schema is not changed: recovery's records are in a side table.
//
// A row is an orphan when its state is unfinished, and either it has not been
// updated for StaleAfter by the database's clock, or its owner was declared
// dead after its last update.
package sqlsource

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"

	"github.com/bprecovery/bprecovery/process"
)

// Source is a table of processes.
type Source struct {
	db      *sql.DB
	options Options
	// statements are this source's targets, which Open compiles.
	statements []*statement
	commits    commits

	opening sync.Mutex
	// identity is set once the source is open for writing. Open then changes
	// nothing more, so a worker and a client can share the source.
	identity string

	// Open sets the rest.
	dialect *dialect
	table   table
	side    sideTables
}

// New returns the source for a table. It does no I/O: a worker opens it when it
// starts. The pool should allow a few more connections than there are threads.
func New(db *sql.DB, options Options) *Source {
	return &Source{db: db, options: options.withDefaults()}
}

// Open implements process.Source. With ReadWrite it creates or migrates the
// side table, once everything else has been found in order.
func (s *Source) Open(ctx context.Context, access process.Access) (string, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.identity != "" {
		return s.identity, nil
	}
	identity, err := s.open(ctx, access)
	if access == process.ReadWrite {
		s.identity = identity
	}
	return identity, err
}

func (s *Source) open(ctx context.Context, access process.Access) (string, error) {
	if err := s.options.validate(); err != nil {
		return "", err
	}
	if err := s.describe(ctx); err != nil {
		return "", err
	}
	if err := s.checkValues(ctx); err != nil {
		return "", err
	}
	if err := s.compileStatements(ctx); err != nil {
		return "", err
	}
	if access == process.ReadWrite {
		if err := s.checkWritable(ctx); err != nil {
			return "", err
		}
	}
	id, err := s.openSide(ctx, access)
	if err != nil || id == "" {
		return "", err
	}
	// The side table's random id survives a failover, and its place tells a copy from the original.
	var place string
	q := s.query()
	if err := s.db.QueryRowContext(ctx, s.dialect.place(q, s.side.version), q.args...).Scan(&place); err != nil {
		return "", err
	}
	return fmt.Sprintf("sql %s %s %s", id, place, s.table.key), nil
}

// Prepare implements process.Source. The document is read only now, so that a
// thread holds one at a time.
func (s *Source) Prepare(ctx context.Context, call process.Call) (process.Call, error) {
	if s.table.document.name == "" {
		return call, nil
	}
	q := s.query()
	text := "SELECT " + s.dialect.document(s.table.document, process.MaxDocumentBytes+1) + " FROM " + s.table.name + " WHERE " + s.hasID(q, call.ID)
	err := s.db.QueryRowContext(ctx, text, q.args...).Scan(&call.Document)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return call, process.ErrMoved
	case s.dialect.refuses(err):
		return call, &process.Fault{Code: "unreadable", Err: err}
	case len(call.Document) > process.MaxDocumentBytes:
		return call, &process.Fault{Code: "unreadable", Err: fmt.Errorf("its document is larger than %d MiB", process.MaxDocumentBytes>>20)}
	}
	return call, err
}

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
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bprecovery/bprecovery/process"
)

// Source is a table of processes.
type Source struct {
	db      *sql.DB
	options Options
	// statements are this source's targets, which Open compiles.
	statements []*statement
	commits    commits
	// recordBytes is the size of the side table on PostgreSQL, when clock last looked.
	recordBytes atomic.Int64

	opening sync.Mutex
	// identity is set once the source is open for writing. Open then changes
	// nothing more, so a worker and a client can share the source.
	identity string

	// described keeps Open from setting the rest under a Scan of a read-only source.
	described sync.RWMutex
	// slots has room for as many updates as may hold a connection at once.
	slots   chan struct{}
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
func (s *Source) Open(ctx context.Context, access process.Access) (identity string, err error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.identity != "" {
		return s.identity, nil
	}
	draft := s.draft()
	var statements []compiled
	err = draft.patiently(ctx, func() (err error) {
		if statements, err = draft.checkSettings(ctx); err != nil {
			return err
		}
		identity, err = draft.open(ctx, access)
		return err
	})
	if err != nil {
		return "", err
	}
	s.described.Lock()
	defer s.described.Unlock()
	s.dialect, s.table, s.side = draft.dialect, draft.table, draft.side
	if access == process.ReadWrite {
		s.identity, s.slots = identity, make(chan struct{}, transactionSlots(s.db))
		for i, t := range s.statements {
			t.compiled = statements[i]
		}
	}
	return identity, nil
}

// draft returns a source that can be described while this one is in use.
func (s *Source) draft() *Source {
	return &Source{db: s.db, options: s.options, statements: s.statements}
}

func (s *Source) checkSettings(ctx context.Context) ([]compiled, error) {
	if err := s.options.validate(); err != nil {
		return nil, err
	}
	if err := s.describe(ctx); err != nil {
		return nil, err
	}
	if err := s.checkValues(ctx); err != nil {
		return nil, err
	}
	return s.compileStatements(ctx)
}

func (s *Source) open(ctx context.Context, access process.Access) (string, error) {
	if access == process.ReadWrite {
		if err := s.checkWritable(ctx); err != nil {
			return "", err
		}
	}
	id, err := s.openSide(ctx, access)
	if err != nil || id == "" {
		return "", err
	}
	if access == process.ReadWrite {
		if err := s.checkSideWritable(ctx); err != nil {
			return "", err
		}
	}
	// The side table's random id survives a failover, and its place tells a copy from the original.
	q := s.query()
	place, err := texts(ctx, s.db, s.dialect.place(q, s.side.version), q)
	return fmt.Sprintf("sql %s %s %s", id, strings.Join(place, ""), s.table.key), err
}

// Prepare implements process.Source. The document is read only now, so that a
// thread holds one at a time.
func (s *Source) Prepare(ctx context.Context, call process.Call) (process.Call, error) {
	if s.table.document.name == "" {
		return call, nil
	}
	q := s.query()
	documents := "SELECT " + s.dialect.document(s.table.document, process.MaxDocumentBytes+1) + " FROM " + s.table.name + " WHERE "
	text := documents + s.hasID(q, call.ID)
	err := s.patiently(ctx, func() error { return s.db.QueryRowContext(ctx, text, q.args...).Scan(&call.Document) })
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return call, process.ErrMoved
	case s.dialect.refuses(err):
		if _, err := texts(ctx, s.db, documents+"1 = 0", s.query()); err != nil {
			return call, s.stopping(err) // no row's can be read, so this one is not at fault
		}
		return call, &process.Fault{Code: "unreadable", Err: err}
	case len(call.Document) > process.MaxDocumentBytes:
		return call, &process.Fault{Code: "unreadable", Err: fmt.Errorf("its document is larger than %d MiB", process.MaxDocumentBytes>>20)}
	}
	return call, err
}

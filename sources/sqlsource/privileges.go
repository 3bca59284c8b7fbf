package sqlsource

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// explain has the database plan a statement, which takes its privileges and runs nothing.
func (s *Source) explain(ctx context.Context, text string, q *query) error {
	return each(ctx, s.db, "EXPLAIN "+text, q, func(*sql.Rows) error { return nil })
}

// prepare has the database parse a statement. The transaction keeps a pooler to one session.
func (s *Source) prepare(ctx context.Context, text string) error {
	return s.inTransaction(ctx, func(tx *sql.Tx) error {
		prepared, err := tx.PrepareContext(ctx, text)
		if err != nil {
			return err
		}
		defer prepared.Close()
		return nil
	})
}

// checkWritable tries the privilege that locking a row takes, and writing its state.
func (s *Source) checkWritable(ctx context.Context) error {
	state := s.table.state.name
	_, err := texts(ctx, s.db, "SELECT 1 FROM "+s.table.name+" WHERE 1 = 0"+s.dialect.lockRows, s.query())
	if err == nil && s.options.RecoveredState+s.options.FailedState+s.options.TerminatedState != "" {
		// Only explained, since even an UPDATE of no rows fires a statement's triggers.
		err = s.mayRun(ctx, "UPDATE "+s.table.name+" SET "+state+" = "+state+" WHERE 1 = 0")
	}
	way := "grant UPDATE on its column " + s.table.state.bare
	if s.table.form == view {
		way += ", or if the view cannot be updated name the table behind it"
	}
	return s.blame(err, "table", "cannot be locked and updated: "+way)
}

// mayRun tries a statement's privileges. MySQL's EXPLAIN would ask for more than the statement does.
func (s *Source) mayRun(ctx context.Context, text string) error {
	if s.dialect == &mysql {
		return s.prepare(ctx, text)
	}
	return s.explain(ctx, text, s.query())
}

// checkSideWritable tries each use of the side tables. On MySQL they need not exist yet.
func (s *Source) checkSideWritable(ctx context.Context) error {
	for _, table := range []string{s.side.records, s.side.nodes} {
		for _, use := range []string{"INSERT INTO %[1]s SELECT * FROM %[1]s", "UPDATE %s SET bp_until = bp_until", "DELETE FROM %s"} {
			err := s.mayRun(ctx, fmt.Sprintf(use, table)+" WHERE 1 = 0")
			if err != nil && (s.side.exist || !strings.Contains(err.Error(), "Error 1146")) {
				return s.blame(err, "sideTable", "cannot be written: grant SELECT, INSERT, UPDATE and DELETE on "+s.side.records+" and "+s.side.nodes)
			}
		}
	}
	if s.dialect == &sqlite { // only a write shows that the file is read-only
		return s.blame(s.undone(ctx, "SELECT 1"), "url", "names a file that cannot be written: give this user the right to write it and its folder")
	}
	return nil
}

// checkCreatable finds whether the side tables could be made, and makes none.
func (s *Source) checkCreatable(ctx context.Context) error {
	create := s.migrationsAfter(0)[0]
	switch s.dialect {
	case &sqlite:
		return s.blame(s.undone(ctx, create), "sideTable", "cannot be created: give this user the right to write the file and its folder")
	case &mysql:
		if err := s.prepare(ctx, create); err != nil {
			return s.blame(err, "sideTable", cannotCreate)
		}
		return s.checkSideWritable(ctx)
	}
	q := s.query()
	allowed, err := texts(ctx, s.db, "SELECT 1 WHERE has_schema_privilege(COALESCE(NULLIF("+q.bind(s.side.schema)+"::text, ''), current_schema()), 'CREATE')", q)
	if err == nil && len(allowed) == 0 {
		return wrong("sideTable", cannotCreate)
	}
	return s.blame(err, "sideTable", cannotCreate)
}

// undone runs a statement in a transaction that is rolled back.
func (s *Source) undone(ctx context.Context, text string) error {
	undo := errors.New("undo")
	err := s.inTransaction(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, text); err != nil {
			return err
		}
		return undo
	})
	if errors.Is(err, undo) {
		return nil
	}
	return err
}

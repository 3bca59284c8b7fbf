package sqlsource

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/bprecovery/bprecovery/process"
)

type statement struct {
	source  *Source
	written string
	// compiled is set when the source is opened for writing.
	compiled
}

// compiled is a statement with a parameter for each of its uses of :id.
type compiled struct {
	text string
	uses int
}

// Statement returns a target that runs one SQL statement, in which :id is a
// bound parameter. It runs in the transaction that settles the process, so it
// takes effect exactly once. Call it before the source is opened.
func (s *Source) Statement(text string) process.Target {
	target := &statement{source: s, written: text}
	s.statements = append(s.statements, target)
	s.commits.effectTime.Store(int64(2 * slowEffect)) // until it has been timed
	return target
}

func (*statement) RunsInTransaction() {}

func (t *statement) Call(ctx context.Context, call process.Call) error {
	tx, ok := ctx.Value(transactionKey{}).(*sql.Tx)
	if !ok {
		return errors.New("a statement is a target of its own source only")
	}
	if t.text == "" {
		return errors.New("the statement was made after its source was opened: call Statement first")
	}
	id, _ := t.source.valueOf(t.source.table.id, call.ID)
	args := make([]any, t.uses)
	for i := range args {
		args[i] = id
	}
	_, err := tx.ExecContext(ctx, t.source.dialect.limited(ctx, t.text), args...)
	if err != nil && ctx.Err() != nil {
		return ctx.Err() // each driver has its own words for it
	}
	return err
}

// compileStatements has the database parse the statements, so that a mistake
// in one stops recovery and fails no process.
func (s *Source) compileStatements(ctx context.Context) ([]compiled, error) {
	var all []compiled
	for _, t := range s.statements {
		q := s.query()
		text, err := bindID(t.written, s.dialect, q)
		if err != nil {
			return nil, &process.SettingError{Key: "statement", Problem: err.Error()}
		}
		// SQLite's drivers may prepare nothing until the first run, and PostgreSQL checks privileges only with a plan.
		explainable := slices.Contains([]string{"insert", "update", "delete", "select", "with", "merge"}, firstWord(text, s.dialect))
		if s.dialect == &sqlite || s.dialect == &postgres && explainable {
			err = s.explain(ctx, text, q)
		} else {
			err = s.prepare(ctx, text)
		}
		if s.dialect.refuses(err) {
			return nil, &process.SettingError{Key: "statement", Problem: fmt.Sprintf("cannot be run: correct it, or grant what it needs. The database says: %v", err)}
		}
		if err != nil {
			return nil, err
		}
		all = append(all, compiled{text, len(q.args)})
	}
	return all, nil
}

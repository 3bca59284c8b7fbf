package sqlsource

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/bprecovery/bprecovery/process"
)

type statement struct {
	source *Source
	// written is as the user gave it. text has a parameter for each of its uses of :id.
	written, text string
	uses          int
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
	id, _ := t.source.valueOf(t.source.table.id, call.ID)
	args := make([]any, t.uses)
	for i := range args {
		args[i] = id
	}
	_, err := tx.ExecContext(ctx, t.text, args...)
	if err != nil && ctx.Err() != nil {
		return ctx.Err() // each driver has its own words for it
	}
	return err
}

// compileStatements has the database parse the statements, so that a mistake
// in one stops recovery and fails no process.
func (s *Source) compileStatements(ctx context.Context) error {
	for _, t := range s.statements {
		q := s.query()
		var err error
		if t.text, err = bindID(t.written, s.dialect, q); err != nil {
			return &process.SettingError{Key: "statement", Problem: err.Error()}
		}
		t.uses = len(q.args)
		err = s.inTransaction(ctx, func(tx *sql.Tx) error {
			if s.dialect == &sqlite { // its drivers may prepare nothing until the first run
				return each(ctx, tx, "EXPLAIN "+t.text, q, func(*sql.Rows) error { return nil })
			}
			prepared, err := tx.PrepareContext(ctx, t.text)
			if err != nil {
				return err
			}
			defer prepared.Close()
			return nil
		})
		if s.dialect.refuses(err) {
			return &process.SettingError{Key: "statement", Problem: fmt.Sprintf("cannot be run. The database says: %v", err)}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const (
	plainString   = `'[^']*'|"[^"]*"`
	escapedString = `'(?:[^'\\]|\\.)*'`
	otherTokens   = "|`[^`]*`" + `|--[^\n]*|/\*.*?\*/|::|:?[\pL_][\pL\d_$]*|\$\w*\$|.)`
)

// These match the first token of SQL, as far as finding :id takes.
var (
	standardToken  = regexp.MustCompile(`(?s)^(?:[eE]` + escapedString + `|` + plainString + otherTokens)
	backslashToken = regexp.MustCompile(`(?s)^(?:` + escapedString + `|"(?:[^"\\]|\\.)*"|#[^\n]*` + otherTokens)
)

// bindID puts a parameter in the place of each :id that is not in a string or a comment.
func bindID(written string, d *dialect, q *query) (string, error) {
	pattern := standardToken
	if d.backslashes {
		pattern = backslashToken
	}
	var text strings.Builder
	ended := false
	for rest := written; rest != ""; {
		token := pattern.FindString(rest)
		if d.numbered && len(token) > 1 && token[0] == '$' { // PostgreSQL's $tag$...$tag$
			body, _, _ := strings.Cut(rest[len(token):], token)
			token = rest[:min(len(rest), 2*len(token)+len(body))]
		}
		rest = rest[len(token):]
		switch blank := strings.TrimSpace(token) == "" || strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*"); {
		case token == ";":
			ended = true
		case ended && !blank:
			return "", errors.New("holds several statements: put them in a function or procedure, and call that")
		case ended:
		case strings.EqualFold(token, ":id"):
			text.WriteString(q.bind(nil))
		default:
			text.WriteString(token)
		}
	}
	if len(q.args) == 0 {
		return "", errors.New("does not use :id, so it would do the same for every process: add a condition such as WHERE id = :id")
	}
	return text.String(), nil
}

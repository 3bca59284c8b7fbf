package sqlsource

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/bprecovery/bprecovery/process"
)

// trouble is what a database's error means for recovery.
type trouble int

const (
	// down passes by itself, so recovery waits for it.
	down trouble = iota
	// conflict is a deadlock or the like: the same transaction may succeed at once.
	conflict
	// slow is a statement that was cancelled for its time.
	slow
	// refusal is the database's considered answer, and would be the same again.
	refusal
)

// trouble classifies an error, and gives its SQLSTATE or a like code if it has one.
func (d *dialect) trouble(err error) (trouble, string) {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return slow, "timeout"
	case errors.Is(err, context.Canceled), errors.Is(err, driver.ErrBadConn), errors.Is(err, sql.ErrTxDone), errors.Is(err, sql.ErrConnDone):
		return down, ""
	}
	return d.classify(err)
}

func (d *dialect) refuses(err error) bool {
	if err == nil {
		return false
	}
	kind, _ := d.trouble(err)
	return kind == refusal
}

func wrong(key, format string, args ...any) error {
	return &process.SettingError{Key: "sql." + key, Problem: fmt.Sprintf(format, args...)}
}

// blame makes a refusal the fault of a setting. It is for Open, whose errors
// reach only the operator: it quotes the database.
func (s *Source) blame(err error, key, problem string) error {
	if s.dialect.refuses(err) {
		return wrong(key, "%s. The database says: %v", problem, err)
	}
	return err
}

// stopping makes a refusal stop the pass. Its text enters history, so it gives only the code.
func (s *Source) stopping(err error) error {
	_, setting := errors.AsType[*process.SettingError](err)
	_, fault := errors.AsType[*process.Fault](err)
	if setting || fault || !s.dialect.refuses(err) {
		return err
	}
	_, code := s.dialect.trouble(err)
	return wrong("table", "or its side table can no longer be used (%s): `bprecovery check` says why", code)
}

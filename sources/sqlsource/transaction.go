package sqlsource

import (
	"context"
	"database/sql"
	"time"
)

// conflictPatience is how long work that meets deadlocks, or a busy SQLite, is
// repeated before that counts as an outage.
const conflictPatience = 2 * time.Second

// patiently repeats do after a conflict. A pool of the application's may have no busy time-out.
func (s *Source) patiently(ctx context.Context, do func() error) error {
	for began := time.Now(); ; time.Sleep(time.Since(began)/32 + time.Millisecond) {
		err := do()
		if err == nil || ctx.Err() != nil || time.Since(began) > conflictPatience {
			return err
		}
		d := s.dialect
		if d == nil {
			d = &sqlite // only it can be too busy to say what it is
		}
		if kind, _ := d.trouble(err); kind != conflict {
			return err
		}
	}
}

// transactionSlots leaves an eighth of the pool, and at least one connection,
// to the renewal of leases, which must not queue behind slow statements.
func transactionSlots(db *sql.DB) int {
	const withoutLimit = 64 // of PostgreSQL's default of 100
	pool := db.Stats().MaxOpenConnections
	if pool == 0 {
		return withoutLimit
	}
	return max(1, pool-max(1, pool/8))
}

// inTransaction commits what do does, unless it returns an error.
func (s *Source) inTransaction(ctx context.Context, do func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: s.dialect.isolation})
	if err != nil {
		return err
	}
	defer func() { _ = s.end(ctx, tx.Rollback) }() // it fails only after a commit, or with the connection
	if s.dialect.lockRows == "" && s.side.exist {
		// A write takes the one lock now. Taken after a read, it could not be waited for.
		if _, err := tx.ExecContext(ctx, "DELETE FROM "+s.side.version+" WHERE 1 = 0"); err != nil {
			return err
		}
	}
	if err := do(tx); err != nil {
		return err
	}
	return s.end(ctx, tx.Commit)
}

// end commits or rolls back. MySQL's driver heeds no context in either, and
// would wait for a hung server for ever.
func (s *Source) end(ctx context.Context, how func() error) error {
	if s.dialect != &mysql {
		return how()
	}
	ended := make(chan error, 1)
	go func() { ended <- how() }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

package demo

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// steps are an order's, in order. The last one finishes it.
var steps = []string{"reserved", "charged", "shipped"}

// The ledger has no key on purpose: a step that ran twice stands there twice.
const schema = `
	PRAGMA journal_mode = WAL;
	CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT NOT NULL, step TEXT, owner TEXT NOT NULL, updated_at INTEGER NOT NULL);
	CREATE TABLE ledger (order_id INTEGER NOT NULL, step TEXT NOT NULL);
	CREATE INDEX ledger_order ON ledger (order_id);
	CREATE TABLE recovery_calls (order_id INTEGER NOT NULL);
	CREATE INDEX recovery_calls_order ON recovery_calls (order_id);`

// service is the application. It knows nothing of recovery but one endpoint,
// and it trusts that endpoint's caller, so that a wrong call shows in the ledger.
type service struct {
	db   *sql.DB
	node string
}

// Serve is the order service's program. It takes orders, brings each to another
// step, where it waits as if for a slow supplier, and then writes its URL to
// ready. It ends when parent does, so that it never outlives the demo.
func Serve(ctx context.Context, db *sql.DB, node string, orders int, parent io.Reader, ready io.Writer) error {
	db.SetMaxOpenConns(1) // SQLite has one writer, and a queue is fairer than its lock
	s := service{db: db, node: node}
	waiting, err := s.take(ctx, orders)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /recover", handler(s.recover))
	mux.Handle("POST /suppliers-answer", handler(func(r *http.Request) error {
		return s.inTransaction(r.Context(), func(tx *sql.Tx) (err error) {
			for id, done := range waiting {
				err = errors.Join(err, s.run(tx, id, steps[done:]))
			}
			return err
		})
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	go func() { _ = http.Serve(listener, mux) }() // it ends only with the listener
	if _, err := fmt.Fprintf(ready, "http://%s\n", listener.Addr()); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, parent)
	return err
}

// take returns how many steps each new order has behind it.
func (s service) take(ctx context.Context, orders int) (map[int64]int, error) {
	done := map[int64]int{}
	return done, s.inTransaction(ctx, func(tx *sql.Tx) error {
		for n := range orders {
			var id int64
			err := tx.QueryRow("INSERT INTO orders (status, owner, updated_at) VALUES ('open', ?, ?) RETURNING id", s.node, time.Now().UnixMilli()).Scan(&id)
			if err != nil {
				return err
			}
			done[id] = (n + 1) % (len(steps) + 1)
			if err := s.run(tx, id, steps[:done[id]]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s service) recover(r *http.Request) error {
	var call struct{ ID, Step string }
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		return err
	}
	id, err := strconv.ParseInt(call.ID, 10, 64)
	if err != nil {
		return err
	}
	return s.inTransaction(r.Context(), func(tx *sql.Tx) error {
		if _, err := tx.Exec("INSERT INTO recovery_calls VALUES (?)", id); err != nil {
			return err
		}
		return s.run(tx, id, steps[slices.Index(steps, call.Step)+1:])
	})
}

func (s service) run(tx *sql.Tx, id int64, due []string) error {
	for _, step := range due {
		status := "open"
		if step == steps[len(steps)-1] {
			status = "done"
		}
		if _, err := tx.Exec("INSERT INTO ledger VALUES (?, ?)", id, step); err != nil {
			return err
		}
		if _, err := tx.Exec("UPDATE orders SET status = ?, step = ?, owner = ?, updated_at = ? WHERE id = ?", status, step, s.node, time.Now().UnixMilli(), id); err != nil {
			return err
		}
	}
	return nil
}

func (s service) inTransaction(ctx context.Context, do func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := do(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func handler(serve func(*http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := serve(r); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

package sqlsource_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

// together runs do for the ids from 1 to n at once, and returns their errors.
func together(n int, do func(id string) error) []error {
	errs := make([]error, n)
	var threads sync.WaitGroup
	for i := range n {
		threads.Go(func() { errs[i] = do(strconv.Itoa(i + 1)) })
	}
	threads.Wait()
	return errs
}

// renew lets a claim lapse, and wants Renew to bring it back.
func (s *shop) renew(ctx context.Context, id string) {
	s.Helper()
	s.exec("UPDATE bprecovery_state SET bp_until = 1 WHERE bp_id = '%s'", id)
	s.must(s.Renew(ctx, "token", []string{id}))
	s.equal("renewed claims", s.value("SELECT COUNT(*) FROM bprecovery_state WHERE bp_until > bp_at AND bp_id = '"+id+"'"), 1)
}

func TestALockedRowIsLeftToTheApplication(t *testing.T) {
	onServers(t, func(s *shop) {
		s.options.RecoveredState = "done"
		s.orders(3).open().mark(process.PhaseCalling, "1", "2", "3")
		claimed := s.read("1").Version
		tx, err := s.db.DB.Begin()
		s.must(err)
		defer tx.Rollback()
		_, err = tx.Exec("UPDATE orders SET updated_at = updated_at + 1 WHERE id = 1")
		s.must(err)

		s.equal("standing", s.read("1").Standing, process.Locked)
		s.renew(s.Context(), "1")
		s.mark(process.PhaseRecovered, "1", "2", "3")
		s.must(tx.Commit())
		s.must(s.Update(s.Context(), process.Update{IDs: []string{"1"}, Decide: func(e process.Entry) *process.Change {
			e.Version = claimed
			return change(e, process.PhaseRecovered)
		}}))
		s.equal("the application's row", s.value("SELECT status FROM orders WHERE id = 1"), "open")
		s.equal("its neighbours", s.value("SELECT COUNT(*) FROM orders WHERE status = 'done'"), 2)
	})
}

func TestARefusalIsOneProcesssFault(t *testing.T) {
	onEach(t, func(s *shop) {
		const n = 30
		s.orders(n).exec("CREATE TABLE jobs (id bigint PRIMARY KEY)")
		s.exec("INSERT INTO jobs VALUES (7)")
		// The triggers' words are those of an outage.
		if s.db.Name == "postgres" {
			s.exec("CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN IF NEW.id = 13 THEN RAISE 'account is locked'; END IF; RETURN NEW; END$$")
		}
		s.exec("CREATE %s", s.by(
			"TRIGGER refuse BEFORE UPDATE ON orders WHEN NEW.id = 13 BEGIN SELECT RAISE(ABORT, 'interrupted: account is locked'); END",
			"CONSTRAINT TRIGGER refuse AFTER UPDATE ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()",
			"TRIGGER refuse BEFORE UPDATE ON orders FOR EACH ROW IF NEW.id = 13 THEN SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 30001; END IF"))
		s.options.RecoveredState = "done"
		target := s.openStatement("INSERT INTO jobs /* :id ; */ VALUES (:id); -- once")
		for i, err := range together(n, func(id string) error { return s.call(s.Context(), target, id, time.Minute) }) {
			s.equal(fmt.Sprint("process ", i+1, ": ", err), verdict(err), map[bool]string{true: "fault", false: "ok"}[i+1 == 7 || i+1 == 13])
		}
		s.equal("orphans", s.orphans(), "[7 13]")
		s.equal("jobs", s.value("SELECT COUNT(*) FROM jobs"), n-1)

		s.exec("UPDATE orders SET status = 'open' WHERE id <> 13")
		s.open() // with no statement, commits are shared from the first
		for i, err := range together(n, func(id string) error { return s.move(s.Context(), process.PhaseRecovered, id) }) {
			s.equal(fmt.Sprint("mark ", i+1, ": ", err), verdict(err), map[bool]string{true: "fault", false: "ok"}[i+1 == 13])
		}
		s.equal("done", s.value("SELECT COUNT(*) FROM orders WHERE status = 'done'"), n-1)
	})
}

func TestAnOutageIsNobodysFault(t *testing.T) {
	onServers(t, func(s *shop) {
		proxy := testbed.Proxy(s, s.db.Address)
		s.orders(20).connect(s.db.URLAt(proxy.Address))
		s.options.RecoveredState, s.options.DocumentColumn = "done", "step"
		target := s.openStatement("UPDATE orders SET step = 'x' WHERE id = :id")
		id := 0
		for name, outage := range map[string]func(){"cut": proxy.Cut, "hung": proxy.Hang} {
			for when, effect := range map[string]func(ctx context.Context, call process.Call) error{
				"in the statement": func(ctx context.Context, call process.Call) error { outage(); return target.Call(ctx, call) },
				"after it":         func(ctx context.Context, call process.Call) error { defer outage(); return target.Call(ctx, call) },
			} {
				id++
				ctx, cancel := context.WithTimeout(s.Context(), 500*time.Millisecond)
				s.equal(name+" "+when, verdict(s.call(ctx, process.Func(effect), strconv.Itoa(id), 200*time.Millisecond)), "outage")
				cancel()
				ctx, cancel = context.WithTimeout(s.Context(), 50*time.Millisecond)
				_, scanErr := s.Scan(ctx, process.Scan{Limit: 1})
				_, prepareErr := s.Prepare(ctx, process.Call{ID: "1"})
				s.equal(name+": the others", []string{verdict(scanErr), verdict(prepareErr)}, "[outage outage]")
				cancel()
				proxy.Heal()
				s.await("it answers", func() bool { return s.move(s.Context(), process.PhaseCalling, "20") == nil })
			}
		}
		// With nothing to write, the commit is the next thing that is sent.
		ctx, cancel := context.WithTimeout(s.Context(), 300*time.Millisecond)
		defer cancel()
		err := s.Update(ctx, process.Update{IDs: []string{"19"}, Decide: func(process.Entry) *process.Change { proxy.Hang(); return nil }})
		s.equal("hung in the commit", verdict(err), "outage")
		proxy.Heal()
	})
}

func TestAKilledSessionIsNobodysFault(t *testing.T) {
	onServers(t, func(s *shop) {
		s.orders(1)
		if s.db.Name == "mysql" {
			s.exec("CREATE PROCEDURE die(id bigint) KILL CONNECTION_ID()")
		}
		target := s.openStatement(s.by("", "SELECT pg_terminate_backend(pg_backend_pid()), :id::bigint", "CALL die(:id)"))
		s.equal("verdict", verdict(s.call(s.Context(), target, "1", time.Minute)), "outage")
	})
}

func TestAStatementThatTimesOutIsAFaultAndFreesItsRow(t *testing.T) {
	onServers(t, func(s *shop) {
		s.orders(1).exec("CREATE TABLE gate (id int PRIMARY KEY)")
		s.exec("INSERT INTO gate VALUES (1)")
		target := s.openStatement("UPDATE gate SET id = id WHERE id = :id")
		tx, err := s.db.DB.Begin()
		s.must(err)
		defer tx.Rollback()
		_, err = tx.Exec("DELETE FROM gate")
		s.must(err)
		s.equal("verdict", verdict(s.call(s.Context(), target, "1", 100*time.Millisecond)), "fault")
		if s.onMySQLItself() { // it has no time-out for a statement that writes
			s.equal("while the statement runs on", s.read("1").Standing, process.Locked)
			s.must(tx.Rollback())
		}
		s.await("the row is free", func() bool { return s.read("1").Standing == process.Orphan })
	})
}

func TestSlowStatementsRunSideBySideAndLeaveRoomForRenew(t *testing.T) {
	onServers(t, func(s *shop) {
		const threads, slots = 100, 28
		s.orders(threads + 1).connect(s.db.URL)
		s.openStatement("SELECT 1 FROM orders WHERE id = :id")
		s.mark(process.PhaseCalling, "101")
		inside, release := make(chan struct{}, threads), make(chan struct{})
		slow := process.Func(func(context.Context, process.Call) error { inside <- struct{}{}; <-release; return nil })
		done := make(chan []error)
		go func() {
			done <- together(threads, func(id string) error { return s.call(s.Context(), slow, id, time.Minute) })
		}()
		s.await("the statements run side by side", func() bool { return len(inside) >= slots })
		ctx, cancel := context.WithTimeout(s.Context(), 10*time.Second)
		defer cancel()
		s.renew(ctx, "101")
		s.equal("open statements", len(inside), slots)
		close(release)
		s.must(errors.Join(<-done...))
	})
}

// drain recovers n orders from as many threads, with all that a pass does beside.
func (s *shop) drain(n int) {
	s.Helper()
	s.options.RecoveredState, s.options.DocumentColumn, s.options.OwnerColumn = "done", "step", "owner"
	s.options.Where = "status <> '?' -- really?"
	target := s.openStatement("UPDATE orders SET step = 'called' WHERE id = :id")
	s.must(errors.Join(together(n, func(id string) error {
		ctx := s.Context()
		_, scanErr := s.Scan(ctx, process.Scan{Limit: 5})
		claimErr := s.move(ctx, process.PhaseCalling, id)
		renewErr := s.Renew(ctx, "token", []string{id})
		_, prepareErr := s.Prepare(ctx, process.Call{ID: id})
		_, nodeErr := s.HoldNode(ctx, "node", id, time.Now(), true)
		return errors.Join(scanErr, claimErr, renewErr, prepareErr, nodeErr, s.call(ctx, target, id, time.Minute), s.Tidy(ctx))
	})...))
	s.equal("called", s.value("SELECT COUNT(*) FROM orders WHERE step = 'called'"), n)
}

func TestAnApplicationsOwnPool(t *testing.T) {
	for _, connections := range []int{0, 1} {
		t.Run(fmt.Sprint("MaxOpenConns=", connections), func(t *testing.T) {
			onEach(t, func(s *shop) {
				s.orders(10)
				u, err := url.Parse(s.db.URL)
				s.must(err)
				if s.db.Name == "sqlite" {
					s.exec("PRAGMA journal_mode=DELETE")
				}
				s.pool, err = sql.Open(s.by("sqlite", "pgx", "mysql"), s.by(strings.TrimPrefix(s.db.URL, "sqlite:"), s.db.URL, fmt.Sprintf("%s@tcp(%s)%s", u.User, u.Host, u.Path)))
				s.must(err)
				defer s.pool.Close()
				s.pool.SetMaxOpenConns(connections)
				s.drain(10)
			})
		})
	}
}

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	newShop(t, testbed.PgBouncer(t, testbed.Postgres(t))).orders(20).drain(20)
}

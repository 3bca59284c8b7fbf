package worker_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

func TestWhereRecoveryCommits(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "process.p.transaction=participates", "process.b.transaction=commitBefore", "process.a.transaction=commitAfter",
		"process.n.transaction=participates", "process.n.retryOn=never", "batchSize=20")
	types := "ppbppapprpnp"
	f.seed(len(types))
	f.exec("UPDATE orders SET kind = substr('%s', id, 1)", types)
	var seen strings.Builder
	settled := 0
	f.answer = func(_ context.Context, c process.Call) error {
		if done := f.count("status = 'done'"); done > settled {
			settled = done
			seen.WriteString("|")
		}
		seen.WriteString(c.Type)
		return nil
	}
	f.recover()
	equal(t, "calls, with a bar for each commit", seen.String(), "pp|bppa|pp|r|p|n|p")
}

func TestAStatementTakesEffectOnce(t *testing.T) {
	t.Parallel()
	for _, transaction := range []string{"requiresOwn", "participates"} {
		t.Run(transaction, func(t *testing.T) {
			testbed.Databases(t, func(t *testing.T, db *testbed.Database) {
				f := fixtureOn(t, db, "transaction="+transaction, "retryCount=1", "retryDelay=10ms", "storeAfter=0",
					"statement=INSERT INTO effects (id) VALUES (:id)")
				f.seed(200)
				f.exec("CREATE TABLE effects (id bigint, CHECK (id %% 50 <> 7))")
				equal(t, "report", f.recover().Summary(), "196 resumed, 4 failed")
				equal(t, "orders that are done with one effect", f.count("status = 'done' AND (SELECT count(*) FROM effects WHERE effects.id = orders.id) = 1"), 196)
				for _, event := range f.failedEvents() {
					equal(t, "attempts of "+event.ID, event.Attempts, 2)
				}
			})
		})
	}
}

func TestARefusedStateIsAFailedEventAndNoRepeat(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "retryCount=3", "sql.failedState=failed")
	f.seed(5)
	f.exec("CREATE TRIGGER guard BEFORE UPDATE ON orders WHEN new.id = 3 BEGIN SELECT raise(ABORT, 'frozen'); END")
	equal(t, "report", f.recover().Summary(), "4 resumed, 1 failed")
	equal(t, "calls", len(f.allCalls()), 5)
	if cause := f.failedEvents()[0].Cause; !strings.Contains(cause, "the call succeeded") || !strings.Contains(cause, "frozen") {
		t.Fatal(cause)
	}
}

func TestTheApplicationRacesUs(t *testing.T) {
	t.Parallel()
	for _, transaction := range []string{"requiresOwn", "participates"} {
		t.Run(transaction, func(t *testing.T) {
			testbed.Databases(t, func(t *testing.T, db *testbed.Database) {
				f := fixtureOn(t, db, "transaction="+transaction, "sql.failedState=failed")
				f.seed(9)
				f.answer = func(_ context.Context, c process.Call) error {
					switch number(c) {
					case 1: // others change after they were listed
						f.exec("UPDATE orders SET updated_at = %d WHERE id = 2", time.Now().Unix())
						f.exec("UPDATE orders SET status = 'reserved' WHERE id = 3")
						f.exec("DELETE FROM orders WHERE id = 4")
						time.Sleep(250 * time.Millisecond) // a group checks again only after a while
					case 5: // these change during their own calls
						f.exec("UPDATE orders SET status = 'cancelled' WHERE id = 5")
					case 6:
						f.exec("UPDATE orders SET step = 'next' WHERE id = 6")
					case 7:
						f.exec("UPDATE orders SET status = 'declined' WHERE id = 7")
						return errBroken
					case 8:
						f.exec("DELETE FROM orders WHERE id = 8")
					}
					return nil
				}
				equal(t, "report", f.recover().Summary(), "5 resumed, 4 skipped")
				equal(t, "calls of those that changed first", len(f.callsOf(2))+len(f.callsOf(3))+len(f.callsOf(4)), 0)
				equal(t, "rows that the application wrote", f.count("id = 5 AND status = 'cancelled' OR id = 6 AND status = 'placed' OR id = 7 AND status = 'declined'"), 3)
				equal(t, "rows that recovery wrote", f.count("status IN ('done', 'failed')"), 2)
			})
		})
	}
}

func TestARowTouchedDuringItsCallGetsItsStateLater(t *testing.T) {
	t.Parallel()
	testbed.Databases(t, func(t *testing.T, db *testbed.Database) {
		f := fixtureOn(t, db, "retryOn=never")
		f.seed(2)
		f.answer = func(_ context.Context, c process.Call) error {
			f.exec("UPDATE orders SET updated_at = %d, status = '%s' WHERE id = %s", time.Now().Unix()-2, map[string]string{"1": "placed", "2": "reserved"}[c.ID], c.ID)
			return nil
		}
		equal(t, "report", f.recover().Summary(), "2 resumed")
		equal(t, "rows done while they may be live", f.count("status = 'done'"), 0)
		f.exec("UPDATE orders SET status = 'placed' WHERE id = 2") // the application has moved it on, and back

		equal(t, "once they are stale", f.recover("sql.staleAfter=1ms").Summary(), "1 resumed, 1 failed")
		equal(t, "calls", len(f.allCalls()), 2)
		equal(t, "the row that was only touched", f.count("id = 1 AND status = 'done'"), 1)
		equal(t, "the row that was put back", f.count("id = 2 AND status = 'placed'"), 1)
	})
}

func TestALockedRowIsLive(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) *testbed.Database{"postgres": testbed.Postgres, "mysql": testbed.MySQL} {
		t.Run(name, func(t *testing.T) {
			f := fixtureOn(t, open(t))
			f.seed(3)
			lock := func(id string) func() error {
				tx, err := f.db.DB.BeginTx(t.Context(), nil)
				f.must(err)
				_, err = tx.ExecContext(t.Context(), "UPDATE orders SET effects = 1 WHERE id = "+id)
				f.must(err)
				return tx.Commit
			}
			commitFirst := lock("1")
			f.answer = func(_ context.Context, c process.Call) error {
				if c.ID == "2" { // its service answers before it commits
					commit := lock("2")
					time.AfterFunc(300*time.Millisecond, func() { _ = commit() })
				}
				return nil
			}
			equal(t, "report", f.recover().Summary(), "2 resumed, 1 skipped")
			f.must(commitFirst())
			equal(t, "calls of the locked row", len(f.callsOf(1)), 0)
			equal(t, "the row that was locked at its settlement", f.count("id = 2 AND effects = 1 AND status = 'done'"), 1)
		})
	}
}

func TestOneUnreadableRowStopsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sql.documentColumn=document", "sql.failedState=failed")
	f.seed(6)
	f.exec("UPDATE orders SET document = zeroblob(%d) WHERE id = 1", process.MaxDocumentBytes+1)
	f.exec("UPDATE orders SET updated_at = 'yesterday' WHERE id = 2")
	f.exec("UPDATE orders SET updated_at = NULL WHERE id = 3")
	f.exec("UPDATE orders SET kind = '%s' WHERE id = 4", strings.Repeat("k", process.MaxTypeBytes+1))
	equal(t, "report", f.recover().Summary(), "2 resumed, 3 failed, 1 skipped")
	equal(t, "the row that may be live keeps its state", f.count("id = 2 AND status = 'placed'"), 1)
	equal(t, "a later pass", f.recover().Summary(), "1 skipped")
}

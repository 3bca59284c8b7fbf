package worker_test

import (
	"context"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

// checkOrder fails unless the calls of each key went by id, with no process called after a later one.
func (f *fixture) checkOrder(keyOf func(id int) int) {
	f.Helper()
	last := map[int]int{}
	for _, c := range f.allCalls() {
		key := keyOf(c.number())
		if key >= 0 && c.number() < last[key] {
			f.Fatalf("%s was called after %d", c.ID, last[key])
		}
		last[key] = c.number()
	}
}

func TestOrderHoldsOverRetriesPagesAndPasses(t *testing.T) {
	t.Parallel()
	testbed.Databases(t, func(t *testing.T, db *testbed.Database) {
		f := fixtureOn(t, db, "sql.sequenceColumn=account", "retryCount=1", "retryDelay=20ms", "maxAutorecoveryCount=1100", "storeAfter=0")
		f.exec("CREATE INDEX by_account ON orders (account, status, id)")
		f.seed(1400)
		// The times run against the ids, and order goes by id.
		f.exec("UPDATE orders SET account = id %% 7, updated_at = 1700000000 - id")
		f.exec("UPDATE orders SET updated_at = %d WHERE id = 1380", time.Now().Unix())
		f.answer = func(_ context.Context, c process.Call) error {
			if n := number(c); n == 700 || n%97 == 0 && c.Attempt == 1 {
				return errBroken
			}
			return nil
		}
		// 700 fails and blocks the 100 after it with its key. 1380 is live, and blocks 2.
		equal(t, "report", f.drain().Summary(), "1296 resumed, 1 failed, 102 blocked")
		f.checkOrder(func(id int) int { return id % 7 })
		equal(t, "a later pass", f.recover("maxAutorecoveryCount=1").Summary(), "102 blocked")
		f.must(f.client().Set(t.Context(), "continueOnError=true"))
		equal(t, "with continueOnError", f.recover().Summary(), "100 resumed, 2 blocked")
		f.checkOrder(func(id int) int { return id % 7 })
	})
}

func TestADryRunKnowsWhatAParkedProcessBlocks(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sql.sequenceColumn=account", "process.refund.level=manual")
	f.seed(5)
	f.exec("UPDATE orders SET account = 'a', kind = CASE id WHEN 2 THEN 'refund' ELSE kind END")
	planned, err := f.client().DryRun(t.Context(), false, func(worker.Planned) error { return nil })
	f.must(err)
	equal(t, "plan", planned.Summary(), "1 resumed, 1 manual, 3 blocked")
	equal(t, "report", f.recover().Counts, planned.Counts)
}

package worker_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

func TestFailedEventsOutsideWhereAreLeftAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "level=manual", "sql.failedState=failed", "sql.terminatedState=ended")
	f.seed(4)
	equal(t, "report", f.recover().Summary(), "4 manual")

	low := f.client("sql.where=id <= 2")
	var listed []string
	for event, err := range low.FailedEvents(t.Context(), worker.Filter{}) {
		f.must(err)
		listed = append(listed, event.ID)
	}
	equal(t, "listed", listed, []string{"1", "2"})
	deleted, err := low.Delete(t.Context(), []string{"1", "3"})
	f.must(err)
	equal(t, "deleted", deleted, []string{"1"})
	resubmitted, err := low.Resubmit(t.Context(), []string{"2", "4"}, process.Resubmission{})
	f.must(err)
	equal(t, "resubmitted", resubmitted, []string{"2"})
	equal(t, "rows that are as they were", f.count("id > 2 AND status = 'failed'"), 2)
	equal(t, "failed events left", len(f.failedEvents()), 2)
}

func TestALockedFailedEventIsAwaitedAndThenNamed(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, testbed.Postgres(t), "level=manual")
	f.seed(3)
	f.recover()
	lock := func(id string) func() {
		tx, err := f.db.DB.BeginTx(context.WithoutCancel(t.Context()), nil)
		f.must(err)
		_, err = tx.ExecContext(t.Context(), "UPDATE orders SET effects = 1 WHERE id = "+id)
		f.must(err)
		return func() { _ = tx.Rollback() }
	}
	defer lock("3")()
	time.AfterFunc(300*time.Millisecond, lock("2"))
	deleted, err := f.client().Delete(t.Context(), []string{"1", "2", "3"})
	equal(t, "deleted", deleted, []string{"1", "2"})
	if err == nil || !strings.Contains(err.Error(), `locked: ["3"]`) {
		t.Errorf("got %v", err)
	}
}

func TestALockedTableIsNotAwaitedInSilence(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, testbed.Postgres(t))
	tx, err := f.db.DB.BeginTx(t.Context(), nil)
	f.must(err)
	_, err = tx.ExecContext(t.Context(), "LOCK TABLE orders")
	f.must(err)
	client, ended := f.client(), make(chan error, 1)
	go func() {
		_, err := client.Status(t.Context())
		ended <- err
	}()
	f.eventually("it says so", func() bool { return f.logs.FilterMessageSnippet("a lock").Len() == 1 })
	f.must(errors.Join(tx.Rollback(), <-ended))
}

func TestMaxAgeAndSideTableReachTheSource(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sql.maxAge=1d", "sql.sideTable=aside")
	f.seed(2)
	f.exec("UPDATE orders SET updated_at = %d WHERE id = 2", time.Now().Add(-time.Hour).Unix())
	equal(t, "report", f.recover().Summary(), "1 resumed")
	equal(t, "recorded", f.count("id = 2 AND EXISTS (SELECT 1 FROM aside WHERE bp_id = '2')"), 1)
}

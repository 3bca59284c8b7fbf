package worker_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

var errBroken = errors.New("broken")

// serve returns an endpoint that records its calls in the fixture, with its name as their step.
func (f *fixture) serve(name string, status int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_ = f.Call(r.Context(), process.Call{ID: "1", Step: name, IdempotencyKey: r.Header.Get("Idempotency-Key")})
		if status == 0 {
			<-r.Context().Done()
			return
		}
		w.WriteHeader(status)
	}))
	f.Cleanup(server.Close)
	return server.URL
}

func TestTheManualsTable(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/retries.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile(`(?m)^\|([^|]*)\| (\d+|none) \| (\d+) \| (\w+) \|$`).FindAllStringSubmatch(string(page), -1)
	equal(t, "rows", len(rows), 22)
	for _, row := range rows {
		t.Run(strings.TrimSpace(row[1])+" "+row[2], func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, strings.Fields(strings.ReplaceAll(row[1], "`", ""))...)
			status, _ := strconv.Atoi(row[2]) // "none" is 0
			f.settings = append(f.settings, "endpoints="+f.serve("only", status))
			f.seed(1)
			equal(t, "outcome", f.recover().Summary(), "1 "+row[4])
			calls := f.allCalls()
			equal(t, "calls", strconv.Itoa(len(calls)), row[3])
			for _, c := range calls {
				equal(t, "key", c.IdempotencyKey, calls[0].IdempotencyKey)
			}
			if status != http.StatusServiceUnavailable || row[4] == "failed" {
				f.recover()
				equal(t, "calls after a later pass", len(f.allCalls()), len(calls))
			}
		})
	}
}

func TestRetryBatchCarriesThePolicy(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "asyncRetryCount=3", "asyncRetryDelay=200ms")
	f.settings = append(f.settings, "endpoints="+f.serve("a", 500)+","+f.serve("b", 500)+","+f.serve("c", 500))
	f.seed(1)
	batches := f.scheduled(f.recover(), process.RetryBatchActivity)
	equal(t, "RetryBatch activities", len(batches), 1)
	policy := batches[0].GetRetryPolicy()
	equal(t, "policy", []any{policy.GetMaximumAttempts(), policy.GetInitialInterval().AsDuration(), policy.GetBackoffCoefficient()}, []any{3, 400 * time.Millisecond, 2})
	calls := f.allCalls()
	equal(t, "calls", len(calls), 4)
	for i, c := range calls {
		equal(t, "endpoint", c.Step, "abca"[i:i+1])
		if i > 0 && c.at.Sub(calls[i-1].at) < (100*time.Millisecond<<i)-2*time.Millisecond {
			t.Errorf("retry %d came after %s", i, c.at.Sub(calls[i-1].at))
		}
	}
	equal(t, "attempts", f.failedEvents()[0].Attempts, 4)
}

func TestTheHealthyDoNotWaitForRetries(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "retryCount=2", "retryDelay=5s", "storeAfter=0")
	f.seed(1000)
	f.answer = func(_ context.Context, c process.Call) error {
		if number(c)%10 == 0 && c.Attempt <= 2 {
			return errBroken
		}
		return nil
	}
	equal(t, "report", f.recover().Summary(), "1000 resumed")
	calls := f.allCalls()
	equal(t, "calls", len(calls), 1200)
	// Only the first calls of the last open batches can follow a retry.
	if first := slices.IndexFunc(calls, func(c call) bool { return c.Attempt > 1 }); first < 900 {
		t.Errorf("call %d was a retry", first)
	}
	if f.mostOpen > 10 {
		t.Errorf("%d calls were open at once", f.mostOpen)
	}
}

func TestABadTargetCostsItsCallAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "timeout=200ms", "numberOfThreads=1")
	f.seed(10)
	f.answer = func(_ context.Context, c process.Call) error {
		switch number(c) {
		case 2:
			<-t.Context().Done()
		case 4:
			panic("boom")
		case 6:
			runtime.Goexit()
		case 8:
			return &process.Fault{Kind: process.FaultTurnedAway, Code: "HTTP 429", RetryAfter: 365 * 24 * time.Hour}
		}
		return nil
	}
	report := f.recover()
	equal(t, "report", report.Summary(), "6 resumed, 3 failed, 1 stored")
	equal(t, "faults", report.Faults, map[string]int{"error": 1, "panic": 1, "timeout": 1})
	equal(t, "stored types", len(report.StoredTypes), 0)
	equal(t, "a later pass", f.recover().Summary(), "1 stored")
	equal(t, "calls", len(f.allCalls()), 10)
}

func TestFailedEventsAreResubmittedOrDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sql.failedState=failed", "sql.terminatedState=void", "process.refund.retryCount=0")
	f.seed(4)
	f.exec("UPDATE orders SET step = 'paid', status = 'reserved'")
	f.exec("CREATE TRIGGER touch AFTER UPDATE OF status ON orders BEGIN UPDATE orders SET updated_at = unixepoch() WHERE id = new.id; END")
	f.answer = func(_ context.Context, c process.Call) error {
		if len(f.callsOf(number(c))) == 1 {
			return process.Modeled(errBroken)
		}
		return nil
	}
	f.work("sweepInterval=0")
	equal(t, "report", f.idleAfter(1).Summary(), "4 failed")
	equal(t, "failed rows", f.count("status = 'failed'"), 4)

	c := f.client()
	ids, err := c.Delete(t.Context(), []string{"3", "77"})
	equal(t, "deleted", []any{ids, err}, []any{[]string{"3"}, nil})
	ids, err = c.Resubmit(t.Context(), []string{"1", "3"}, process.Resubmission{})
	equal(t, "resubmitted", []any{ids, err}, []any{[]string{"1"}, nil})
	_, err = c.Resubmit(t.Context(), []string{"2"}, process.Resubmission{Restart: true, As: "refund"})
	f.must(err)
	f.eventually("both are done, unasked", func() bool { return f.count("status = 'done'") == 2 })
	for id, want := range map[int]string{1: "order resume paid 1", 2: "refund restart  1"} {
		first, again := f.callsOf(id)[0], f.callsOf(id)[1]
		equal(t, "the resubmitted call", again.Type+" "+string(again.Action)+" "+again.Step+" "+strconv.Itoa(again.Attempt), want)
		equal(t, "its key is the old one", again.IdempotencyKey == first.IdempotencyKey, false)
	}
	equal(t, "void rows", f.count("status = 'void' AND id = 3"), 1)
	equal(t, "failed events", len(f.failedEvents()), 1)
	f.exec("UPDATE orders SET status = 'done' WHERE id = 4")
	equal(t, "failed events once the application has moved the last on", f.failedEvents(), []worker.FailedEvent{})
}

func TestSuccessWithoutProgressIsParked(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "sql.recoveredState=", "sql.staleAfter=1s", "maxRecoveries=2")
	f.seed(2)
	f.answer = func(_ context.Context, c process.Call) error {
		if number(c) == 2 {
			f.exec("UPDATE orders SET step = '%d' WHERE id = 2", len(f.callsOf(2)))
		}
		return nil
	}
	f.eventually("one is parked and the other is past maxRecoveries", func() bool {
		f.recover()
		return len(f.failedEvents()) > 0 && len(f.callsOf(2)) > 2
	})
	equal(t, "failed events", []any{len(f.failedEvents()), f.failedEvents()[0].Code}, []any{1, "no progress"})
	stuck, moving := f.callsOf(1), f.callsOf(2)
	equal(t, "calls of the stuck one", len(stuck), 2)
	equal(t, "they are staleAfter apart", stuck[1].at.Sub(stuck[0].at) >= 990*time.Millisecond, true)
	equal(t, "its key stays", stuck[0].IdempotencyKey == stuck[1].IdempotencyKey, true)
	equal(t, "the key stays after progress", moving[0].IdempotencyKey == moving[1].IdempotencyKey, false)
	equal(t, "two processes share a key", stuck[0].IdempotencyKey == moving[0].IdempotencyKey, false)
}

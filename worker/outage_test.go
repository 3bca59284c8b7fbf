package worker_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/database"
	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

// checkEachCalledOnce also checks that no call was charged.
func (f *fixture) checkEachCalledOnce() {
	f.Helper()
	seen := map[string]bool{}
	for _, c := range f.allCalls() {
		if seen[c.ID] || c.Attempt != 1 {
			f.Errorf("%s was called again, as attempt %d", c.ID, c.Attempt)
		}
		seen[c.ID] = true
	}
	equal(f, "processes called", len(seen), f.seeded)
}

// breakAt breaks something during the call of one process, and returns a channel that says so.
func (f *fixture) breakAt(id int, do func()) <-chan struct{} {
	broken := make(chan struct{})
	f.answer = func(_ context.Context, c process.Call) error {
		if number(c) == id {
			do()
			close(broken)
		}
		return nil
	}
	return broken
}

// recoverMeanwhile runs Recover beside the test, and returns the function that waits for its report.
func (f *fixture) recoverMeanwhile(c *worker.Client, options worker.RecoverOptions) func() process.Report {
	var report process.Report
	var err error
	var running sync.WaitGroup
	running.Go(func() { report, err = c.Recover(f.Context(), options) })
	return func() process.Report {
		f.Helper()
		running.Wait()
		f.must(err)
		return report
	}
}

func (f *fixture) said(text string) int { return f.logs.FilterMessageSnippet(text).Len() }

// throughProxy returns a client that reaches the database through a proxy of its own.
func (f *fixture) throughProxy() (*worker.Client, *testbed.TCPProxy) {
	proxy, direct := testbed.Proxy(f, f.db.Address), f.db
	db, err := database.Open(direct.URLAt(proxy.Address), 10)
	f.must(err)
	f.Cleanup(func() { _ = db.Close() })
	f.db = &testbed.Database{DB: db}
	defer func() { f.db = direct }()
	return f.client(), proxy
}

func TestTheDatabaseGoesDownInMidPass(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) *testbed.Database{"postgres": testbed.NewPostgres, "mysql": testbed.NewMySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fixtureOn(t, open(t), "retryOn=never", "sql.documentColumn=document")
			f.seed(300)
			broken := f.breakAt(125, f.db.Kill)
			report := f.recoverMeanwhile(f.client(), worker.RecoverOptions{})
			<-broken
			f.eventually("it says so", func() bool { return f.said("not answering") > 0 })
			time.Sleep(process.Lease + time.Second) // every claim lapses
			f.db.Start()
			equal(t, "report", report().Summary(), "300 resumed")
			f.checkEachCalledOnce()
			equal(t, "what it said of the outage and its end", []int{f.said("not answering"), f.said("answering again")}, []int{1, 1})
			equal(t, "rows done", f.count("status = 'done'"), 300)
		})
	}
}

func TestTheConnectionHangsInMidPass(t *testing.T) {
	t.Parallel()
	for _, statement := range []bool{false, true} {
		t.Run(fmt.Sprint("statement=", statement), func(t *testing.T) {
			t.Parallel()
			f := fixtureOn(t, testbed.Postgres(t), "timeout=1s", "maxRate=100")
			if statement {
				f.settings = append(f.settings, "statement=UPDATE orders SET effects = effects + 1 WHERE id = :id AND pg_sleep(0.05) IS NOT NULL", "batchSize=2")
			}
			f.seed(200)
			c, proxy := f.throughProxy()
			report := f.recoverMeanwhile(c, worker.RecoverOptions{})
			f.eventually("some are done", func() bool { return f.count("status = 'done'") > 20 })
			proxy.Hang()
			f.eventually("it says so", func() bool { return f.said("not answering") > 0 })
			proxy.Cut()
			proxy.Heal()
			equal(t, "report", report().Summary(), "200 resumed")
			if statement {
				equal(t, "rows with one effect", f.count("effects = 1"), 200)
			} else {
				f.checkEachCalledOnce()
			}
		})
	}
}

func TestTemporalGoesDownInMidPass(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t, "retryOn=never"), testbed.NewTemporal(t)
	f.temporal = server.Client
	f.seed(300)
	broken := f.breakAt(125, server.Kill)
	report := f.recoverMeanwhile(f.client(), worker.RecoverOptions{})
	<-broken
	time.Sleep(process.Lease) // every heartbeat times out
	server.Start()
	equal(t, "report", report().Summary(), "300 resumed")
	f.checkEachCalledOnce()
}

// forgetful loses the answer to every third commit, after it was made. The
// next try finds the rows still locked, as if that commit were only slow.
type forgetful struct {
	process.Source
	commits atomic.Int32
	lost    sync.Map
}

func (s *forgetful) Update(ctx context.Context, update process.Update) error {
	if _, lost := s.lost.LoadAndDelete(update.IDs[0]); lost {
		time.Sleep(100 * time.Millisecond) // longer than the application's lock would be waited for
		decide := update.Decide
		update.Decide = func(e process.Entry) *process.Change {
			e.Standing = process.Locked
			if e.Record.Phase != process.PhaseNone {
				e.Record.Phase, e.Record.Outcome = process.PhaseCalling, ""
			}
			decide(e)
			return nil
		}
		return s.Source.Update(ctx, update)
	}
	err := s.Source.Update(ctx, update)
	if err == nil && s.commits.Add(1)%3 == 0 {
		s.lost.Store(update.IDs[0], true)
		return errors.New("connection reset")
	}
	return err
}

func TestACommitWhoseAnswerIsLostIsNotMadeTwice(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"transaction=requiresOwn", "transaction=participates", "statement=UPDATE orders SET effects = effects + 1 WHERE id = :id"} {
		t.Run(setting[:20], func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, setting, "retryCount=1", "retryDelay=10ms", "storeAfter=0")
			f.seed(60)
			f.exec("CREATE TRIGGER guard BEFORE UPDATE OF effects ON orders WHEN new.id %% 10 = 0 BEGIN SELECT raise(ABORT, 'no'); END")
			f.answer = func(ctx context.Context, c process.Call) error {
				_, err := f.db.DB.ExecContext(ctx, "UPDATE orders SET effects = effects + 1 WHERE id = ?", c.ID)
				return err
			}
			options := f.options()
			options.Source = &forgetful{Source: options.Source}
			report, err := worker.NewClient(f.temporal, options).Recover(t.Context(), worker.RecoverOptions{})
			equal(t, "report", []any{report.Summary(), err}, []any{"54 resumed, 6 failed", nil})
			equal(t, "rows with one effect", f.count("effects = 1"), 54)
			for _, event := range f.failedEvents() {
				equal(t, "attempts", event.Attempts, 2)
			}
		})
	}
}

func TestAWorkerWaitsForASourceThatIsDown(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, testbed.NewPostgres(t))
	f.seed(5)
	f.db.Kill()
	plugin := worker.New(f.temporal, f.options())
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- plugin.Run(ctx) }()
	f.eventually("it says so", func() bool { return f.said("not answering") == 1 })
	equal(t, "it is ready", plugin.Ready(ctx) == nil, false)
	f.db.Start()
	f.eventually("all are called", func() bool { return len(f.allCalls()) == 5 })
	cancel()
	f.must(<-ended)
}

package worker_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

// served runs the tests on the testbed's servers.
type served struct{ m *testing.M }

func (s served) Run() int { return testbed.Main(s.m) }

func TestMain(m *testing.M) { goleak.VerifyTestMain(served{m}) }

// fixture is an orders table, a Go target that records its calls, and a real Temporal server.
type fixture struct {
	testing.TB
	db       *testbed.Database
	temporal client.Client
	settings []string
	logs     *observer.ObservedLogs
	logger   *zap.Logger
	// answer is the target's. By default every call succeeds.
	answer func(context.Context, process.Call) error

	mu             sync.Mutex
	calls          []call
	open, mostOpen int
	seeded         int
}

type call struct {
	process.Call
	at time.Time
}

func (c call) number() int { return number(c.Call) }

func number(c process.Call) int {
	n, _ := strconv.Atoi(c.ID)
	return n
}

func newFixture(t testing.TB, settings ...string) *fixture {
	return fixtureOn(t, testbed.SQLite(t), settings...)
}

func fixtureOn(t testing.TB, db *testbed.Database, settings ...string) *fixture {
	core, logs := observer.New(zap.InfoLevel)
	f := &fixture{TB: t, db: db, temporal: testbed.Temporal(t).Client, logs: logs, logger: zap.New(core)}
	f.settings = append([]string{
		"sql.url=" + db.URL, "sql.table=orders", "sql.unfinishedStates=placed,reserved", "sql.staleAfter=10m",
		"sql.typeColumn=kind", "sql.stepColumn=step", "sql.recoveredState=done",
	}, settings...)
	f.exec("CREATE TABLE orders (id bigint PRIMARY KEY, status varchar(20), updated_at bigint, kind varchar(300), step varchar(20), " +
		"account varchar(20), owner varchar(20), document text, effects int DEFAULT 0)")
	f.exec("CREATE INDEX orders_bprecovery ON orders (status, updated_at, id)")
	if *recordInto != "" && slices.Contains(recorded, t.Name()) {
		t.Cleanup(func() { f.must(f.record()) })
	}
	return f
}

func (f *fixture) exec(format string, args ...any) {
	f.Helper()
	if _, err := f.db.DB.ExecContext(context.WithoutCancel(f.Context()), fmt.Sprintf(format, args...)); err != nil {
		f.Error(err)
	}
}

// seed adds n stale orders, numbered on from 1, oldest first.
func (f *fixture) seed(n int) {
	f.Helper()
	for left := n; left > 0; left -= 1000 {
		rows := make([]string, min(left, 1000))
		for i := range rows {
			f.seeded++
			rows[i] = fmt.Sprintf("(%d, 'placed', %d, 'order')", f.seeded, 1_700_000_000+f.seeded)
		}
		f.exec("INSERT INTO orders (id, status, updated_at, kind) VALUES %s", strings.Join(rows, ","))
	}
}

func (f *fixture) count(condition string) (n int) {
	f.Helper()
	f.must(f.db.DB.QueryRowContext(f.Context(), "SELECT count(*) FROM orders WHERE "+condition).Scan(&n))
	return n
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func equal[T any](f testing.TB, what string, got, want T) {
	f.Helper()
	if fmt.Sprintf("%+v", got) != fmt.Sprintf("%+v", want) {
		f.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (f *fixture) Call(ctx context.Context, c process.Call) error {
	f.mu.Lock()
	f.calls = append(f.calls, call{c, time.Now()})
	f.open++
	f.mostOpen = max(f.mostOpen, f.open)
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.open--
	}()
	if f.answer == nil {
		return nil
	}
	return f.answer(ctx, c)
}

func (f *fixture) allCalls() []call {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls)
}

func (f *fixture) callsOf(id int) []call {
	return slices.DeleteFunc(f.allCalls(), func(c call) bool { return c.number() != id })
}

// options has the fixture itself as the target, unless the settings name one.
func (f *fixture) options(settings ...string) worker.Options {
	f.Helper()
	loaded, err := config.Load(config.Inputs{Dir: f.TempDir(), Set: slices.Concat(f.settings, settings)})
	f.must(err)
	if loaded.DefaultTarget.IsZero() {
		loaded.Settings.Defaults.Target = f
	}
	options, err := worker.FromConfig(loaded, f.temporal, f.db.DB, f.logger)
	f.must(err)
	return options
}

func (f *fixture) client(settings ...string) *worker.Client {
	return worker.NewClient(f.temporal, f.options(settings...))
}

func (f *fixture) recover(settings ...string) process.Report {
	f.Helper()
	return f.recoverWith(worker.RecoverOptions{}, settings...)
}

func (f *fixture) drain(settings ...string) process.Report {
	f.Helper()
	return f.recoverWith(worker.RecoverOptions{Drain: true}, settings...)
}

func (f *fixture) recoverWith(options worker.RecoverOptions, settings ...string) process.Report {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), 10*time.Minute)
	defer cancel()
	report, err := f.client(settings...).Recover(ctx, options)
	f.must(err)
	return report
}

// work runs a worker until the test ends.
func (f *fixture) work(settings ...string) {
	plugin := worker.New(f.temporal, f.options(settings...))
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- plugin.Run(ctx) }()
	f.Cleanup(func() {
		cancel()
		if err := <-ended; err != nil {
			f.Error(err)
		}
	})
	f.eventually("the worker runs", func() bool { return plugin.Ready(ctx) == nil })
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting until %s; logs: %v", what, f.logs.All())
		}
	}
}

func (f *fixture) status() worker.Status {
	f.Helper()
	status, err := f.client().Status(f.Context())
	f.must(err)
	return status
}

// idleAfter waits until the worker has ended at least that many passes, and returns the last report.
func (f *fixture) idleAfter(passes int) process.Report {
	f.Helper()
	var status worker.Status
	f.eventually(fmt.Sprint("pass ", passes, " has ended"), func() bool {
		status = f.status()
		return status.Passes >= passes && status.RunningPass == "" && status.LastReport != nil
	})
	return *status.LastReport
}

func (f *fixture) failedEvents() (events []worker.FailedEvent) {
	f.Helper()
	for event, err := range f.client().FailedEvents(f.Context(), worker.Filter{}) {
		f.must(err)
		events = append(events, event)
	}
	return events
}

func (f *fixture) history(workflowID, runID string) (events []*history.HistoryEvent) {
	f.Helper()
	for all := f.temporal.GetWorkflowHistory(context.WithoutCancel(f.Context()), workflowID, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
		event, err := all.Next()
		f.must(err)
		events = append(events, event)
	}
	return events
}

func (f *fixture) scheduled(report process.Report, activity string) (found []*history.ActivityTaskScheduledEventAttributes) {
	for _, event := range f.history(report.WorkflowID, report.RunID) {
		if scheduled := event.GetActivityTaskScheduledEventAttributes(); scheduled.GetActivityType().GetName() == activity {
			found = append(found, scheduled)
		}
	}
	return found
}

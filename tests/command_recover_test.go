package tests

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"go.temporal.io/api/enums/v1"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

type dryRun struct {
	process.Report
	Causes    map[string]int
	Processes []worker.Planned
}

// onEachDatabase runs test in parallel on a new project for each dialect.
func onEachDatabase(t *testing.T, test func(t *testing.T, p *project)) {
	t.Parallel()
	testbed.Databases(t, func(t *testing.T, db *testbed.Database) {
		t.Parallel()
		test(t, newProject(t, db))
	})
}

func TestRecoverFromDryRunToDrained(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *project) {
		p.seed(40, order{Status: "done"})
		stale := p.seed(2500, order{})
		p.seed(60, order{Live: true})
		p.set("sql.recoveredState=recovered")
		others := func() (n int64) {
			must(t, p.db.DB.QueryRow("SELECT SUM(updated_at) FROM orders WHERE id <= 40 AND status = 'done' OR id > 2540 AND status = 'open'").Scan(&n))
			return n
		}
		before := others()

		plan := decoded[dryRun](p.want(0, "recover", "--dry-run", "--json"))
		wantEqual(t, "planned", plan.Counts, process.Counts{Listed: 1000, Resumed: 1000})
		wantEqual(t, "more", plan.More, true)
		var planned []string
		for _, entry := range plan.Processes {
			planned = append(planned, entry.ID)
		}
		wantText(t, p.want(0, "recover", "--dry-run", "--drain").stdout, "\n41 ", "\n2540 ", "2500 resumed", "nothing was changed")
		wantEqual(t, "a side table after the dry run", p.hasSideTable(), false)
		wantEqual(t, "calls of the dry run", len(p.service.calls()), 0)

		release := p.service.hold()
		running := p.start("recover", "--json")
		p.service.awaitCalls(10)
		release()
		ended := running.wait().want(0)
		wantEqual(t, "the first pass", ended.report().Counts, process.Counts{Listed: 1000, Resumed: 1000})
		wantEqual(t, "more", ended.report().More, true)
		wantEqual(t, "log lines but progress", regexp.MustCompile(`.*"recovering".*\n`).ReplaceAllString(ended.stderr, ""), "")
		p.service.wantCalledOnce(planned)

		drained := p.recover(0, "--drain")
		wantEqual(t, "the drain", drained.Counts, process.Counts{Listed: 1500, Resumed: 1500})
		wantEqual(t, "more", drained.More, false)
		p.service.wantCalledOnce(stale)
		wantEqual(t, "most calls open at once", p.service.mostOpen(), 10)
		wantEqual(t, "recovered rows", p.count("status = 'recovered'"), 2500)
		wantEqual(t, "the live and finished rows", others(), before)
	})
}

func TestDryRunCountsCausesAboveTheList(t *testing.T) {
	t.Parallel()
	p := newEmptyProject(t)
	shop := newTemporalShop(p)
	shop.fail("Order", 3)
	plan := decoded[dryRun](p.want(0, "recover", "--dry-run", "--json"))
	cause := plan.Processes[0].Cause
	wantEqual(t, "processes with the cause "+cause, plan.Causes[cause], 3)
	wantText(t, p.want(0, "recover", "--dry-run").stdout, "COUNT  CAUSE\n3      "+cause+"\n\nID ")
}

func TestRecoverFollowsTheOverridesFile(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.SQLite(t))
	p.write("customer_overrides.properties", "\ufeff#:ifdef X\r\njdbcService.oraclePool.password=&PASS;\r\nbprecovery.numberOfThreads=20\r\nbprecovery.batchSize=5 \r\n")
	p.seed(1000, order{})
	release := p.service.hold()
	running := p.start("recover", "--json")
	p.service.awaitCalls(20)
	release()
	report := running.wait().want(0).report()
	wantEqual(t, "most calls open at once", p.service.mostOpen(), 20)
	call := p.service.calls()[0]
	wantText(t, string(call.Document)+call.Header.Get("Authorization"), documentSecret, serviceToken)

	batches, most, open := 0, 0, map[int64]bool{}
	for events := p.temporal.Client.GetWorkflowHistory(t.Context(), report.WorkflowID, report.RunID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		must(t, err)
		if event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == "RecoverBatch" {
			batches++
			open[event.GetEventId()] = true
		}
		delete(open, event.GetActivityTaskCompletedEventAttributes().GetScheduledEventId())
		most = max(most, len(open))
		stored, err := event.Marshal()
		must(t, err)
		wantNoText(t, string(stored), documentSecret, serviceToken, p.db.URL)
	}
	wantEqual(t, "RecoverBatch activities", batches, 200)
	wantEqual(t, "most open at once", most, 20)
}

func TestReportSaysWhatToDoNext(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.SQLite(t), "process.audit.level=manual", "sql.sequenceColumn=customer")
	p.seed(2, order{Type: "broken", Customer: "ann"})
	for _, name := range []string{"audit", "busy", "held", "order"} {
		p.seed(1, order{Type: name})
	}
	p.service.answer(func(call serviceCall) int {
		return map[string]int{"broken": 500, "busy": 503, "order": 200}[call.Type]
	})
	p.want(0, "store", "held")
	wantText(t, p.want(3, "recover").stdout,
		"6 processes", "1 resumed, 1 manual, 1 failed, 2 stored, 1 blocked", "HTTP 500 (1)", "bprecovery failed list",
		"busy: HTTP 503 since", "held: stored by an operator", "bprecovery forward", "Blocked:", "Workflow: bprecovery-")
	wantText(t, p.want(0, "recover", "--dry-run").stdout, "stored", "blocked")

	p.seed(3, order{})
	wantText(t, p.run("recover", "--set", "maxAutorecoveryCount=1").stdout, "--drain")
}

func TestInterruptedRecoverSettlesAndReports(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.SQLite(t), "numberOfThreads=2")
	ids := p.seed(50, order{})
	release := p.service.hold()
	running := p.start("recover", "--json")
	p.service.awaitCalls(2)
	running.awaitLog(`"progress":"0 of 50"`)
	running.signal(os.Interrupt)
	running.awaitLog("stopping")
	release()
	ended := running.wait().want(1)
	wantText(t, ended.stderr, "interrupted")
	wantEqual(t, "resumed", ended.report().Resumed, len(p.service.calls()))
	wantEqual(t, "more", ended.report().More, true)

	p.recover(0)
	p.service.wantCalledOnce(ids)
}

func TestSecondSignalEndsAtOnce(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.SQLite(t), "timeout=1h")
	p.seed(1, order{})
	p.service.hold()
	running := p.startWorker()
	p.service.awaitCalls(1)
	running.signal(syscall.SIGTERM)
	running.awaitLog("stopping")
	running.signal(syscall.SIGTERM)
	wantText(t, running.wait().want(1).stderr, "ended at once")
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	const hostile = "x\x1b[2J\u009b\u202e\ty"
	p := newProject(t, testbed.SQLite(t))
	id := p.seed(1, order{Type: hostile})[0]
	p.service.respond(func(_ serviceCall, w http.ResponseWriter) { http.Error(w, hostile, http.StatusConflict) })
	for _, args := range [][]string{{"recover", "--dry-run"}, {"recover"}, {"failed", "list"}, {"failed", "show", id}, {"failed", "show", hostile},
		{"store", hostile}, {"status"}, {"config", "--set", "sql.where=" + hostile}, {"config", "--set", hostile + "=1"}, {"--" + hostile}} {
		for _, args := range [][]string{args, append(slices.Clone(args), "--json", "--verbose")} {
			r := p.run(args...)
			wantNoText(t, r.stdout+r.stderr, "\x1b", "\u009b", "\u202e")
		}
	}
	wantEqual(t, "the type, as JSON", p.failedEvents()[0].Type, hostile)
	wantText(t, p.want(0, "failed", "list").stdout, `x\x1b[2J\u009b\u202e\ty`)
}

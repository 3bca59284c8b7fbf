package tests

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/workflows"
)

func TestWorkerRecoversAtStartAndOnTheSignal(t *testing.T) {
	t.Parallel()
	temporal := testbed.Require(t, "temporal")
	p := newProject(t, testbed.SQLite(t), "sweepInterval=0")
	ids := p.seed(30, order{})
	running := p.startWorker("--json")
	running.awaitLog("30 resumed")

	ids = append(ids, p.seed(20, order{})...)
	signal := exec.Command(temporal, "workflow", "signal", "--address", p.temporal.Address, "--workflow-id", p.status().WorkflowID, "--name", "startup")
	signal.Env = testbed.Environ()
	if output, err := signal.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	running.awaitLog("20 resumed")
	p.service.wantCalledOnce(ids)

	ended := running.stop()
	wantEqual(t, "standard output", ended.stdout, "")
	for line := range strings.Lines(ended.stderr) {
		var entry struct{ Level, Message string }
		must(t, json.Unmarshal([]byte(line), &entry))
		if entry.Message != "recovery is running" && entry.Message != "pass ended" && !strings.HasPrefix(entry.Message, "stopping") {
			t.Errorf("a worker with nothing wrong logs %s", line)
		}
	}
}

func TestWorkerSettlesStartedCallsOnSIGTERM(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.SQLite(t), "sql.recoveredState=recovered")
	p.seed(100, order{})
	release := p.service.hold()
	running := p.startWorker()
	p.service.awaitCalls(10)
	running.signal(syscall.SIGTERM)
	running.awaitLog("stopping")
	release()
	running.wait().want(0)
	wantEqual(t, "settled calls", p.count("status = 'recovered'"), len(p.service.calls()))
	wantEqual(t, "the rest", p.recover(0).Resumed+10, 100)
}

func TestWorkerDeclaresNoNodeDead(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.SQLite(t), "sql.ownerColumn=owner", "node=app-1")
	left := p.seed(3, order{Owner: "app-1", Live: true})
	p.seed(3, order{Owner: "app-2", Live: true})
	wantText(t, p.want(1, "trigger").stderr, "no worker is running")

	running := p.startWorker()
	running.awaitLog("node is ignored")
	wantEqual(t, "a plain trigger", p.want(0, "trigger", "--wait", "--json").report().Counts, process.Counts{})
	wantText(t, p.want(0, "trigger", "--dead-node", "app-1", "--wait").stdout, "3 resumed")
	p.service.wantCalledOnce(left)
	wantText(t, p.want(2, "trigger", "--dead-node", "app-2", "--set", "sql.ownerColumn=").stderr, "sql.ownerColumn")
}

func TestTriggerAndStatusFollowAPass(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.SQLite(t), "sweepInterval=0")
	p.startWorker()
	eventually(t, "the first sweep is over", func() bool { return !p.status().LastSweep.IsZero() })
	p.seed(25, order{})
	release := p.service.hold()
	pass := p.want(0, "trigger", "--json").report().WorkflowID
	eventually(t, "status shows the progress", func() bool { return strings.Contains(p.want(0, "status").stdout, "0 of 25") })
	wantEqual(t, "the running pass", p.status().RunningPass, pass)
	release()
	eventually(t, "status shows the report", func() bool { return strings.Contains(p.want(0, "status").stdout, ": 25 resumed.") })

	p.seed(1, order{})
	p.service.answer(func(serviceCall) int { return http.StatusConflict })
	wantText(t, p.want(3, "trigger", "--wait").stdout, "1 failed", "HTTP 409")
	p.want(0, "pause")
	wantText(t, p.want(1, "trigger").stderr, "bprecovery resume")
}

func TestControlsNeedNoWorkerAndSurviveRestarts(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, p *project) {
		p.set("batchSize=7", "process.refund.retryCount=2", "process.invoice.module=billing")
		orders, refunds := p.seed(3, order{}), p.seed(2, order{Type: "refund"})
		p.want(0, "set", "BATCHSIZE=2", "module.billing.asyncRetryCount=4")
		wantText(t, p.want(0, "store", "Refund").stderr, "no worker is running")
		controls := decoded[workflows.Controls](p.want(0, "pause", "--json"))
		wantEqual(t, "paused", controls.Paused, true)
		wantText(t, p.want(1, "recover").stderr, "paused", "batchSize=7", "hidden")
		wantText(t, p.want(0, "status").stdout, "Workers", "none", "Paused", "refund: stored by an operator", "batchSize=2", "batches of 2",
			"2 retries of unmodeled faults", "mediation of process.refund", "4 retries", "module.billing.asyncRetryCount")

		first := p.startWorker()
		first.awaitLog("recovery is paused")
		first.kill()
		second := p.startWorker()
		second.awaitLog("batchSize=7 (bprecovery.properties:")
		wantEqual(t, "calls while paused", len(p.service.calls()), 0)
		p.want(0, "resume")
		second.awaitLog("3 resumed, 2 stored")
		p.service.wantCalledOnce(orders)
		wantEqual(t, "batchSize", p.status().Setup.Pool.BatchSize, 2)

		wantNoText(t, p.want(0, "unset", "batchsize").stderr, "no worker is running")
		p.want(0, "forward", "refund")
		second.awaitLog(`"2 resumed"`)
		p.service.wantCalledOnce(append(orders, refunds...))
		wantEqual(t, "batchSize", p.status().Setup.Pool.BatchSize, 7)
		second.stop()
	}
	t.Run("on a server", func(t *testing.T) { t.Parallel(); test(t, newProject(t, testbed.SQLite(t))) })
	t.Run("embedded", func(t *testing.T) { t.Parallel(); test(t, newProject(t, testbed.SQLite(t)).embedded()) })
}

func TestNamedControlsNeedNoDatabase(t *testing.T) {
	t.Parallel()
	db := testbed.Postgres(t)
	network := testbed.Proxy(t, db.Address)
	network.Cut()
	p := newProject(t, db, "sql.url="+db.URLAt(network.Address))
	wantText(t, p.want(1, "pause").stderr, "sql.url does not answer", "`name`")
	p.set("name=" + t.Name())
	for _, args := range [][]string{{"resume"}, {"pause"}, {"set", "maxRate=5"}, {"unset", "maxRate"}, {"store", "a"}, {"forward", "a"}} {
		p.want(0, args...)
	}
	// The operator of an application that has the plugin may have no settings but the name.
	wantText(t, newEmptyProject(t).want(0, "status", "--set", "name="+t.Name()).stdout, "Paused")
}

func TestEmbeddedServerIsStartedOnlyWhenNeededAndShared(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.SQLite(t), "sweepInterval=0", "process.flow.workflow=Flow", "process.flow.workflowTaskQueue=flows").embedded()
	p.seed(5, order{})
	for _, args := range [][]string{{"recover", "--dry-run"}, {"status"}, {"failed", "list"}, {"config"}, {"sql", "schema"}, {"--help"}} {
		p.want(0, args...)
	}
	p.want(1, "failed", "show", "1")
	p.want(1, "trigger")
	p.want(2, "recover", "--set", "sql.table=missing")
	p.want(2, "worker", "--set", "sql.stepColumn=missing")
	p.want(2, "set", "batchSize=0")
	wantEqual(t, "dataDir exists", exists(p.dataDir()), false)
	wantEqual(t, "a side table", p.hasSideTable(), false)

	alone := p.want(0, "recover")
	wantText(t, alone.stderr, "started the embedded Temporal server")
	wantText(t, alone.stdout, "5 resumed")
	wantNoText(t, alone.stdout, "Web UI")

	p.startWorker()
	beside := p.want(0, "recover")
	wantText(t, beside.stderr, "joined the embedded Temporal server")
	wantPassInWebUI(t, beside.stdout)
}

func TestWorkerPackageLinksNoServerOrDriver(t *testing.T) {
	t.Parallel()
	for _, build := range []struct{ args, absent []string }{
		{[]string{"../worker"}, []string{"go.temporal.io/server", "jackc/pgx", "go-sql-driver", "modernc.org/sqlite"}},
		{[]string{"-tags=slim", "../cmd/bprecovery"}, []string{"go.temporal.io/server", "temporalio/ui-server"}},
	} {
		packages, err := exec.Command("go", append([]string{"list", "-deps"}, build.args...)...).Output()
		must(t, err)
		wantText(t, string(packages), "go.temporal.io/sdk/worker")
		wantNoText(t, string(packages), build.absent...)
	}
}

package bench

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"maps"
	"slices"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/internal/database"
	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

type source int

const (
	inPostgres source = iota
	inMySQL
	inSQLite
	inJournal
)

var databases = map[source]func(testing.TB) *testbed.Database{inPostgres: testbed.Postgres, inMySQL: testbed.MySQL, inSQLite: testbed.SQLite}

type target int

const (
	toHTTP target = iota
	toFunction
	toStatement
	toWorkflow
)

type entry int

const (
	// byCommand is `bprecovery recover`, from its start to its exit.
	byCommand entry = iota
	// byDrain adds --drain, keeps the default pool, and watches memory and history.
	byDrain
	// byClient is Client.Recover, with new connections to the source.
	byClient
	// byPlugin is Plugin.Run, until the last call is settled and it has stopped.
	byPlugin
)

// pass describes one recovery of a backlog. Its zero fields mean PostgreSQL, the
// command, an HTTP handler that does nothing, and the default settings.
type pass struct {
	backlog
	source     source
	target     target
	entry      entry
	delay      time.Duration
	faultEvery int
	settings   []string
	// counted adds the counts of history and SQL, and spoils the timing.
	counted bool
}

const peakMemory metric = "peak:MB"

func (p pass) trial(name string) *trial {
	return &trial{name: name, run: p.run, long: p.processes >= 100_000}
}

func (p pass) run(t *testing.T) figures {
	p.processes = sized(p.processes)
	d := deployment{temporal: testbed.Temporal(t), settings: slices.Clone(p.settings)}
	if p.entry != byDrain {
		d.settings = append(d.settings, fmt.Sprint("maxAutorecoveryCount=", max(p.processes, 1000)))
	}
	service := newService(p.backlog, p.delay, p.faultEvery)
	wantSettled, table := p.fill(t, &d)
	wantCalled := p.aim(t, &d, service)
	var sqlCounts func() figures
	if p.counted {
		sqlCounts = countSQL(table)
	}

	var result figures
	var report process.Report
	if p.entry == byCommand || p.entry == byDrain {
		result, report = p.throughCommand(t, d)
	} else {
		result, report = p.throughGo(t, d, service)
	}

	if p.counted {
		maps.Copy(result, sqlCounts())
	}
	if p.entry != byPlugin {
		want(t, "the report", report.Counts, process.Counts{Listed: p.processes, Resumed: p.processes})
		result[passTime] = report.EndedAt.Sub(report.StartedAt).Seconds()
	}
	if p.counted || p.entry == byDrain {
		maps.Copy(result, countHistory(t, d.temporal.Client, report))
	}
	wantSettled()
	wantCalled()
	return result
}

// fill makes the backlog, and returns the check that the source has none left.
func (p pass) fill(t *testing.T, d *deployment) (func(), orders) {
	if p.source == inJournal {
		dir := newLog(t, p.backlog)
		d.settings = append(d.settings, "source=journal", "journal.dir="+dir)
		return func() { wantLogEnded(t, dir) }, orders{}
	}
	open := databases[p.source]
	if p.counted {
		open = countingPostgres
	}
	table := newOrders(t, open(t), p.backlog).fill()
	d.settings = append(d.settings, table.settings()...)
	if p.target == toStatement {
		return func() { table.wantDone(1) }, table
	}
	d.settings = append(d.settings, "sql.recoveredState=done")
	return func() { table.wantDone(0) }, table
}

// aim sets the target, and returns the check that it got each process once.
func (p pass) aim(t *testing.T, d *deployment, s *service) func() {
	switch p.target {
	case toHTTP:
		d.settings = append(d.settings, s.listen(t, process.MaxThreads))
	case toStatement:
		d.settings = append(d.settings, "statement="+finishOrder+":id")
		return func() {} // the table has the count
	case toWorkflow:
		d.temporal = testbed.NewTemporal(t) // the workflows stay open, and would burden the shared one
		d.settings = append(d.settings, "workflow=FinishOrder", "workflowTaskQueue=orders")
		return func() {
			started := 0
			await(t, "the workflows to be visible", func() bool {
				counted, err := d.temporal.Client.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: "WorkflowType='FinishOrder'"})
				check(t, err)
				started = int(counted.GetCount())
				return started >= p.processes
			})
			want(t, "workflows started", started, p.processes)
		}
	}
	return func() { s.wantEachOnce(t) }
}

func (p pass) throughCommand(t *testing.T, d deployment) (figures, process.Report) {
	d.binary = testbed.Binary(t)
	command := d.start(t, "recover", "--json", fmt.Sprint("--drain=", p.entry == byDrain))
	var peak float64
	if p.entry == byDrain {
		peak = command.peakMegabytes()
	}
	result := timed(command.wait(0), p.processes)
	result[peakMemory] = peak
	return result, printed[process.Report](command)
}

func (p pass) throughGo(t *testing.T, d deployment, s *service) (figures, process.Report) {
	settings, err := config.Load(config.Inputs{Dir: t.TempDir(), Set: d.settings})
	check(t, err)
	var db *sql.DB
	if p.source != inJournal {
		db, err = database.Open(settings.SQL.URL.Reveal(), settings.Settings.Pool().NumberOfThreads)
		check(t, err)
		defer db.Close()
	}
	options, err := worker.FromConfig(settings, d.temporal.Client, db, zap.NewNop())
	check(t, err)
	if source, ok := options.Source.(io.Closer); ok {
		defer source.Close()
	}
	if p.target == toFunction {
		options.Target = s
	}

	var report process.Report
	began := time.Now()
	if p.entry == byClient {
		report, err = worker.NewClient(d.temporal.Client, options).Recover(t.Context(), worker.RecoverOptions{})
	} else {
		ctx, stop := context.WithTimeout(t.Context(), patience)
		defer stop()
		go func() {
			select {
			case <-s.finished:
				stop()
			case <-ctx.Done():
			}
		}()
		err = worker.New(d.temporal.Client, options).Run(ctx)
	}
	result := timed(time.Since(began).Seconds(), p.processes)
	check(t, err)
	return result, report
}

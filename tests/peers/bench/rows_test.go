package bench

import (
	"fmt"
	"slices"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

var (
	thousand    = backlog{processes: 1000}
	tenThousand = backlog{processes: 10_000}
	tuned       = []string{"batchSize=100", "transaction=participates"}
	noGoal      goal
	asFast      = goal{inverse: true}
)

func rows() []row {
	return slices.Concat(peerRows(), handlerRows(), workerRows(), wideRows(), countRows(), scaleRows(), journalRows(), temporalRows(100), temporalRows(1000))
}

func peerRows() []row {
	defaults := pass{backlog: tenThousand, target: toStatement}.trial("statement").of(elapsed)
	best := pass{backlog: tenThousand, target: toStatement, settings: tuned}.trial("statement, tuned").of(elapsed)
	dbos, noStep := peerTrial("DBOS").of(elapsed), peerTrial("DBOS, no step").of(elapsed)
	ofTen, ofHundred := floor{processes: 10_000, threads: 10, batchSize: 10}, floor{processes: 10_000, threads: 10, batchSize: 100}
	updates := (&trial{name: "UPDATEs alone", run: ofTen.updatesAlone}).of(elapsed)
	return []row{
		{"peers/defaults/dbos", defaults, dbos, timesAsFast(2)},
		{"peers/tuned/dbos", best, dbos, timesAsFast(5)},
		{"peers/tuned/river", best, peerTrial("River").of(elapsed), timesAsFast(2)},
		{"peers/defaults/dbos-no-step", defaults, noStep, asFast},
		{"peers/tuned/dbos-no-step", best, noStep, asFast},
		{"peers/tuned/river-no-schedule", best, peerTrial("River, no 5 s schedule").of(elapsed), asFast},
		{"floor/defaults/temporal", defaults, (&trial{name: "1000 empty activities", run: ofTen.temporalAlone}).of(elapsed), noGoal},
		{"floor/tuned/temporal", best, (&trial{name: "100 empty activities", run: ofHundred.temporalAlone}).of(elapsed), noGoal},
		{"floor/defaults/sql", defaults, updates, noGoal},
		{"floor/tuned/sql", best, updates, noGoal},
	}
}

func handlerRows() (rows []row) {
	for _, c := range []struct {
		floor
		goal goal
	}{
		{floor{processes: 1000, threads: 10, batchSize: 10, delay: 10 * time.Millisecond}, within(1.15)},
		{floor{processes: 10_000, threads: 100, batchSize: 10, delay: 100 * time.Millisecond}, within(1.1)},
	} {
		name := fmt.Sprintf("handler/%v/", c.delay)
		p := pass{processes: c.processes, delay: c.delay, settings: []string{fmt.Sprint("numberOfThreads=", c.threads)}}
		command := p.trial(name + "command")
		sleep := (&trial{name: name + "sleep", run: c.sleepAlone}).of(elapsed).called("the sleep alone")
		bare := (&trial{name: name + "temporal", run: c.temporalAlone}).of(elapsed)
		rows = append(rows,
			row{name + "command", command.of(elapsed), sleep, c.goal},
			row{name + "pass-only", command.of(passTime), sleep, noGoal},
			row{name + "floor-temporal", bare, sleep, noGoal})
		if c.processes == thousand.processes {
			p.target, p.entry = toFunction, byClient
			rows = append(rows, row{name + "go-api", p.trial(name + "go-api").of(elapsed), sleep, within(1.3)})
		}
	}
	return rows
}

func workerRows() []row {
	full, slim := &trial{name: "idle", run: idleWorker(testbed.Binary)}, &trial{name: "idle, slim", run: idleWorker(testbed.SlimBinary)}
	one := (&trial{name: "one worker", run: sharedBacklog(1)}).of(throughput)
	return []row{
		{"start/worker", (&trial{name: "start", run: startOnRunningTemporal}).of(firstCall), limit(0.5), within(1)},
		{"start/worker-embedded", (&trial{name: "start, embedded", run: startEmbedded}).of(firstCall), limit(1.5), within(1)},
		{"start/help", (&trial{name: "--help", run: shortCommand("--help")}).of(elapsed), limit(0.15), within(1)},
		{"start/config", (&trial{name: "config", run: shortCommand("config")}).of(elapsed), limit(0.15), within(1)},
		{"idle/full/memory", full.of(idleMemory), limit(60), within(1)},
		{"idle/full/memory-less-files", full.of(idleHeap), figure{}, noGoal},
		{"idle/full/cpu", full.of(idleLoad), limit(1), within(1)},
		{"idle/slim/memory", slim.of(idleMemory), limit(60), within(1)},
		{"idle/slim/memory-less-files", slim.of(idleHeap), figure{}, noGoal},
		{"idle/slim/cpu", slim.of(idleLoad), limit(1), within(1)},
		{"workers/1", one, limit(200).called("its handler's limit"), noGoal},
		{"workers/3", (&trial{name: "three workers", run: sharedBacklog(3)}).of(throughput), one, noGoal},
	}
}

// wideRows change one thing at a time in the default pass: 1000 processes on
// PostgreSQL, through the command, to an HTTP handler that does nothing.
func wideRows() []row {
	base := pass{backlog: thousand}.trial("wide/base").of(perProcess)
	rows := []row{{"wide/base", base, figure{}, noGoal}}
	add := func(name string, p pass) {
		rows = append(rows, row{"wide/" + name, p.trial("wide/" + name).of(perProcess), base, noGoal})
	}
	add("source/mysql", pass{backlog: thousand, source: inMySQL})
	add("source/sqlite", pass{backlog: thousand, source: inSQLite})
	add("source/journal", pass{backlog: thousand, source: inJournal})
	add("target/statement", pass{backlog: thousand, target: toStatement})
	add("target/workflow", pass{backlog: thousand, target: toWorkflow})
	add("go-api/http", pass{backlog: thousand, entry: byClient})
	add("go-api/function", pass{backlog: thousand, entry: byClient, target: toFunction})
	add("plugin/function", pass{backlog: thousand, entry: byPlugin, target: toFunction})
	add("plugin/journal", pass{backlog: thousand, entry: byPlugin, target: toFunction, source: inJournal})
	add("processes/10", pass{processes: 10})
	add("processes/100000", pass{processes: 100_000})
	add("processes/100000-journal", pass{processes: 100_000, source: inJournal})
	add("documents/100kB", pass{processes: 1000, documentBytes: 100_000})
	add("types/1000", pass{processes: 1000, types: 1000})
	add("faults/one-in-ten", pass{backlog: thousand, faultEvery: 10, settings: []string{"retryCount=1", "retryDelay=10ms", "storeAfter=0"}})
	add("sequences/chains-of-4", pass{processes: 1000, chains: sized(1000) / 4})
	add("sequences/4-chains", pass{processes: 1000, chains: 4})

	operator := &trial{name: "operators' commands", run: operate}
	return append(rows,
		row{"wide/100000/dry-run", operator.of(dryRun), base, noGoal},
		row{"wide/100000/manual-in-batches-of-1000", operator.of(parking), base, noGoal},
		row{"wide/100000/failed-list", operator.of(failedList), base, noGoal},
		row{"wide/100000/failed-resubmit", operator.of(resubmit), base, noGoal},
		row{"wide/100000/status", operator.of(statusTime), figure{}, noGoal},
		row{"wide/100000/recover-finds-nothing", operator.of(emptyPass), figure{}, noGoal})
}

func countRows() (rows []row) {
	add := func(name string, p pass) {
		p.backlog, p.counted = tenThousand, true
		tr := p.trial("count/" + name)
		for _, m := range []metric{historyEvents, historyBytes, activities, workflowTasks, sqlStatements, sqlCommits} {
			rows = append(rows, row{tr.name + "/" + m.subject(), tr.of(m), figure{}, noGoal})
		}
	}
	add("http", pass{})
	add("statement", pass{target: toStatement})
	add("tuned", pass{target: toStatement, settings: tuned})
	return rows
}

func scaleRows() (rows []row) {
	// Temporal ends a run whose history has 51,200 events, and warns from a fifth of that.
	warning := limit(10_240).called("Temporal's warning")
	var smaller figure
	for _, n := range []int{100_000, 1_000_000} {
		tr := pass{processes: n, rowsEach: 10, target: toStatement, entry: byDrain}.trial(fmt.Sprint("scale/", n))
		rows = append(rows,
			row{tr.name + "/time", tr.of(perProcess), smaller, within(1.3)},
			row{tr.name + "/memory", tr.of(peakMemory), limit(200), within(1)},
			row{tr.name + "/history", tr.of(longestHistory), warning, within(1)})
		smaller = tr.of(perProcess)
	}
	return rows
}

func journalRows() []row {
	benchtime := fmt.Sprint(sized(1000), "ms")
	write := goBenchmarks(journalBenchmarks, "Journal(Write|ShareOfBare)$", benchtime)
	writes := func(writers int, store string) figure {
		return write.of(metric(fmt.Sprintf("JournalWrite/writers=%d/%s:records/s", writers, store))).called(store)
	}
	rows := []row{
		{"journal/64-writers/pebble", writes(64, "bprecovery"), writes(64, "pebble"), atLeast(2)},
		{"journal/64-writers/sqlite", writes(64, "bprecovery"), writes(64, "sqlite"), noGoal},
		{"journal/1-writer/bare", write.of("JournalShareOfBare:%-of-bare"), limit(100).called("a bare file"), atLeast(0.9)},
		{"journal/1-writer/pebble", writes(1, "bprecovery"), writes(1, "pebble"), noGoal},
		{"journal/1-writer/sqlite", writes(1, "bprecovery"), writes(1, "sqlite"), noGoal},
	}
	for _, live := range []int{100_000, 1_000_000} {
		name := fmt.Sprintf("journal/%d/", live)
		tr := goBenchmarks(journalBenchmarks, fmt.Sprintf("Journal(Syncpoint|Reopen)$/live=%d$", live), "10x")
		reopen := func(stop, store string) figure {
			return tr.of(metric(fmt.Sprintf("JournalReopen/live=%d/stop=%s/%s:ms/reopen", live, stop, store))).called(store)
		}
		stall, stallLimit, restart := tr.of(metric(fmt.Sprintf("JournalSyncpoint/live=%d:longest-call-ms", live))), limit(50), timesAsFast(2)
		if tr.long = live > 100_000; tr.long {
			stallLimit, restart = figure{}, asFast
		}
		rows = append(rows,
			row{name + "syncpoint", stall, stallLimit, within(1)},
			row{name + "restart/pebble", reopen("orderly", "bprecovery"), reopen("orderly", "pebble"), restart},
			row{name + "restart/sqlite", reopen("orderly", "bprecovery"), reopen("orderly", "sqlite"), asFast},
			row{name + "crash/pebble", reopen("crash", "bprecovery"), reopen("crash", "pebble"), asFast},
			row{name + "crash/sqlite", reopen("crash", "bprecovery"), reopen("crash", "sqlite"), asFast})
		if !tr.long {
			old := goBenchmarks(journalBenchmarks, "JournalReopenOld$", "10x").of("JournalReopenOld:ms/reopen")
			rows = append(rows, row{name + "restart/old-log", old, reopen("orderly", "bprecovery").called("a new log"), noGoal})
		}
	}
	return rows
}

// temporalRows have two goals, of which one is enough: half the batch reset's
// time or, if the server's reset call forbids that, within a tenth of those calls.
func temporalRows(workflows int) []row {
	// The benchmark has 100 workflows, or in its long form 1000.
	var environment []string
	if sized(workflows) > 100 {
		environment = []string{"BPRECOVERY_TEST_LONG=1"}
	}
	name := fmt.Sprint("temporal/", workflows)
	tr := goBenchmarks(temporalBenchmarks, "ResumeFailedWorkflows$", "1x", environment...)
	tr.name, tr.long = name, workflows > 100
	of := func(way, unit string) figure {
		return tr.of(metric("ResumeFailedWorkflows/" + way + ":" + unit)).called(way)
	}
	ours, repeated := of("bprecovery", "s-to-complete"), of("bprecovery", "repeated")
	return []row{
		{name + "/batch-reset", ours, of("temporal-workflow-reset", "s-to-complete"), timesAsFast(2)},
		{name + "/bare-resets", ours, of("bare-reset-calls", "s-to-complete"), within(1.1)},
		{name + "/repeated", repeated, limit(0), within(1)},
		{name + "/repeated/batch-reset", repeated, of("temporal-workflow-reset", "repeated"), noGoal},
	}
}

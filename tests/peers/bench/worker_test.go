package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

const (
	firstCall  metric = "first call:s"
	idleMemory metric = "resident:MB"
	idleHeap   metric = "anonymous:MB"
	idleLoad   metric = "load:% of a core"
	throughput metric = "throughput:calls/s"
)

// oneOrphan starts a worker on a table with one orphan, and returns once that is
// recovered, with the seconds from the worker's start to its call.
func oneOrphan(t *testing.T, d deployment) (*program, float64) {
	table := newOrders(t, testbed.Postgres(t), backlog{processes: 1}).fill()
	s := newService(table.backlog, 0, 0)
	d.settings = slices.Concat(d.settings, table.settings(), []string{"sql.recoveredState=done", s.listen(t, 1)})
	w := d.start(t, "worker")
	first, _ := s.wait(t, w.exited)
	await(t, "the row to be done", func() bool { return table.count("status = 'done'") == 1 })
	s.wantEachOnce(t)
	return w, first.Sub(w.began).Seconds()
}

func startOnRunningTemporal(t *testing.T) figures {
	w, seconds := oneOrphan(t, deployment{binary: testbed.Binary(t), temporal: testbed.Temporal(t)})
	w.stop()
	return figures{firstCall: seconds}
}

// startEmbedded has an empty dataDir, so it includes making the server's schema.
func startEmbedded(t *testing.T) figures {
	w, seconds := oneOrphan(t, deployment{binary: testbed.Binary(t), settings: []string{"embedded.port=0", "embedded.uiPort=0"}})
	w.stop()
	return figures{firstCall: seconds}
}

// idleWorker sweeps once while it is watched: more often than by default.
func idleWorker(binary func(testing.TB) string) func(*testing.T) figures {
	return func(t *testing.T) figures {
		watched := time.Duration(sized(10_000)) * time.Millisecond
		w, _ := oneOrphan(t, deployment{binary: binary(t), temporal: testbed.Temporal(t), settings: []string{"sweepInterval=10s"}})
		time.Sleep(time.Second) // for the pass to end
		before := w.processorTime()
		time.Sleep(watched)
		result := figures{
			idleLoad:   100 * (w.processorTime() - before).Seconds() / watched.Seconds(),
			idleMemory: w.megabytes("VmRSS"), idleHeap: w.megabytes("RssAnon"),
		}
		w.stop()
		return result
	}
}

// shortCommand gives the median of several runs, since one is mostly noise.
func shortCommand(argument string) func(*testing.T) figures {
	return func(t *testing.T) figures {
		d := deployment{binary: testbed.Binary(t)}
		times := make([]float64, 7)
		for i := range times {
			command := d.start(t, argument)
			times[i] = command.wait(0)
			want(t, "it printed something", command.stdout.Len() > 0, true)
		}
		slices.Sort(times)
		return figures{elapsed: median(times)}
	}
}

// sharedBacklog gives each worker a handler of its own that serves 10 calls of
// 50 ms at once, and the pass enough threads for three of those.
func sharedBacklog(workers int) func(*testing.T) figures {
	return func(t *testing.T) figures {
		table := newOrders(t, testbed.Postgres(t), backlog{processes: sized(3000)})
		s := newService(table.backlog, 50*time.Millisecond, 0)
		d := deployment{testbed.Binary(t), testbed.Temporal(t), append(table.settings(),
			"sql.recoveredState=done", "numberOfThreads=30", fmt.Sprint("maxAutorecoveryCount=", table.processes))}
		var running []*program
		for range workers {
			own := d
			own.settings = append(slices.Clone(d.settings), s.listen(t, 10))
			running = append(running, own.start(t, "worker"))
		}
		await(t, "every worker to poll", func() bool {
			status := d.start(t, "status", "--json")
			status.wait(0)
			return printed[struct{ Workers int }](status).Workers == workers
		})
		table.fill()
		d.start(t, "trigger").wait(0)
		first, last := s.wait(t, running[0].exited)
		for _, w := range running {
			w.stop()
		}
		s.wantEachOnce(t)
		table.wantDone(0)
		return figures{throughput: float64(table.processes) / last.Sub(first).Seconds()}
	}
}

const (
	dryRun     metric = "dry run:µs/process"
	parking    metric = "parking:µs/process"
	failedList metric = "failed list:µs/process"
	resubmit   metric = "resubmit:µs/process"
	statusTime metric = "status:s"
	emptyPass  metric = "empty pass:s"
)

// operate takes a backlog through the operators' commands: it is listed, parked
// as failed events, looked at and resubmitted.
func operate(t *testing.T) figures {
	table := newOrders(t, testbed.Postgres(t), backlog{processes: sized(100_000)}).fill()
	n := table.processes
	d := deployment{testbed.Binary(t), testbed.Temporal(t), append(table.settings(),
		"statement="+finishOrder+":id", "sql.failedState=failed", fmt.Sprint("maxAutorecoveryCount=", n))}
	result := figures{}
	measure := func(m metric, status int, arguments ...string) *program {
		command := d.start(t, append(arguments, "--json")...)
		if result[m] = command.wait(status); m.unit() == perProcess.unit() {
			result[m] = timed(result[m], n)[perProcess]
		}
		return command
	}
	const needsAttention = 3
	want(t, "processes in the dry run", printed[process.Report](measure(dryRun, 0, "recover", "--dry-run")).Resumed, n)
	want(t, "processes parked", printed[process.Report](measure(parking, needsAttention, "recover", "--set", "level=manual", "--set", "batchSize=1000", "--set", "transaction=participates")).Manual, n)
	table.settle()
	want(t, "failed events listed", len(printed[[]struct{}](measure(failedList, 0, "failed", "list"))), n)
	measure(statusTime, 0, "status")
	want(t, "processes listed among the failed", printed[process.Report](measure(emptyPass, 0, "recover")).Listed, 0)
	measure(resubmit, 0, "failed", "resubmit", "--all")
	want(t, "rows resubmitted", table.count("status = 'placed' AND finishes = 0"), n)
	return result
}

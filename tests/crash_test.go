package tests

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

// crashProject has no sweeps, so that what is recovered after a kill is the doing of a pass that a test knows of.
func crashProject(t testing.TB, db *testbed.Database, settings ...string) *project {
	return newProject(t, db, append([]string{"sql.recoveredState=done", "sweepInterval=0"}, settings...)...)
}

// repeats counts the calls beyond each process's first, and fails if one has another key or was charged.
func (s *mockService) repeats() (n int) {
	s.t.Helper()
	for id, calls := range s.callsByID() {
		n += len(calls) - 1
		for _, call := range calls {
			if call.Key != calls[0].Key || call.Attempt != 1 {
				s.t.Errorf("process %s was repeated with key %s as attempt %d, after key %s", id, call.Key, call.Attempt, calls[0].Key)
			}
		}
	}
	return n
}

// holdFrom keeps calls open from the nth on, until release.
func (s *mockService) holdFrom(n int32) (release func()) {
	var count atomic.Int32
	released := make(chan struct{})
	s.answer(func(call serviceCall) int {
		if count.Add(1) >= n {
			select {
			case <-released:
			case <-call.Gone:
			}
		}
		return http.StatusOK
	})
	return sync.OnceFunc(func() { close(released) })
}

func (p *project) passReport(passID string) (report process.Report) {
	p.t.Helper()
	must(p.t, p.temporal.Client.GetWorkflow(p.t.Context(), passID, "").Get(p.t.Context(), &report))
	return report
}

func TestAKilledWorkersPassGoesOnByItself(t *testing.T) {
	t.Parallel()
	testbed.Databases(t, func(t *testing.T, db *testbed.Database) {
		t.Parallel()
		p := crashProject(t, db)
		p.seed(400, order{})
		release := p.service.holdFrom(134)
		first := p.startWorker()
		p.service.awaitCalls(143) // every thread is in a call
		interrupted := p.status().RunningPass
		first.kill()
		release()

		restarted := time.Now()
		p.startWorker()
		p.service.awaitCalls(144)
		t.Logf("moving again %s after the restart", time.Since(restarted).Round(100*time.Millisecond))
		wantEqual(t, "the interrupted pass's report", p.passReport(interrupted).Summary(), "400 resumed")
		wantEqual(t, "rows done", p.count("status = 'done'"), 400)
		wantEqual(t, "repeats", p.service.repeats(), 10)
	})
}

func TestUnderNeverACallInDoubtIsAFailedEvent(t *testing.T) {
	t.Parallel()
	p := crashProject(t, testbed.SQLite(t), "retryOn=never", "transaction=participates")
	ids := p.seed(200, order{})
	release := p.service.holdFrom(51)
	killed := p.start("recover")
	p.service.awaitCalls(60)
	killed.kill()
	release()

	wantEqual(t, "a drain, which waits out the claims", p.recover(3, "--drain").Summary(), "140 resumed, 10 failed")
	p.service.wantCalledOnce(ids)
	wantEqual(t, "failed events in doubt", len(p.failedEvents("--cause", "in doubt")), 10)
}

func TestALostGroupRunsAgainOneAtATime(t *testing.T) {
	t.Parallel()
	p := crashProject(t, testbed.SQLite(t), "transaction=participates", "numberOfThreads=3", "maxRecoveries=1")
	p.seed(30, order{})
	release := p.service.holdFrom(1)
	killed := p.start("recover")
	p.service.awaitCalls(3)
	killed.kill()
	release()
	p.service.answer(func(serviceCall) int { time.Sleep(5 * time.Millisecond); return http.StatusOK })

	wantEqual(t, "report", p.recover(0, "--drain").Summary(), "30 resumed")
	wantEqual(t, "repeats", p.service.repeats(), 3)
	for _, call := range p.service.calls()[3:] {
		wantEqual(t, "calls open with that of "+call.ID, call.Open, 1)
	}
}

func TestAStatementTakesEffectOnceOverKills(t *testing.T) {
	t.Parallel()
	testbed.Databases(t, func(t *testing.T, db *testbed.Database) {
		t.Parallel()
		p := crashProject(t, db, "endpoints=", "token=", "statement=INSERT INTO effects VALUES (:id)", "maxAutorecoveryCount=3000")
		p.exec("CREATE TABLE effects (id BIGINT)")
		p.seed(3000, order{})
		for _, done := range []int{1, 600, 1200} {
			killed := p.start("recover", "--set", "maxRate=1000")
			eventually(t, fmt.Sprint(done, " are done"), func() bool { return p.count("status = 'done'") >= done })
			killed.kill()
		}
		p.recover(0, "--drain")
		var effects, distinct int
		must(t, db.DB.QueryRow("SELECT COUNT(*), COUNT(DISTINCT id) FROM effects").Scan(&effects, &distinct))
		wantEqual(t, "effects, rows with one, and rows done", [3]int{effects, distinct, p.count("status = 'done'")}, [3]int{3000, 3000, 3000})
	})
}

func TestAFrozenWorkerSettlesNothingThatIsNoLongerItsOwn(t *testing.T) {
	t.Parallel()
	p := crashProject(t, testbed.Postgres(t))
	p.seed(5, order{})
	release := p.service.hold()
	frozen := p.start("recover", "--json", "--set", "batchSize=1")
	p.service.awaitCalls(5)
	frozen.signal(syscall.SIGSTOP)
	release()

	// The frozen one has five successes to settle. Meanwhile another takes over, and is refused.
	p.service.answer(func(serviceCall) int { return http.StatusUnprocessableEntity })
	wantEqual(t, "the other's report", p.recover(3, "--drain").Summary(), "5 failed")
	frozen.signal(syscall.SIGCONT)
	wantEqual(t, "the frozen one's report", frozen.wait().report().Summary(), "5 skipped")
	wantEqual(t, "rows that it wrote", p.count("status <> 'open'"), 0)
	wantEqual(t, "failed events", len(p.failedEvents()), 5)
}

func TestPoisonIsParkedAndItsNeighboursPayNothing(t *testing.T) {
	t.Parallel()
	p := crashProject(t, testbed.Postgres(t), "maxRecoveries=2")
	p.seed(200, order{})
	var worker atomic.Pointer[background]
	p.service.answer(func(call serviceCall) int {
		time.Sleep(20 * time.Millisecond) // so that neighbours are open at each death that does not come alone
		if call.ID == "57" {
			_ = worker.Load().cmd.Process.Kill() // the count of deaths below tells whether it worked
			<-call.Gone
		}
		return http.StatusOK
	})
	deaths := -1
	eventually(t, "all but the poison are done, and it is parked", func() bool {
		if running := worker.Load(); running == nil || running.hasExited() {
			deaths++
			worker.Store(p.start("worker"))
		}
		return p.count("status = 'done'") == 199 && len(p.failedEvents()) > 0
	})
	events := p.failedEvents()
	wantEqual(t, "failed events", len(events), 1)
	wantEqual(t, "the failed event", events[0].ID+" "+events[0].Code, "57 poison")
	wantEqual(t, "deaths: one among neighbours, and maxRecoveries alone", deaths, 3)
	if repeats := p.service.repeats() - 2; repeats > 9 {
		t.Errorf("its neighbours were repeated %d times", repeats)
	}
}

func (b *background) hasExited() bool {
	select {
	case <-b.exited:
		return true
	default:
		return false
	}
}

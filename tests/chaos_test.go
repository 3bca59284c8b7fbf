package tests

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

// chaos is a backlog, two workers, and everything that can go wrong around them.
type chaos struct {
	*project
	random  *rand.Rand
	proxy   *testbed.TCPProxy
	workers [2]*background
	down    atomic.Bool
	// answered holds the calls that the service did not turn away.
	answered []serviceCall
	mu       sync.Mutex
	// deaths counts the workers that were killed, or frozen past their leases.
	deaths int
	// taken holds when the application finished each row that it took back.
	taken map[string]time.Time
}

const chaosThreads, chaosKeys = 6, 20

// A process's id says how the service answers it.
func isRefused(id int) bool { return id%101 == 0 }
func isFlaky(id int) bool   { return id%13 == 0 }
func isKeyed(id int) bool   { return id%4 == 1 }

// TestChaos judges from outside, by the service's record of calls and by the table.
func TestChaos(t *testing.T) {
	t.Parallel()
	seeds, rounds := uint64(1), 1
	if testbed.Long() {
		seeds, rounds = 4, 3
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := newChaos(t, seed)
			orphans := c.seed(1500*rounds, order{})
			c.exec(fmt.Sprintf("UPDATE orders SET customer = MOD(id, %d) WHERE MOD(id, 4) = 1", chaosKeys))
			others := slices.Concat(c.seed(20, order{Live: true}), c.seed(20, order{Status: "shipped"}))
			for i := range c.workers {
				c.workers[i] = c.startWorker()
			}
			for range rounds {
				faults := c.faults(len(orphans))
				c.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
				for _, fault := range faults {
					// Each fault strikes while calls are being made, as long as there are any to make.
					calls := len(c.service.calls()) + 20 + c.random.IntN(60)
					eventually(t, "recovery is moving", func() bool { return len(c.service.calls()) >= calls || c.isOver() })
					fault()
				}
			}
			eventually(t, "every orphan is finished or a failed event", c.isOver)
			c.check(orphans, others)
		})
	}
}

func newChaos(t *testing.T, seed uint64) *chaos {
	db := []func(testing.TB) *testbed.Database{testbed.NewPostgres, testbed.NewMySQL}[seed%2](t)
	c := &chaos{random: rand.New(rand.NewPCG(seed, 2027)), proxy: testbed.Proxy(t, db.Address), taken: map[string]time.Time{}}
	c.project = newProject(t, db, "sql.url="+db.URLAt(c.proxy.Address), "sql.recoveredState=done", "sql.failedState=failed", "sql.staleAfter=30m",
		"sql.sequenceColumn=customer", "continueOnError=true", "retryCount=2", "retryDelay=100ms", "storeAfter=0", "maxRecoveries=100",
		"sweepInterval=1s", "maxAutorecoveryCount=700", fmt.Sprint("numberOfThreads=", chaosThreads)).on(testbed.NewTemporal(t))
	c.service.answer(func(call serviceCall) int {
		if c.down.Load() {
			return http.StatusServiceUnavailable
		}
		c.mu.Lock()
		c.answered = append(c.answered, call)
		c.mu.Unlock()
		time.Sleep(20 * time.Millisecond)
		switch id, _ := strconv.Atoi(call.ID); {
		case isRefused(id):
			return http.StatusUnprocessableEntity
		case isFlaky(id) && call.Attempt == 1:
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	return c
}

func (c *chaos) faults(rows int) []func() {
	during := func(longest time.Duration, begin, end func()) func() {
		return func() {
			begin()
			time.Sleep(longest/2 + time.Duration(c.random.Int64N(int64(longest/2))))
			end()
		}
	}
	everyWorker := func(signal syscall.Signal) func() {
		return func() {
			for _, worker := range c.workers {
				worker.signal(signal)
			}
		}
	}
	restart := func(i int, end func(*background) result) {
		end(c.workers[i])
		c.workers[i] = c.startWorker()
	}
	return []func(){
		func() { c.deaths++; restart(c.random.IntN(2), (*background).kill) },
		func() {
			c.deaths++
			c.workers[0].kill()
			restart(1, (*background).kill)
			c.workers[0] = c.startWorker()
		},
		func() { restart(0, (*background).stop); restart(1, (*background).stop) },
		func() {
			c.deaths++
			during(process.Lease*3/2, func() { c.workers[0].signal(syscall.SIGSTOP) }, everyWorker(syscall.SIGCONT))()
		},
		during(2*time.Second, c.db.Kill, c.db.Start),
		during(3*time.Second, c.proxy.Hang, c.proxy.Heal),
		during(time.Second, c.proxy.Cut, c.proxy.Heal),
		during(2*time.Second, c.temporal.Kill, c.temporal.Start),
		during(2*time.Second, func() { c.down.Store(true) }, func() { c.down.Store(false) }),
		func() { c.run("recover", "--set", "maxAutorecoveryCount=100") },
		func() {
			for range 30 {
				id := strconv.Itoa(1 + c.random.IntN(rows))
				if _, again := c.taken[id]; !again {
					c.exec("UPDATE orders SET status = 'cancelled' WHERE id = " + id)
					c.taken[id] = time.Now()
				}
			}
		},
	}
}

func (c *chaos) isOver() (over bool) {
	// The test's own connection may be one that died with the database.
	return c.db.DB.QueryRow("SELECT COUNT(*) = 20 FROM orders WHERE status = 'open'").Scan(&over) == nil && over
}

func (c *chaos) check(orphans, others []string) {
	t, byID := c.t, c.service.callsByID()
	for _, id := range others {
		wantEqual(t, "calls of the live or finished row "+id, len(byID[id]), 0)
	}
	wantEqual(t, "rows that still have the application's write", c.count("status = 'cancelled'"), len(c.taken))

	refused, keys, lastOfKey := 0, map[string]string{}, map[int]time.Time{}
	for _, id := range orphans {
		n, _ := strconv.Atoi(id)
		calls := byID[id]
		if _, taken := c.taken[id]; taken {
			continue
		}
		if len(calls) == 0 {
			t.Fatalf("process %s was never called", id)
		}
		if other, shared := keys[calls[0].Key]; shared {
			t.Errorf("processes %s and %s share a key", id, other)
		}
		keys[calls[0].Key] = id
		attempts := 1
		if isFlaky(n) && !isRefused(n) {
			attempts = 2
		}
		for _, call := range calls {
			if call.Key != calls[0].Key || call.Attempt > attempts {
				t.Errorf("process %s got attempt %d with key %s, after key %s", id, call.Attempt, call.Key, calls[0].Key)
			}
		}
		if isRefused(n) {
			refused++
		}
		if key := n % chaosKeys; isKeyed(n) {
			if calls[0].At.Before(lastOfKey[key]) {
				t.Errorf("process %s was called before the one ahead of it", id)
			}
			lastOfKey[key] = calls[0].At
		}
	}
	wantEqual(t, "failed events", len(c.failedEvents()), refused)
	wantEqual(t, "rows done", c.count("status = 'done'"), len(orphans)-refused-len(c.taken))
	c.checkRepeats()
}

// checkRepeats allows each death numberOfThreads repeats, and nothing else any.
func (c *chaos) checkRepeats() {
	c.mu.Lock()
	defer c.mu.Unlock()
	repeats, seen := 0, map[string]bool{}
	for _, call := range c.answered {
		attempt := fmt.Sprint(call.ID, " ", call.Attempt)
		if seen[attempt] {
			repeats++
		}
		seen[attempt] = true
		// A call that was claimed just before the application's write may still arrive.
		if taken, ok := c.taken[call.ID]; ok && call.At.Sub(taken) > process.Lease/2 {
			c.t.Errorf("process %s was called %s after the application had finished it", call.ID, call.At.Sub(taken))
		}
	}
	if repeats > c.deaths*chaosThreads {
		c.t.Errorf("%d calls were repeated after %d deaths", repeats, c.deaths)
	}
	c.t.Logf("%d calls, of which %d were repeats, after %d deaths", len(c.service.calls()), repeats, c.deaths)
}

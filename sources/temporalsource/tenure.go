package temporalsource

import (
	"context"
	"sync"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/bprecovery/bprecovery/process"
)

const (
	// trustFor is how long a run of the lease is relied on. The rest of its
	// time-out is for the last request to arrive.
	trustFor   = process.Lease * 3 / 4
	renewEvery = process.Lease / 4
	// lookEvery is how often the holder looks whether another waits, and so is a
	// turn's length. A cluster starts about one run a second for a workflow id.
	lookEvery = time.Second
	// linger is how long the lease is kept with no use, since the next is usually near.
	linger = 250 * time.Millisecond
	// standBack is long enough for all that wait to try before the last holder does.
	standBack = 3 * jitter
	// releasePatience is how long a release may take. Without one the lease lapses.
	releasePatience = 2 * time.Second
)

// errLapsed counts as an outage, so that the lease is taken again.
var errLapsed = serviceerror.NewUnavailable("the lease " + leaseID + " could not be renewed")

// tenure is one unbroken time of holding the lease.
type tenure struct {
	srv *server
	// began is a time by which every earlier holder had finished.
	began time.Time
	// held ends when the lease is released or lost.
	held context.Context
	lose context.CancelFunc
	// wake has keep look at once. over is closed when the lease may be asked for again.
	wake, over chan struct{}

	mu sync.Mutex
	// run is written by keep alone.
	run      leaseRun
	users    int
	lastUsed time.Time
	// ending lets no more users in.
	ending bool
}

// beginTenure returns a tenure that has one user.
func beginTenure(srv *server, run leaseRun) *tenure {
	t := &tenure{srv: srv, began: time.Now(), wake: make(chan struct{}, 1), over: make(chan struct{}), run: run, users: 1}
	t.held, t.lose = context.WithCancel(context.Background())
	go t.keep()
	return t
}

// join adds a user, unless the tenure is ending.
func (t *tenure) join() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ending || t.held.Err() != nil {
		return false
	}
	t.users++
	return true
}

func (t *tenure) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.users, t.lastUsed = t.users-1, time.Now()
}

// lapsed asks the clock too, since a program that was frozen wakes before its timers do.
func (t *tenure) lapsed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.held.Err() != nil || time.Since(t.run.asked) >= trustFor
}

// close ends the tenure now. If a request is still open or in doubt, the lease is left to lapse.
func (t *tenure) close() {
	t.mu.Lock()
	if t.ending = true; t.users > 0 {
		t.lose()
	}
	t.mu.Unlock()
	select {
	case t.wake <- struct{}{}:
	default:
	}
	select {
	case <-t.held.Done():
	case <-time.After(releasePatience):
	}
}

// keep renews the lease for as long as it is used, and then releases it.
func (t *tenure) keep() {
	defer close(t.over)
	defer t.lose()
	lapse := time.AfterFunc(trustFor-time.Since(t.run.asked), t.lose)
	defer lapse.Stop()
	tick := time.NewTicker(linger / 10)
	defer tick.Stop()
	wanted := false
	for looked := t.began; !t.finished(wanted); {
		select {
		case <-t.held.Done():
			return
		case <-t.wake:
		case now := <-tick.C:
			if now.Sub(looked) >= lookEvery {
				looked, wanted = now, t.look(wanted)
				lapse.Reset(trustFor - time.Since(t.run.asked))
			}
		}
	}
	t.release()
	if wanted {
		time.Sleep(standBack)
	}
}

// finished reports whether the tenure is ending and its last user has left.
func (t *tenure) finished(wanted bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ending = t.ending || wanted || t.users == 0 && time.Since(t.lastUsed) > linger
	return t.ending && t.users == 0
}

// look reports whether another program has asked for the lease, and renews it if that is due.
func (t *tenure) look(wanted bool) bool {
	ctx, cancel := context.WithDeadline(t.held, t.run.asked.Add(trustFor))
	defer cancel()
	seen, err := ask(ctx, t.srv.service.DescribeWorkflowExecution, &workflowservice.DescribeWorkflowExecutionRequest{
		Namespace: t.srv.namespace, Execution: t.run.execution(),
	}, uncompressed)
	switch {
	case err != nil: // the next look tries again, if the lease lasts
	case seen.GetWorkflowExecutionInfo().GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING:
		t.lose()
	case !wanted && seen.GetWorkflowExtendedInfo().GetCancelRequested():
		return true
	case time.Since(t.run.asked) >= renewEvery:
		// A time-out cannot be moved, so the run is replaced, in one step. If this
		// request comes so late that it ends another's run, the new one outlasts
		// that other's trust, and nobody relies on it.
		if run, err := startLease(ctx, t.srv, enumspb.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING); err == nil && !t.lapsed() {
			t.mu.Lock()
			t.run = run
			t.mu.Unlock()
		}
	}
	return wanted
}

func (t *tenure) release() {
	defer t.lose()
	ctx, cancel := context.WithTimeout(t.held, releasePatience)
	defer cancel()
	// If this fails, the lease lapses.
	_, _ = ask(ctx, t.srv.service.TerminateWorkflowExecution, &workflowservice.TerminateWorkflowExecutionRequest{
		Namespace: t.srv.namespace, WorkflowExecution: t.run.execution(), Identity: identity, Reason: "released",
	}, uncompressed)
}

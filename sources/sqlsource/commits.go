package sqlsource

import (
	"context"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

const (
	// sharedIDs bounds a shared transaction, and so its statements' parameters.
	sharedIDs = 1000
	// ownIDs is the size from which an update pays for a transaction of its own, which runs beside the others.
	ownIDs = 32
	// shareWait is how long an update waits for a running commit to end before it starts another.
	shareWait = 10 * time.Millisecond
	// slowEffect is the time of a statement above which updates share no
	// transaction, since in one their statements would run one after another.
	slowEffect = 2 * time.Millisecond
)

// commits lets the threads share transactions: the updates that arrive while
// one is being committed go together in the next. A transaction costs the same
// few round trips and one sync however many rows it holds.
type commits struct {
	mu      sync.Mutex
	waiting []*request
	running int
	// effectTime is a moving average, in nanoseconds.
	effectTime atomic.Int64
}

type request struct {
	process.Update
	ctx context.Context
	// wake says that a commit has ended, so that this request may lead the next.
	wake chan struct{}
	// done says whether the shared commit that took this request succeeded.
	done chan bool
}

// Update implements process.Source.
func (s *Source) Update(ctx context.Context, update process.Update) error {
	heavy := len(update.IDs) >= ownIDs || time.Duration(s.commits.effectTime.Load()) > slowEffect
	if heavy && s.dialect.lockRows != "" {
		return s.commit(ctx, []process.Update{update})
	}
	r := &request{Update: update, ctx: ctx, wake: make(chan struct{}, 1), done: make(chan bool, 1)}
	var impatient <-chan time.Time
	if s.dialect.lockRows != "" { // with one writer, a second transaction would only wait
		impatient = time.After(shareWait)
	}
	for group := s.commits.join(r); ; {
		if group != nil {
			return s.lead(group)
		}
		select {
		case committed := <-r.done:
			if committed {
				return nil
			}
			return s.commit(ctx, []process.Update{update}) // the error may be another's
		case <-r.wake:
			group = s.commits.gather(r)
		case <-impatient:
			group = s.commits.take(r, true)
		}
	}
}

// lead commits a group, whose first request is the caller's own.
func (s *Source) lead(group []*request) error {
	updates := make([]process.Update, len(group))
	for i, r := range group {
		updates[i] = r.Update
	}
	err := s.commit(group[0].ctx, updates)
	s.commits.end()
	for _, r := range group[1:] {
		r.done <- err == nil
	}
	if err != nil && len(group) > 1 {
		return s.commit(group[0].ctx, updates[:1])
	}
	return err
}

func (c *commits) join(r *request) []*request {
	c.mu.Lock()
	c.waiting = append(c.waiting, r)
	c.mu.Unlock()
	return c.gather(r)
}

// gather lets the threads of the last commit come back with their next updates
// before r leads. Without that they form two groups that take turns, each half full.
func (c *commits) gather(r *request) []*request {
	for seen := 0; ; runtime.Gosched() {
		c.mu.Lock()
		waiting, busy := len(c.waiting), c.running > 0
		c.mu.Unlock()
		if busy || waiting <= seen {
			return c.take(r, false)
		}
		seen = waiting
	}
}

// take makes r the leader of the requests that can go with it, unless another
// has taken r, or a commit is running and r can wait.
func (c *commits) take(r *request, now bool) []*request {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running > 0 && !now || !slices.Contains(c.waiting, r) {
		return nil
	}
	c.running++
	group, ids := []*request{r}, slices.Clone(r.IDs)
	continuing := r.Settings.ContinuingOnError()
	c.waiting = slices.DeleteFunc(c.waiting, func(other *request) bool {
		if other == r {
			return true
		}
		fits := len(ids)+len(other.IDs) <= sharedIDs &&
			!slices.ContainsFunc(other.IDs, func(id string) bool { return slices.Contains(ids, id) }) &&
			reflect.DeepEqual(other.Settings.ContinuingOnError(), continuing)
		if fits {
			group, ids = append(group, other), append(ids, other.IDs...)
		}
		return fits
	})
	return group
}

func (c *commits) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running--
	if len(c.waiting) > 0 {
		select {
		case c.waiting[0].wake <- struct{}{}:
		default:
		}
	}
}

func (c *commits) timeEffect(took time.Duration) {
	c.effectTime.Add((int64(took) - c.effectTime.Load()) / 16)
}

package temporalsource

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/bprecovery/bprecovery/process"
)

const (
	// maxBacklog is the most runs that the query may match. Each takes some 300 bytes.
	maxBacklog = 1_000_000
	// overlap is how far visibility may lag behind the truth at no cost.
	overlap = 5 * time.Minute
	// relistEvery bounds the wait of a run that it showed later than that.
	relistEvery = time.Hour
	// shortBytes is the size of a history that is still short.
	shortBytes = 32 << 10
)

var errTooMany = &process.SettingError{
	Key:     "temporal.query",
	Problem: fmt.Sprintf("matches more than %d runs that ended badly: narrow it, for instance by CloseTime", maxBacklog),
}

// row is a workflow's latest run that visibility has listed.
type row struct {
	*verdict // at a glance
	// short says that the run's history is about as cheap to read as its description.
	short bool
	// settled says that no scan need look at the run again.
	settled atomic.Bool
	// skippedAt is when a scan first returned it as Unjudged.
	skippedAt atomic.Pointer[time.Time]
}

func (r *row) place() place { return place{closed: r.closed.UnixNano(), runID: r.runID} }

// place orders the rows, oldest first.
type place struct {
	closed int64
	runID  string
}

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.closed, other.closed), strings.Compare(p.runID, other.runID))
}

// backlog mirrors what visibility lists. Visibility cannot sort, and lists a
// failed run for as long as it is retained, recovered or not. The mirror gives
// the order, and lets a sweep ask only for what closed since the last one: a
// run that is still to be handled stays in it, however a scan ends.
type backlog struct {
	// turn guards the other fields. It is held over I/O, so waiting for it can be canceled.
	turn *semaphore.Weighted
	rows map[string]*row
	// open is sorted, and is replaced rather than changed. It holds every row that is not settled.
	open []*row
	// newest is the latest time of closing among the rows.
	newest time.Time
	// clockAhead is how far the server's clock is at least ahead of ours. It may be far below zero.
	clockAhead time.Duration
	// listed and relisted are when the last complete listing began, and the last from the beginning.
	listed, relisted time.Time
	// underway is a listing that a deadline or an outage cut short.
	underway *listing
}

type listing struct {
	began, since time.Time
	token        []byte
	rows         map[string]*row
}

func newBacklog() *backlog {
	return &backlog{turn: semaphore.NewWeighted(1), rows: map[string]*row{}}
}

// view is the backlog at one moment.
type view struct {
	open   []*row
	newest time.Time
}

// after returns the rows that follow p.
func (v view) after(p place) []*row {
	i, found := slices.BinarySearchFunc(v.open, p, func(r *row, p place) int { return r.place().compare(p) })
	if found {
		i++
	}
	return v.open[i:]
}

// look returns the backlog. It asks visibility for news unless it already
// reaches until, which is zero to ask in any case. If the listing is not complete
// by the deadline it reports false, and the next look goes on with it.
func (b *backlog) look(ctx context.Context, srv *server, query string, until, deadline time.Time) (view, bool, error) {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return view{}, false, err
	}
	defer b.turn.Release(1)
	if until.IsZero() || b.newest.Before(until) {
		if done, err := b.list(ctx, srv, query, deadline); !done {
			return view{}, false, err
		}
	}
	return view{open: b.open, newest: b.newest}, true, nil
}

func (b *backlog) list(ctx context.Context, srv *server, query string, deadline time.Time) (bool, error) {
	if b.underway == nil {
		b.underway = &listing{began: time.Now(), rows: map[string]*row{}}
		if len(b.rows) > 0 && time.Since(b.relisted) < relistEvery {
			b.underway.since = b.listed.Add(b.clockAhead - overlap)
		}
	}
	for l := b.underway; ; {
		runs, next, err := srv.list(ctx, closedSince(query, l.since), l.token)
		if err == nil && len(l.rows) > maxBacklog {
			err = errTooMany
		}
		if is[*process.SettingError](err) {
			b.underway = nil
		}
		if err != nil {
			return false, err
		}
		for _, run := range runs {
			size := run.GetHistorySizeBytes()
			keepLater(l.rows, &row{verdict: glance(run), short: 0 < size && size <= shortBytes && run.GetHistoryLength() < batchesPerPage})
		}
		if l.token = next; len(next) == 0 {
			b.merge(l)
			return true, nil
		}
		if time.Now().After(deadline) {
			return false, nil
		}
	}
}

// merge takes in a complete listing.
func (b *backlog) merge(l *listing) {
	if l.since.IsZero() {
		maps.DeleteFunc(b.rows, func(id string, _ *row) bool { return l.rows[id] == nil })
		b.relisted = l.began
	}
	open := slices.Clone(b.open)
	for _, r := range l.rows {
		if !keepLater(b.rows, r) {
			continue
		}
		open = append(open, r)
		if ahead := time.Until(r.closed); b.newest.IsZero() || ahead > b.clockAhead {
			b.clockAhead = ahead
		}
		if r.closed.After(b.newest) {
			b.newest = r.closed
		}
	}
	b.open = slices.DeleteFunc(open, func(r *row) bool {
		skipped := r.skippedAt.Load()
		return r.settled.Load() || b.rows[r.workflowID] != r || skipped != nil && time.Since(*skipped) > overlap
	})
	slices.SortFunc(b.open, func(x, y *row) int { return x.place().compare(y.place()) })
	b.listed, b.underway = l.began, nil
}

// keepLater stores r unless a later run of its workflow, or the same, is there: only the latest can be current.
func keepLater(rows map[string]*row, r *row) bool {
	if old := rows[r.workflowID]; old != nil && (old.runID == r.runID || old.closed.After(r.closed)) {
		return false
	}
	rows[r.workflowID] = r
	return true
}

// holds reports whether visibility has listed the run.
func (b *backlog) holds(ctx context.Context, v *verdict) (bool, error) {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer b.turn.Release(1)
	r := b.rows[v.workflowID]
	return r != nil && r.runID == v.runID, nil
}

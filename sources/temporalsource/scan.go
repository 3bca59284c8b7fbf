package temporalsource

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bprecovery/bprecovery/process"
)

const (
	// readers is how many workflows are inspected at once.
	readers = 16
	// pageTime ends a page early, so that a slow server costs more pages and no time-out.
	pageTime = 2 * time.Second
	// maxChunk is how many rows are inspected between two looks at the clock.
	maxChunk = 4 * readers
)

// cursor is a place in a scan. A scan goes through the backlog twice: first for
// the workflows that get a call, then for those that are only parked. A new
// program does not know which were parked before, and without that order
// they would fill its every pass and hide the others.
type cursor struct {
	parking bool
	// until is the latest time of closing when the scan began, or 0 before that
	// is known. It keeps a workflow that fails again out of the pass that recovered it.
	until int64
	after place
}

const cursorFormat = "%t %d %d %q"

func (c cursor) encode() process.Cursor {
	return process.Cursor(fmt.Sprintf(cursorFormat, c.parking, c.until, c.after.closed, c.after.runID))
}

func decodeCursor(text process.Cursor) (cursor, error) {
	var c cursor
	if text == "" {
		return c, nil
	}
	if _, err := fmt.Sscanf(string(text), cursorFormat, &c.parking, &c.until, &c.after.closed, &c.after.runID); err != nil {
		return c, &process.SettingError{Key: "name", Problem: "is shared with another source, whose pass is still running: give each source a name of its own"}
	}
	return c, nil
}

// Scan returns the workflows whose current run ended badly, oldest first; those
// that need a person follow the others. With Failed it returns only the latter.
func (s *Source) Scan(ctx context.Context, scan process.Scan) (process.Page, error) {
	srv, err := s.opened()
	if err != nil {
		return process.Page{}, err
	}
	at, err := decodeCursor(scan.After)
	if err != nil {
		return process.Page{}, err
	}
	var until time.Time
	if at.until != 0 {
		until = time.Unix(0, at.until)
	}
	deadline := time.Now().Add(pageTime)
	backlog, listed, err := s.backlog.look(ctx, srv, endedBadly(s.options.Query), until, deadline)
	switch {
	case err != nil:
		return process.Page{}, err
	case !listed:
		return process.Page{Next: at.encode()}, nil
	case len(backlog.open) == 0:
		return process.Page{}, nil
	case at.until == 0:
		at.until = backlog.newest.UnixNano()
	}
	at.parking = at.parking || scan.Failed

	var page process.Page
	for limit := max(scan.Limit, 1); ; {
		chunk := s.nextChunk(backlog, scan, at, min(max(limit-len(page.Entries), readers), maxChunk))
		if len(chunk) == 0 {
			if at.parking {
				return page, nil
			}
			at.parking, at.after = true, place{}
			continue
		}
		verdicts, err := inspectAll(ctx, chunk, func(ctx context.Context, r *row) (*verdict, error) {
			if r.standing != process.Orphan {
				return r.verdict, nil
			}
			return s.inspectListed(ctx, srv, r)
		})
		if err != nil {
			return process.Page{}, err
		}
		for i, r := range chunk {
			at.after = r.place()
			if entry, ok := s.listed(r, verdicts[i], scan, at.parking); ok {
				entry.Cursor = at.encode()
				page.Entries = append(page.Entries, entry)
			}
			if len(page.Entries) == limit {
				break
			}
		}
		if len(page.Entries) == limit || time.Now().After(deadline) {
			page.Next = at.encode()
			return page, nil
		}
	}
}

// nextChunk returns the next rows that are worth asking the server about.
func (s *Source) nextChunk(backlog view, scan process.Scan, at cursor, size int) []*row {
	var chunk []*row
	for _, r := range backlog.after(at.after) {
		if len(chunk) == size || r.closed.UnixNano() > at.until {
			break
		}
		if r.settled.Load() {
			continue
		}
		if known := s.known(r.workflowID, r.runID); known != nil {
			if _, ok := s.listed(r, known, scan, at.parking); !ok {
				continue
			}
		}
		chunk = append(chunk, r)
	}
	return chunk
}

// listed returns the row's entry, and whether it belongs in this part of the scan.
func (s *Source) listed(r *row, v *verdict, scan process.Scan, parking bool) (process.Entry, bool) {
	policy := s.policy(scan.Settings, v)
	s.mu.Lock()
	entry := s.entry(v, policy)
	s.mu.Unlock()
	event, isEvent := v.failedEvent(policy)
	switch {
	case v.standing == process.Unjudged:
		r.skippedAt.CompareAndSwap(nil, &entry.Now)
		return entry, !parking
	case v.standing != process.Orphan:
		r.settled.Store(true)
		return entry, false
	case !scan.Failed:
		return entry, !entry.Parked() && parking == (isEvent || policy.Level == process.LevelTerminate)
	case isEvent:
		entry.Record = event
	}
	return entry, entry.Current().Phase == process.PhaseFailed
}

func inspectAll[T any](ctx context.Context, items []T, inspect func(context.Context, T) (*verdict, error)) ([]*verdict, error) {
	verdicts := make([]*verdict, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for i, item := range items {
		group.Go(func() (err error) {
			verdicts[i], err = inspect(ctx, item)
			return err
		})
	}
	return verdicts, group.Wait()
}

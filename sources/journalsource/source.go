// Package journalsource lets recovery find its processes in a recovery log.
//
// The orphans are the processes that were open when the log was opened, in order
// of beginning. One that the application steps is live again, and is left alone,
// unless recovery has a call open for it: that step is the call's own progress.
// A successful call, like the level terminate, ends the process.
package journalsource

import (
	"context"
	"errors"
	"time"

	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
)

// New returns the source for an application that holds the log. Stop the worker
// before closing the log.
func New(log *journal.Log) process.Source { return ofLog(log) }

type source struct {
	logID string
	// log is nil for a snapshot.
	log *journal.Log
	// read runs its argument alone, as the log does a transaction. That guards the fields below.
	read      func(func(journal.View)) error
	sequences sequences
	recent    recent
}

func ofLog(log *journal.Log) *source {
	s := &source{logID: log.Opening().LogID, log: log, read: log.Read, sequences: newSequences()}
	log.WatchAttached(s.sequences.suspect)
	return s
}

func (s *source) Open(context.Context, process.Access) (string, error) {
	if err := s.read(func(journal.View) {}); err != nil {
		return "", unusable(err)
	}
	return "journal " + s.logID, nil
}

// scanStride is how many processes a scan looks at before it lets writers in.
const scanStride = 256

func (s *source) Scan(ctx context.Context, scan process.Scan) (process.Page, error) {
	page := process.Page{Next: scan.After}
	continuing := scan.Settings.ContinuingOnError()
	for {
		if err := ctx.Err(); err != nil {
			return process.Page{}, err
		}
		if err := s.read(func(v journal.View) { s.extend(&page, v, scan, continuing) }); err != nil {
			return process.Page{}, unusable(err)
		}
		if page.Next == "" || len(page.Entries) >= scan.Limit {
			return page, nil
		}
	}
}

// extend takes a page one stride further.
func (s *source) extend(page *process.Page, v journal.View, scan process.Scan, continuing process.TypeSet) {
	seen, now := 0, time.Now()
	for p := range v.After(journal.ID(page.Next)) {
		if seen++; seen > scanStride || len(page.Entries) >= scan.Limit {
			return
		}
		page.Next = process.Cursor(p.FirstID)
		e := judge(p, v.Session()).entry(now)
		if scan.Failed && e.IsFailedEvent() || !scan.Failed && e.Standing == process.Orphan && !e.Parked() {
			e.Ahead = s.sequences.ahead(v, p, continuing)
			page.Entries = append(page.Entries, e)
		}
	}
	page.Next = ""
}

var errReadOnly = errors.New("the recovery log is not open for writing")

// transact returns once what fn wrote and read is on disk.
func (s *source) transact(ctx context.Context, fn func(*journal.Tx) error) error {
	if s.log == nil {
		return unusable(errReadOnly)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	switch err := s.log.Transact(fn); {
	case err == nil, errors.Is(err, process.ErrMoved):
		return err
	case errors.Is(err, journal.ErrTooLarge):
		return &process.Fault{Code: "too large", Err: err}
	default:
		return unusable(err)
	}
}

// unusable makes a setting error of the log's errors, since none of them passes with time.
func unusable(err error) error {
	return &process.SettingError{Key: "journal.dir", Problem: "cannot be used: " + err.Error()}
}

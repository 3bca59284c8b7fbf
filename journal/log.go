package journal

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
)

// Log is an open recovery log. Its methods may be called from many goroutines.
type Log struct {
	options Options
	opening Opening
	lock    io.Closer

	// The three mutexes are taken in this order.

	// turn is held for a whole syncpoint, and guards spare.
	turn  sync.Mutex
	spare *logFile

	// disk is held while a batch is written or the files change roles, and guards active.
	disk   sync.Mutex
	active *logFile

	// mu guards the fields below it. It is never held during I/O.
	mu    sync.Mutex
	table *table
	tx    Tx
	// filling is the batch that new records join, if one has been started.
	filling *batch
	buffer  []byte
	// carry is a frame of the records made since a running syncpoint copied the table, or nil.
	carry []byte
	// changed says that a record was made since the last syncpoint.
	changed bool
	closed  bool
	failure error

	// waking counts the writers whose batch is done and who have not run since.
	waking atomic.Int64
	// full asks for a syncpoint ahead of the interval.
	full       chan struct{}
	stop       chan struct{}
	background sync.WaitGroup
}

// Begin records that a process has begun, and returns its id.
func (l *Log) Begin(start Start) (ID, error) {
	var id ID
	if err := l.Transact(func(tx *Tx) (err error) {
		id, err = tx.Begin(start)
		return err
	}); err != nil {
		return "", err
	}
	return id, nil
}

// Step records that a process has completed a step. Only the last one is kept.
func (l *Log) Step(id ID, step string) error {
	return l.Transact(func(tx *Tx) error { return tx.Step(id, step) })
}

// End records that a process is over. The log then forgets it.
func (l *Log) End(id ID) error {
	return l.Transact(func(tx *Tx) error { return tx.End(id) })
}

// Transact runs fn, and returns once its records, and all that it read, are on
// disk. If fn returns an error or panics, none of its records count.
//
// fn has the log to itself, so it must be quick, and must not call the Log's methods.
func (l *Log) Transact(fn func(*Tx) error) error {
	b, leader, err := l.join(fn)
	if err != nil {
		return err
	}
	return l.await(b, leader)
}

// Read runs fn on the present state, which includes records whose sync is still
// under way. As in Transact, fn must be quick and must not call the Log's methods.
func (l *Log) Read(fn func(View)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refusal(); err != nil {
		return err
	}
	fn(View{l.table})
	return nil
}

// Orphans returns the processes that were open when the log was opened and have
// not been stepped since, in order of beginning. It is for a program that
// finishes them by itself, without the journal source.
func (l *Log) Orphans() ([]Process, error) {
	var orphans []Process
	err := l.Read(func(v View) {
		for p := range v.After("") {
			if p.Orphan {
				orphans = append(orphans, p)
			}
		}
	})
	return orphans, err
}

// WatchAttached has fn called, with the FirstID, whenever a process that has or
// gets an attachment may be about to change. It lets the owner of the attachments
// keep an index. fn runs inside the transaction, under the same rules.
func (l *Log) WatchAttached(fn func(ID)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tx.watchers = append(l.tx.watchers, fn)
}

// Opening says what Open found.
func (l *Log) Opening() Opening { return l.opening }

// Close lets the calls under way finish, writes a syncpoint and releases the
// directory. Processes that are still open are orphans at the next opening.
func (l *Log) Close() error {
	l.mu.Lock()
	already := l.closed
	l.closed = true
	l.mu.Unlock()
	if already {
		return ErrClosed
	}
	close(l.stop)
	l.background.Wait()

	l.turn.Lock()
	defer l.turn.Unlock()
	err := l.syncpoint(roleClosed)
	l.disk.Lock()
	defer l.disk.Unlock()
	return errors.Join(err, l.active.Close(), l.spare.Close(), l.lock.Close())
}

// refusal says why the log takes no calls, if it takes none. The caller holds mu.
func (l *Log) refusal() error {
	if l.closed {
		return ErrClosed
	}
	return l.failure
}

// fail stops the log. After a failed sync nobody knows what the disk holds, and
// a second sync would not tell.
func (l *Log) fail(cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure == nil {
		l.failure = fmt.Errorf("%w: %w", ErrFailed, cause)
	}
	return l.failure
}

package process

import (
	"context"
	"errors"
	"time"
)

// Source is where processes are found, and where recovery keeps a Record of
// each. A source applies its own orphan rule and stores what it is given. What
// the records mean (claims, counts, retries, failed events) is decided outside
// it, once for all sources. Its methods are called from many goroutines.
//
// A *SettingError from any method stops the pass. Any other error is taken for
// an outage, and the call is made again later.
type Source interface {
	// Open checks the source against its settings, and may be called again
	// after an error. It returns text that is the same for every program that
	// opens this source and differs for any other source. With ReadOnly it
	// writes nothing, and returns "" if recovery has never been set up there.
	Open(ctx context.Context, access Access) (identity string, err error)

	// Scan returns one page, in an order in which no process hides another:
	// oldest first, or in sequence order where there are sequence keys.
	Scan(ctx context.Context, scan Scan) (Page, error)

	// Update reads the processes, hands each to Decide, and commits all the
	// changes together or not at all. Nobody else changes those processes or
	// their records in between. Decide may be called again for the same
	// process; the last answer counts. An error from an Effect is returned as
	// a *Fault, and so is a Mark that the source refuses: nothing was committed.
	Update(ctx context.Context, update Update) error

	// Prepare completes a call just before it is made: it adds the document,
	// and the new id where a restart gets one. It returns ErrMoved if the
	// process is gone, and a *Fault if it can never be called as it stands.
	Prepare(ctx context.Context, call Call) (Call, error)

	// Renew moves Until to a Lease from now in the records of those processes
	// that are in PhaseCalling under this token.
	Renew(ctx context.Context, token string, ids []string) error
}

// Resubmitter is a Source that derives its failed events and cannot store
// anything about them. It acts on a resubmission at once, and they cannot be deleted.
type Resubmitter interface {
	// Resubmit returns ErrMoved if the process is no failed event, and a *Fault
	// if it cannot be resubmitted though others may be.
	Resubmit(ctx context.Context, id string, how Resubmission, settings Settings) error
}

// Tidier is a Source that keeps records after they have lost their use.
type Tidier interface {
	// Tidy deletes them. A worker calls it now and then.
	Tidy(ctx context.Context) error
}

// NodeSource is a Source that knows which node of the application owns a process.
type NodeSource interface {
	// DeclareDead makes orphans of the node's processes that last changed before now.
	DeclareDead(ctx context.Context, node string) error
	// HoldNode renews one instance's lease on the node's name. With declare, and
	// once no instance that started earlier has a lease, it makes orphans of the
	// node's processes from before started, and reports true.
	HoldNode(ctx context.Context, node, instance string, started time.Time, declare bool) (bool, error)
}

// Access says whether Open may write.
type Access int

const (
	// ReadOnly allows Scan only.
	ReadOnly Access = iota
	// ReadWrite also sets up and migrates what the source stores.
	ReadWrite
)

// ErrInUse is returned by Open with ReadWrite when another program holds a
// source that only one may hold. That program's worker can still reach it.
var ErrInUse = errors.New("in use by another program")

// Cursor is a source's own mark of where a page ended. It enters Temporal's
// history, so it holds nothing but ids and times. The empty cursor is the beginning.
type Cursor string

// Scan asks for a page.
type Scan struct {
	// Failed asks for the failed events. Without it the page holds the orphans
	// that are neither failed events nor tombstones, and unfinished processes
	// that cannot be judged (Unjudged, or Flaw is set).
	Failed bool
	After  Cursor
	// Limit is the most entries to return. A page may hold fewer, or none, and not be the last.
	Limit int
	// Settings are the effective ones. They say which failed events are not
	// Ahead of anything, and give the policies to a source that derives its records.
	Settings Settings
}

// Page is one answer to Scan.
type Page struct {
	Entries []Entry
	// Next is empty on the last page.
	Next Cursor
}

// Update asks for one atomic read and write.
type Update struct {
	// IDs holds no id twice.
	IDs []string
	// Settings is as in Scan.
	Settings Settings
	// Decide is called for each id, in order. It returns nil to change nothing.
	// It is quick and does no I/O.
	Decide func(Entry) *Change
}

// Standing is a source's verdict on a process.
type Standing int

const (
	// Gone means finished, deleted, or no longer within the source's settings.
	Gone Standing = iota
	// Live means unfinished, and not an orphan by the source's rule.
	Live
	// Locked means that someone else holds the process right now. Only its
	// Record can be changed, and only by the holder of a claim on it.
	Locked
	// Unjudged means that the source will not say that it is an orphan. Entry.Reason says why.
	Unjudged
	// Orphan means that a crash left it unfinished.
	Orphan
)

// Entry is a process as its source sees it now.
type Entry struct {
	ID   string
	Type string
	// Progress differs whenever the process has made progress.
	Progress Progress
	// Version differs whenever anything that the orphan rule reads has changed.
	// It enters Temporal's history: see Digest.
	Version string
	// Updated is when the process last changed, if that is known.
	Updated time.Time
	// Cursor resumes a Scan just after this entry.
	Cursor Cursor

	Standing Standing
	// Reason says, for people, why the process has that standing. It is shown
	// by a dry run and never enters history or logs.
	Reason string
	// Cause groups processes in a dry run, where the source knows what stopped them.
	Cause string
	// Flaw, if set, says why the process cannot be read or called. It becomes a failed event.
	Flaw string
	// Caution, if set, says why resuming this orphan could do harm. It is then parked as manual.
	Caution string
	// Outside says that the source's settings leave the process out, whatever its
	// state. Its failed event may be another deployment's, and is left alone.
	Outside bool
	// Unmarked says that MarkRecovered had to be dropped, because the process was
	// touched or locked. It is marked when it is next an orphan, with no further call.
	Unmarked bool

	// SequenceKey is empty for a process that has none.
	SequenceKey string
	// Ahead is empty unless earlier processes with the same sequence key hold
	// this one back: any that is unfinished or a failed event, except tombstones
	// and failed events that continue on error. It holds at least the nearest.
	Ahead []string

	// Record is the zero Record if none is stored. It may be from before the
	// latest progress: see Current.
	Record Record
	// Now is the time by the source's clock, with which Record's times are compared.
	Now time.Time
}

// Progress is how far a process has come.
type Progress struct {
	State string `json:"state,omitempty"`
	Step  string `json:"step,omitempty"`
}

// Mark is what a Change does to the process itself.
type Mark int

const (
	// MarkNone leaves the process alone.
	MarkNone Mark = iota
	// MarkRecovered follows a successful call.
	MarkRecovered
	// MarkFailed goes with a failed event.
	MarkFailed
	// MarkTerminated goes with a tombstone.
	MarkTerminated
	// MarkResubmitted undoes MarkFailed, and makes the process an orphan again at once.
	MarkResubmitted
)

// Change is what Decide wants done to one process.
type Change struct {
	// Record replaces the stored one. Where the Mark itself changes the
	// process's Progress, the source stores the new Progress in it, so that
	// recovery's own writes never count as progress.
	Record Record
	Mark   Mark
	// Version is the process's when it was claimed. A source whose processes
	// others may write while they are claimed drops the Mark if it has changed.
	Version string
	// Effect, if set, runs inside the transaction, before the Mark. Only a
	// source that offers a TransactionalTarget is given one.
	Effect func(ctx context.Context) error
}

package journal

import (
	"errors"
	"fmt"
)

var (
	// ErrInUse means that another Log, in this program or another, holds the directory.
	ErrInUse = errors.New("the recovery log is in use")
	// ErrNoLog means that the directory holds neither of the log's files.
	ErrNoLog = errors.New("there is no recovery log")
	// ErrClosed is returned by every call after Close.
	ErrClosed = errors.New("the recovery log is closed")
	// ErrFailed wraps the write or sync error that stopped the log. The calls
	// that got it may or may not be on disk; all that returned nil are.
	ErrFailed = errors.New("the recovery log has stopped until it is opened again")
	// ErrNotOpen means that the process has ended, was restarted under another id, or never began.
	ErrNotOpen = errors.New("no open process has this id")
	// ErrTooLarge means that a limit was passed. Nothing was written, and the log goes on working.
	ErrTooLarge = errors.New("too large for the recovery log")
)

// DamageError says that a file cannot be trusted to hold every acknowledged
// record: it is corrupt, missing, no log at all, or of a newer format.
// Nothing was changed.
type DamageError struct {
	// File is the file's path.
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	// Problem says what is wrong, and the way out. It holds nothing of a process.
	Problem string `json:"problem"`
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s, offset %d: %s", e.File, e.Offset, e.Problem)
}

const restoreAdvice = "; restore both files from one backup"

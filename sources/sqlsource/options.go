package sqlsource

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// Options describe the table. Table, UnfinishedStates and StaleAfter are required.
type Options struct {
	// Table may have a schema, and quotes.
	Table string
	// UnfinishedStates are the values of StateColumn in which a process still has work to do.
	UnfinishedStates []string
	// StaleAfter is how long an unfinished row goes without an update before it
	// is an orphan. Too short, and live work is called a second time: a step that
	// can outlast it must touch its row. Too long, and recovery comes late.
	StaleAfter time.Duration

	// IDColumn holds a unique integer, text or UUID. Default "id".
	IDColumn string
	// StateColumn defaults to "status".
	StateColumn string
	// UpdatedColumns hold timestamps, text, or Unix seconds or milliseconds. The
	// first that is not NULL counts. Default "updated_at".
	UpdatedColumns []string
	// TimeZone is that of times that carry none. Such times are an error without it.
	TimeZone *time.Location
	// MaxAge leaves rows alone that were last updated longer ago. Default: no limit.
	MaxAge time.Duration
	// Where is an extra condition, in SQL.
	Where string

	// TypeColumn holds the process type. Without it, or where it is NULL, the type is the table's name.
	TypeColumn string
	// StepColumn holds the last completed step. A change of it is progress.
	StepColumn string
	// DocumentColumn holds what a call is sent as the document.
	DocumentColumn string
	// OwnerColumn holds the name of the node that works on the row.
	OwnerColumn string
	// SequenceColumn holds the sequence key. Rows that share one are recovered in the order of their ids.
	SequenceColumn string

	// RecoveredState is written after a successful call, unless the application
	// has changed the row itself. By default nothing is written.
	RecoveredState string
	// FailedState is written with a failed event, and taken back by a resubmission.
	FailedState string
	// TerminatedState is written by the level terminate, and when a failed event is deleted.
	TerminatedState string

	// SideTable holds recovery's own state, with two small tables whose names
	// begin with its own. Default "bprecovery_state".
	SideTable string
}

func (o Options) withDefaults() Options {
	o.IDColumn = cmp.Or(o.IDColumn, "id")
	o.StateColumn = cmp.Or(o.StateColumn, "status")
	o.SideTable = cmp.Or(o.SideTable, "bprecovery_state")
	if len(o.UpdatedColumns) == 0 {
		o.UpdatedColumns = []string{"updated_at"}
	}
	return o
}

// maxStates bounds UnfinishedStates, each of which is a branch of the listing's query.
const maxStates = 100

func (o Options) validate() error {
	var problems []error
	if o.Table == "" {
		problems = append(problems, wrong("table", "is not set: name the table that holds the processes"))
	}
	if len(o.UnfinishedStates) == 0 || len(o.UnfinishedStates) > maxStates || slices.Contains(o.UnfinishedStates, "") {
		problems = append(problems, wrong("unfinishedStates", "must list the states, 1 to %d and none empty, in which a process still has work to do", maxStates))
	}
	if o.StaleAfter <= 0 {
		problems = append(problems, wrong("staleAfter", "is not set: choose a time longer than your slowest step, such as 10m"))
	}
	if o.MaxAge != 0 && o.MaxAge <= o.StaleAfter {
		problems = append(problems, wrong("maxAge", "must be longer than sql.staleAfter, or no row could be an orphan"))
	}
	return errors.Join(problems...)
}

// stateOf returns the state that a mark writes, or "".
func (o Options) stateOf(mark process.Mark) string {
	switch mark {
	case process.MarkRecovered:
		return o.RecoveredState
	case process.MarkFailed:
		return o.FailedState
	case process.MarkTerminated:
		return o.TerminatedState
	default:
		return ""
	}
}

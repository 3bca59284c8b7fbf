// Package config loads, checks and lists bprecovery's settings. One table of
// keys serves the files, the environment, run-time changes and Go code, so all
// of them have the same limits and messages.
//
// An error from this package is one or more *process.SettingError, joined.
package config

import (
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// Source names where processes are found.
type Source string

const (
	// SourceSQL is a table of the user's own.
	SourceSQL Source = "sql"
	// SourceJournal is the recovery log.
	SourceJournal Source = "journal"
	// SourceTemporal is the closed workflows of a namespace.
	SourceTemporal Source = "temporal"
)

// Config holds every local setting. Each field is named after its key, and
// docs/settings.md gives the defaults. Paths stand as they were written, so a
// relative one is relative to the working directory.
type Config struct {
	// Settings has no Target filled in: make them from DefaultTarget and
	// Targets. Its type and module names are folded.
	Settings process.Settings
	Name     string
	Node     string
	// Source is inferred where it is not set and the keys of exactly one source
	// are. Otherwise it is empty.
	Source   Source
	DataDir  string
	Embedded Embedded
	// MetricsAddress is empty for off.
	MetricsAddress string

	SQL      SQL
	Journal  Journal
	Temporal Temporal

	// DefaultTarget serves every type that is not in Targets. It may be zero.
	DefaultTarget Target
	// Targets holds, by folded name, the types with target settings of their
	// own, completed from the top-level ones. Each is also in Settings.Types.
	Targets map[string]Target

	// Warnings are whole sentences about what was ignored.
	Warnings []string
	// TemporalEnv is for the SDK's envconfig.
	TemporalEnv Environment

	given map[string]assignment // by canonical key
}

// Embedded holds the ports of the embedded server. Zero takes a free one.
type Embedded struct {
	Port   int
	UIPort int
}

// SQL holds the settings of the sql source.
type SQL struct {
	// URL begins with postgres://, postgresql://, mysql://, mariadb:// or sqlite:, in lower case.
	URL              Secret
	Table            string
	UnfinishedStates []string
	StaleAfter       time.Duration
	IDColumn         string
	StateColumn      string
	UpdatedColumns   []string
	// TimeZone is nil where it is not set.
	TimeZone        *time.Location
	MaxAge          time.Duration
	SideTable       string
	TypeColumn      string
	StepColumn      string
	DocumentColumn  string
	OwnerColumn     string
	SequenceColumn  string
	Where           string
	RecoveredState  string
	FailedState     string
	TerminatedState string
}

// Journal holds the settings of the journal source.
type Journal struct {
	Dir               string
	SyncpointInterval time.Duration
	MaxFileSize       int64
}

// Temporal holds the settings of the temporal source.
type Temporal struct {
	Query string
	// Namespace is empty for the client's own.
	Namespace   string
	Cause       string
	AllowRepeat bool
}

// Target describes a target. At most one of Endpoints, Workflow and Statement is set.
type Target struct {
	Endpoints         URLs
	Token             Secret
	Workflow          string
	WorkflowTaskQueue string
	Statement         string
}

// IsZero reports whether t describes no target.
func (t Target) IsZero() bool { return len(t.kinds()) == 0 }

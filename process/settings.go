package process

import (
	"cmp"
	"strings"
	"time"
)

// Level says what recovery does with the orphans of a type.
type Level string

const (
	// LevelResume continues after the last completed step. It is the default for a type with a target.
	LevelResume Level = "resume"
	// LevelRestart begins again from the document.
	LevelRestart Level = "restart"
	// LevelTerminate ends the process with no call.
	LevelTerminate Level = "terminate"
	// LevelManual parks the process as a failed event. It is the default for a type with no target.
	LevelManual Level = "manual"
)

// RetryOn says which faults are retried.
type RetryOn string

const (
	// RetryNever repeats nothing, not even a call that a crash left in doubt.
	RetryNever RetryOn = "never"
	// RetryAny retries both kinds of fault.
	RetryAny RetryOn = "any"
	// RetryModeled retries business refusals only.
	RetryModeled RetryOn = "modeled"
	// RetryUnmodeled retries everything but business refusals.
	RetryUnmodeled RetryOn = "unmodeled"
)

// Transaction says where recovery commits between the calls of a batch.
type Transaction string

const (
	// RequiresOwn commits before and after the call, so a crash repeats one call for each thread.
	RequiresOwn Transaction = "requiresOwn"
	// CommitBefore commits before the call.
	CommitBefore Transaction = "commitBefore"
	// CommitAfter commits after the call.
	CommitAfter Transaction = "commitAfter"
	// Participates shares its neighbours' commit. It is fastest, and a crash may repeat the whole batch.
	Participates Transaction = "participates"
)

// Settings are the pool and retry settings. The zero value of each field means
// its default; where zero is a value of its own, the field is a pointer.
type Settings struct {
	// MaxAutorecoveryCount is the most processes in one pass. Default 1000.
	// The rest wait for the next pass.
	MaxAutorecoveryCount int
	// NumberOfThreads is how many batches, and so calls, are open at once.
	// Default 10. More recover sooner and load the target harder.
	NumberOfThreads int
	// BatchSize is the most processes in a batch. Default 10. Larger batches
	// spend less time in Temporal, and react later to pause and maxRate.
	BatchSize int
	// MaxRate is the average calls a second over all workers. Default: no limit.
	MaxRate float64
	// SweepInterval is the time between passes. Default 1m; 0 means only on a signal.
	SweepInterval *time.Duration
	// MaxRecoveries is how many recoveries with no progress park a process. Default 3.
	MaxRecoveries int

	// AsyncRetryCount is how often an unmodeled fault is retried. Default 0,
	// because repeating a call to a non-transactional service can do harm.
	AsyncRetryCount int
	// AsyncRetryDelay is the wait before the first such retry. It doubles. Default 1s.
	AsyncRetryDelay *time.Duration
	// Modules replaces AsyncRetryCount for the types of a module. Names ignore letter case.
	Modules map[string]int

	// Defaults applies to every type, field by field, where Types says nothing.
	Defaults TypeSettings
	// Types holds the settings of single process types. Names ignore letter case.
	Types map[string]TypeSettings
}

// TypeSettings are the settings of one process type.
type TypeSettings struct {
	// Target brings processes of this type back.
	Target Target
	// Level defaults to resume where there is a target, and to manual where there is none.
	Level Level
	// Timeout bounds one call. Default 30s. A call that outlasts it is an unmodeled fault.
	Timeout time.Duration
	// Module names the entry of Settings.Modules that applies.
	Module string

	// RetryOn, RetryCount and RetryDelay are the mediation settings. Where any
	// of them is set they replace the asynchronous count, even if they ask for
	// no retry. RetryOn then defaults to unmodeled, RetryCount to 0 and
	// RetryDelay to a fixed 1s.
	RetryOn    RetryOn
	RetryCount *int
	RetryDelay *time.Duration

	// Transaction defaults to RequiresOwn.
	Transaction Transaction
	// StoreAfter is how many first calls in a row may end in unmodeled faults
	// before the type is stored. Default 10; 0 means never, so that a broken
	// service fails the whole backlog.
	StoreAfter *int
	// ContinueOnError lets later processes with the same sequence key pass a
	// failed event of this type. Default false.
	ContinueOnError *bool
}

// Pool is the part of Settings that shapes a pass, with the defaults filled in.
type Pool struct {
	MaxAutorecoveryCount int           `json:"maxAutorecoveryCount"`
	NumberOfThreads      int           `json:"numberOfThreads"`
	BatchSize            int           `json:"batchSize"`
	MaxRate              float64       `json:"maxRate,omitempty"`
	SweepInterval        time.Duration `json:"sweepInterval"`
}

// Pool returns the effective pool settings.
func (s Settings) Pool() Pool {
	return Pool{
		MaxAutorecoveryCount: cmp.Or(s.MaxAutorecoveryCount, 1000),
		NumberOfThreads:      cmp.Or(s.NumberOfThreads, 10),
		BatchSize:            cmp.Or(s.BatchSize, 10),
		MaxRate:              s.MaxRate,
		SweepInterval:        *cmp.Or(s.SweepInterval, new(time.Minute)),
	}
}

// Overrides are run-time changes: values by setting key, as `bprecovery set` takes them.
type Overrides map[string]string

// Fold gives the form in which type and module names are compared.
func Fold(name string) string { return strings.ToLower(name) }

// lookup finds name in m whatever its letter case.
func lookup[V any](m map[string]V, name string) (V, bool) {
	if v, ok := m[name]; ok {
		return v, true
	}
	folded := Fold(name)
	for key, v := range m {
		if Fold(key) == folded {
			return v, true
		}
	}
	var none V
	return none, false
}

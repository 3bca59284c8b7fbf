package workflows

import (
	"maps"
	"slices"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// Status is Recovery's whole state: its argument, and its answer to StatusQuery.
type Status struct {
	Controls Controls `json:"controls"`
	// Setup is a worker's settings as last read, under the overrides in SetupFor.
	Setup    process.Setup     `json:"setup,omitzero"`
	SetupFor process.Overrides `json:"setupFor,omitempty"`
	// StoredTypes holds the types that recovery itself has switched to store.
	StoredTypes map[string]process.Outage `json:"storedTypes,omitempty"`
	// ProbeAfter is from the last report.
	ProbeAfter process.Cursor `json:"probeAfter,omitempty"`

	// RunningPass is the workflow id of the pass that is running, if one is.
	RunningPass string          `json:"runningPass,omitempty"`
	LastReport  *process.Report `json:"lastReport,omitempty"`
	// LastError is why the last pass or sweep could not be made.
	LastError string `json:"lastError,omitempty"`
	// LastSweep is when recovery last looked for orphans of every type.
	LastSweep time.Time `json:"lastSweep,omitzero"`
	// Wanted names the trigger that waits for a pass. Triggers merge.
	Wanted string `json:"wanted,omitempty"`
	Passes int    `json:"passes"`
}

// AllStored returns the folded types that are stored, by an operator or by recovery itself.
func (s Status) AllStored() []string {
	stored := slices.AppendSeq(slices.Clone(s.Controls.Stored), maps.Keys(s.StoredTypes))
	slices.Sort(stored)
	return slices.Compact(stored)
}

// EndOutages forgets the stores of recovery's own that a change forwards.
func (s Status) EndOutages(change Control) {
	for _, name := range change.Forward {
		delete(s.StoredTypes, process.Fold(name))
	}
}

// SetupIsCurrent reports whether a worker has read its settings since the last run-time change.
func (s Status) SetupIsCurrent() bool {
	return s.Setup.Source != "" && maps.Equal(s.SetupFor, s.Controls.Overrides)
}

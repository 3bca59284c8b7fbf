package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/bprecovery/bprecovery/process"
)

// Controls are what operators have set. They stay until an operator changes them.
type Controls struct {
	Paused bool `json:"paused"`
	// Stored holds the folded types that are switched to store, sorted.
	Stored    []string          `json:"stored,omitempty"`
	Overrides process.Overrides `json:"overrides,omitempty"`
}

// Control is one change to the Controls.
type Control struct {
	Pause *bool    `json:"pause,omitempty"`
	Store []string `json:"store,omitempty"`
	// Forward also ends a store that recovery itself switched on.
	Forward []string          `json:"forward,omitempty"`
	Set     process.Overrides `json:"set,omitempty"`
	Unset   []string          `json:"unset,omitempty"`
}

// With returns the controls after a change. A client that finds no worker to
// ask gets the same answer by applying the signals in Recovery's history.
func (c Controls) With(change Control) Controls {
	next := Controls{Paused: c.Paused, Overrides: process.Overrides{}}
	if change.Pause != nil {
		next.Paused = *change.Pause
	}
	for _, name := range slices.Concat(c.Stored, change.Store) {
		if name = process.Fold(name); !change.forwards(name) && !slices.Contains(next.Stored, name) {
			next.Stored = append(next.Stored, name)
		}
	}
	slices.Sort(next.Stored)
	for _, overrides := range []process.Overrides{c.Overrides, change.Set} {
		for _, key := range workflow.DeterministicKeys(overrides) {
			if !slices.Contains(change.Unset, key) {
				next.Overrides[key] = overrides[key]
			}
		}
	}
	return next
}

// Toward returns the change that turns c into next.
func (c Controls) Toward(next Controls) Control {
	change := Control{Pause: &next.Paused, Store: next.Stored, Set: next.Overrides}
	for _, name := range c.Stored {
		if !slices.Contains(next.Stored, name) {
			change.Forward = append(change.Forward, name)
		}
	}
	for _, key := range workflow.DeterministicKeys(c.Overrides) {
		if _, kept := next.Overrides[key]; !kept {
			change.Unset = append(change.Unset, key)
		}
	}
	return change
}

func (c Control) forwards(folded string) bool {
	return slices.ContainsFunc(c.Forward, func(name string) bool { return process.Fold(name) == folded })
}

func (c Control) holdsRetries() bool {
	return c.Pause != nil && *c.Pause || len(c.Store) > 0 || c.changesSettings()
}

func (c Control) changesSettings() bool { return len(c.Set)+len(c.Unset) > 0 }

package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bprecovery/bprecovery/process"
)

var requiredKeys = map[Source][]string{
	SourceSQL:      {"sql.url", "sql.table", "sql.unfinishedStates", "sql.staleAfter"},
	SourceJournal:  {"journal.dir"},
	SourceTemporal: {"temporal.query"},
}

// sourcesUsed returns the sources that have a key set.
func (c *Config) sourcesUsed() []string {
	used := map[string]bool{}
	for name, a := range c.given {
		if first, _, _ := strings.Cut(name, "."); a.Text != "" && requiredKeys[Source(first)] != nil {
			used[first] = true
		}
	}
	return slices.Sorted(maps.Keys(used))
}

// CheckSource checks what a command needs before it uses the source: that there
// is one, that its required keys are set, and that the targets fit it.
func (c *Config) CheckSource() error {
	if c.Source == "" {
		if used := c.sourcesUsed(); len(used) > 1 {
			return problem("source", "", "is not set, and there are settings for "+strings.Join(used, " and "), "set it to the one to use")
		}
		return problem("source", "", "is not set", "set it to sql, journal or temporal, in "+baseFile+" or with --set; for a table, `bprecovery init --set sql.url=...` prints a configuration to start from")
	}
	var problems []error
	for _, name := range requiredKeys[c.Source] {
		if c.given[name].Text == "" {
			problems = append(problems, missing(address{key: keyNamed(name)}))
		}
	}
	problems = append(problems, c.checkTarget("", c.DefaultTarget))
	for _, member := range slices.Sorted(maps.Keys(c.Settings.Types)) {
		problems = append(problems, c.checkTarget(member, c.Targets[member]))
	}
	return errors.Join(problems...)
}

// CheckLevels refuses a level that asks for a call where there is no target. A
// Target that Go code has put into Settings counts.
func (c *Config) CheckLevels() error {
	problems := []error{c.checkLevel("", c.Settings.Defaults)}
	for _, member := range slices.Sorted(maps.Keys(c.Settings.Types)) {
		problems = append(problems, c.checkLevel(member, c.Settings.Types[member]))
	}
	return errors.Join(problems...)
}

func (c *Config) checkTarget(member string, t Target) error {
	if t.IsZero() {
		return nil
	}
	at := typeKey(member, t.kinds()[0])
	switch {
	case c.given[at.String()].Text == "":
		return nil // inherited, and checked at the top level
	case c.Source == SourceTemporal:
		return problem(at.String(), c.from(at), "does not fit source=temporal, which resets or restarts the workflows itself", "remove it")
	case t.Statement != "" && c.Source != SourceSQL:
		return problem(at.String(), c.from(at), "needs source=sql, in whose database it runs", "use endpoints or workflow in its place")
	case t.Workflow != "" && t.WorkflowTaskQueue == "":
		return missing(typeKey(member, "workflowTaskQueue"))
	}
	return nil
}

func (c *Config) checkLevel(member string, own process.TypeSettings) error {
	if own.Level != process.LevelResume && own.Level != process.LevelRestart || c.Source == SourceTemporal || c.hasTarget(member) {
		return nil
	}
	if member == "" {
		// A top-level level is the default for those types that do have a target.
		for name := range c.Settings.Types {
			if c.hasTarget(name) {
				return nil
			}
		}
	}
	at := typeKey(member, "level")
	return problem(at.String(), c.from(at), fmt.Sprintf("is %s, but there is no target to call", own.Level),
		fmt.Sprintf("set %s, %s or %s, or choose the level manual", typeKey(member, "endpoints"), typeKey(member, "workflow"), typeKey(member, "statement")))
}

func (c *Config) hasTarget(member string) bool {
	return !c.DefaultTarget.IsZero() || !c.Targets[member].IsZero() ||
		c.Settings.Defaults.Target != nil || c.Settings.Types[member].Target != nil
}

package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// kinds returns the keys of t that each make a target.
func (t Target) kinds() []string {
	var kinds []string
	if len(t.Endpoints) > 0 {
		kinds = append(kinds, "endpoints")
	}
	if t.Workflow != "" {
		kinds = append(kinds, "workflow")
	}
	if t.Statement != "" {
		kinds = append(kinds, "statement")
	}
	return kinds
}

// trimmed drops what does not belong to t's kind of target.
func (t Target) trimmed() Target {
	if len(t.Endpoints) == 0 {
		t.Token = ""
	}
	if t.Workflow == "" {
		t.WorkflowTaskQueue = ""
	}
	return t
}

func typeKey(member, name string) address { return address{keyNamed(name), member} }

// resolveTargets completes each type's target from the top level.
func (c *Config) resolveTargets() error {
	top := c.DefaultTarget
	problems := []error{c.checkOneTarget("", top)}
	for _, member := range slices.Sorted(maps.Keys(c.Targets)) {
		own := c.Targets[member]
		problems = append(problems, c.checkOneTarget(member, own))
		// An empty token of a type's own keeps the top-level one from its endpoints.
		_, ownToken := c.given[typeKey(member, "token").String()]
		t := own
		if own.IsZero() {
			t.Endpoints, t.Workflow, t.Statement = top.Endpoints, top.Workflow, top.Statement
		}
		if !ownToken {
			t.Token = top.Token
		}
		t.WorkflowTaskQueue = cmp.Or(own.WorkflowTaskQueue, top.WorkflowTaskQueue)
		t = t.trimmed()
		if own.Token != "" && t.Token == "" {
			c.warnUnused(typeKey(member, "token"), "endpoints")
		}
		if own.WorkflowTaskQueue != "" && t.WorkflowTaskQueue == "" {
			c.warnUnused(typeKey(member, "workflowTaskQueue"), "workflow")
		}
		c.Targets[member] = t
		if t.IsZero() || own.IsZero() && !ownToken && own.WorkflowTaskQueue == "" {
			delete(c.Targets, member)
		}
	}
	c.DefaultTarget = top.trimmed()
	return errors.Join(problems...)
}

func (c *Config) warnUnused(at address, needed string) {
	c.Warnings = append(c.Warnings, fmt.Sprintf("%s (%s) is ignored, since that type has no %s", at, c.from(at), needed))
}

func (c *Config) checkOneTarget(member string, t Target) error {
	kinds := t.kinds()
	if len(kinds) < 2 {
		return nil
	}
	for i, kind := range kinds {
		kinds[i] = typeKey(member, kind).String()
	}
	return problem(kinds[1], c.given[kinds[1]].From,
		fmt.Sprintf("is a second target beside %s of %s", kinds[0], c.given[kinds[0]].From),
		"a type has one target, so keep one of "+strings.Join(kinds, ", ")+"; an empty value clears another")
}

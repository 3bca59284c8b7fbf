package config

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/bprecovery/bprecovery/process"
)

// RuntimeKey returns the canonical spelling of a key that can be changed at run
// time, and refuses any other by name.
func RuntimeKey(key string) (string, error) {
	at, err := locateRuntime(key, true)
	if err != nil {
		return "", err
	}
	return at.String(), nil
}

func locateRuntime(name string, hasValue bool) (address, error) {
	name = strings.TrimSpace(name)
	at, known := locate(name)
	if !known {
		return at, unknownKey(name, hasValue, "")
	}
	if !at.runtime {
		return at, problem(at.String(), "", "cannot be changed at run time, since it is not a pool or retry setting",
			"change it in a file or the environment, and restart the workers")
	}
	return at, nil
}

// ParseChanges checks KEY=VALUE arguments, and returns them under canonical keys.
// If any is wrong it returns none.
func ParseChanges(args []string) (process.Overrides, error) {
	var l loader
	changes := process.Overrides{}
	for _, a := range l.readPairs(args, "") {
		at, err := new(Config).change(a.Name, a.Text)
		if l.fail(err); err == nil {
			changes[at.String()] = a.Text
		}
	}
	if err := l.err(); err != nil {
		return nil, err
	}
	return changes, nil
}

// change applies one run-time change to the type or module that Settings
// already holds, however Go code spelled its name.
func (c *Config) change(name, text string) (address, error) {
	at, err := locateRuntime(name, text != "")
	if err != nil {
		return at, err
	}
	if text = strings.TrimSpace(text); text == "" {
		return at, problem(at.String(), "", "is empty", "give a value, or take the change back with `bprecovery unset`")
	}
	held := address{at.key, spelling(c.Settings.Types, at.member)}
	if at.scope == perModule {
		held.member = spelling(c.Settings.Modules, at.member)
	}
	return at, c.apply(held, text, "")
}

func spelling[V any](m map[string]V, folded string) string {
	if _, ok := m[folded]; !ok {
		for name := range m {
			if process.Fold(name) == folded {
				return name
			}
		}
	}
	return folded
}

// Override lays run-time changes over a copy of base. With an error it returns base.
func Override(base process.Settings, changes process.Overrides) (process.Settings, error) {
	c := Config{Settings: base}
	c.Settings.Types, c.Settings.Modules = maps.Clone(base.Types), maps.Clone(base.Modules)
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		_, err := c.change(name, changes[name])
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return base, err
	}
	return c.Settings, nil
}

// Hidden returns the values, set in a file, the environment or Inputs.Set, that
// run-time changes replace with different ones.
func (c *Config) Hidden(changes process.Overrides) []Value {
	var hidden []Value
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		at, known := locate(name)
		if !known || c.given[at.String()].Text == "" {
			continue
		}
		if changed, err := Override(c.Settings, process.Overrides{name: changes[name]}); err == nil && !sameSettings(changed, c.Settings) {
			hidden = append(hidden, c.value(at))
		}
	}
	return hidden
}

// sameSettings leaves the targets out, since functions cannot be compared.
func sameSettings(a, b process.Settings) bool {
	for _, s := range []*process.Settings{&a, &b} {
		s.Defaults.Target, s.Types = nil, maps.Clone(s.Types)
		for name, own := range s.Types {
			own.Target = nil
			s.Types[name] = own
		}
	}
	return reflect.DeepEqual(a, b)
}

package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bprecovery/bprecovery/process"
)

// Validate holds settings that were written in Go to the same limits as those from files.
func Validate(s process.Settings) error {
	c := Config{Settings: s}
	c.Settings.Types, c.Settings.Modules = maps.Clone(s.Types), maps.Clone(s.Modules)
	return errors.Join(slices.Concat(
		c.validate(topLevel, ""),
		c.validateMembers(perModule, slices.Sorted(maps.Keys(s.Modules))),
		c.validateMembers(perType, slices.Sorted(maps.Keys(s.Types))),
	)...)
}

func (c *Config) validateMembers(under scope, names []string) (problems []error) {
	seen := map[string]string{}
	for _, name := range names {
		key := fmt.Sprintf("%s.%q", under, name)
		if !validMember(name) {
			problems = append(problems, problem(key, "", "is not a name that can be used", memberRule))
			continue
		}
		if other, twice := seen[process.Fold(name)]; twice {
			problems = append(problems, problem(key, "", fmt.Sprintf("is the same as %q, since names ignore letter case", other), "keep one of them"))
		}
		seen[process.Fold(name)] = name
		problems = append(problems, c.validate(under, name)...)
	}
	return problems
}

func (c *Config) validate(under scope, member string) (problems []error) {
	c.edit(under, member, func(p place) {
		for _, k := range keys {
			if k.field.check == nil || under != topLevel && k.scope != under {
				continue
			}
			if text, err := k.field.check(p); err != nil {
				problems = append(problems, refused(address{k, member}, text, "", err))
			}
		}
	})
	return problems
}

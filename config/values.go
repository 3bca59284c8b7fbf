package config

import (
	"maps"
	"slices"
)

const (
	fromDefault     = "default"
	fromEnvironment = "environment"
)

// Value is one setting, fit to be shown.
type Value struct {
	Key string `json:"-"`
	// Value is as it was written, with secrets masked. It is empty for a key that is not set.
	Value string `json:"value"`
	// From is "default", a file and line such as ".env:3", "environment" and the
	// variable's name, "--set", or for an inferred source "inferred".
	From string `json:"from"`
}

// Values lists every top-level setting in the manual's order, and then those
// that are set for single modules and types.
func (c *Config) Values() []Value {
	var values []Value
	for _, k := range keys {
		values = append(values, c.value(address{key: k}))
	}
	for _, name := range slices.Sorted(maps.Keys(c.given)) {
		if at, _ := locate(name); at.member != "" {
			values = append(values, c.value(at))
		}
	}
	return values
}

func (c *Config) value(at address) Value {
	a, given := c.given[at.String()]
	switch {
	case at.name == "source" && a.Text == "" && c.Source != "":
		return Value{at.name, string(c.Source), "inferred"}
	case !given:
		return Value{at.String(), at.byDefault, fromDefault}
	case at.mask != nil:
		return Value{at.String(), at.mask(a.Text), a.From}
	}
	return Value{at.String(), a.Text, a.From}
}

func (c *Config) from(at address) string { return c.given[at.String()].From }

package config

import (
	"fmt"

	"github.com/bprecovery/bprecovery/process"
)

// place is what a key writes to: the whole Config, and the parts of it that
// belong to the type or module under which the key stands.
type place struct {
	*Config
	own             *process.TypeSettings
	target          *Target
	asyncRetryCount *int
}

type field struct {
	set func(p place, text string) error
	// check judges a value that Go code wrote. Only the fields of process.Settings
	// have it, and their defaults are left to that package.
	check func(p place) (text string, err error)
}

func local[T any](parse parser[T], at func(place) *T) field {
	return field{set: func(p place, text string) (err error) {
		*at(p), err = parse(text)
		return err
	}}
}

// setting is a field of process.Settings whose zero value means its default.
func setting[T comparable](parse parser[T], at func(place) *T) field {
	f := local(parse, at)
	f.check = func(p place) (string, error) {
		var zero T
		if *at(p) == zero {
			return "", nil
		}
		return reparse(parse, *at(p))
	}
	return f
}

// optional is a field of process.Settings for which zero is a value of its own.
func optional[T comparable](parse parser[T], at func(place) **T) field {
	f := local(func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}, at)
	f.check = func(p place) (string, error) {
		if *at(p) == nil {
			return "", nil
		}
		return reparse(parse, **at(p))
	}
	return f
}

// reparse holds a value from Go code to the rules for text. It must come back
// unchanged: nothing mends the letter case of process.Level("Resume") later.
func reparse[T comparable](parse parser[T], value T) (string, error) {
	text := fmt.Sprint(value)
	parsed, err := parse(text)
	if err == nil && parsed != value {
		err = fmt.Errorf("write it as %v", parsed)
	}
	return text, err
}

// edit hands change the place of one type or module, or the top level's where
// member is empty, and keeps what it wrote there.
func (c *Config) edit(scope scope, member string, change func(place)) {
	p := place{c, &c.Settings.Defaults, &c.DefaultTarget, &c.Settings.AsyncRetryCount}
	switch {
	case member == "":
		change(p)
	case scope == perModule:
		p.asyncRetryCount = new(c.Settings.Modules[member])
		change(p)
		put(&c.Settings.Modules, member, *p.asyncRetryCount)
	default:
		p.own, p.target = new(c.Settings.Types[member]), new(c.Targets[member])
		change(p)
		put(&c.Settings.Types, member, *p.own)
		put(&c.Targets, member, *p.target)
	}
}

func put[V any](m *map[string]V, name string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[name] = value
}

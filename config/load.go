package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/knadh/koanf/v2"

	"github.com/bprecovery/bprecovery/process"
)

// Inputs are where settings come from.
type Inputs struct {
	// Dir holds the three files, each of which may be absent. Default: the working directory.
	Dir string
	// Environ is as from os.Environ. Default: no variables.
	Environ []string
	// Set holds key=value pairs, which win over the rest.
	Set []string
}

// assignment is one value as it was written. Its fields are exported so that koanf can copy it.
type assignment struct {
	Name, Text, From string
}

// Load reads, with the later winning: the defaults, bprecovery.properties,
// customer_overrides.properties, .env, the environment and Set. It needs no
// source: see CheckSource.
func Load(in Inputs) (*Config, error) {
	dir := cmp.Or(in.Dir, ".")
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, problem("--config", "", fmt.Sprintf("%q is not a folder that can be read", dir), "name the folder that holds "+baseFile)
	}
	l := &loader{known: members{}}
	base := l.byKey(l.readProperties(dir, baseFile, ""))
	overrides := l.byKey(l.readProperties(dir, overridesFile, keyPrefix))
	flags := l.byKey(l.readPairs(in.Set, "--set"))
	environ := readEnviron(in.Environ)
	dotenv := l.readDotenv(dir, environ)
	l.learnModules(slices.Concat(dotenv, environ))

	// Keys stay flat: a type's name may hold dots, but no control character.
	merged := koanf.New("\x00")
	for _, layer := range []layer{base, overrides, l.byVariable(dotenv), l.byVariable(environ), flags} {
		l.fail(merged.Load(layer, nil))
	}
	c := &Config{given: map[string]assignment{}}
	for name, value := range merged.All() {
		c.given[name], _ = value.(assignment)
	}
	for _, a := range slices.Concat(dotenv, environ) {
		if strings.HasPrefix(a.Name, temporalPrefix) {
			put(&c.TemporalEnv.variables, a.Name, Secret(a.Text))
		}
	}

	for _, k := range keys {
		if k.byDefault != "" && k.field.check == nil {
			l.fail(c.apply(address{key: k}, k.byDefault, fromDefault))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.given)) {
		at, _ := locate(name)
		l.fail(c.apply(at, c.given[name].Text, c.given[name].From))
	}
	c.Warnings = l.warnings
	l.fail(c.resolveTargets())
	if used := c.sourcesUsed(); c.Source == "" && len(used) == 1 {
		c.Source = Source(used[0])
	}
	if err := l.err(); err != nil {
		return nil, err
	}
	return c, nil
}

// apply parses one value into its field.
func (c *Config) apply(at address, text, from string) (err error) {
	switch {
	case text == "" && at.byDefault == "":
		return nil
	case text == "":
		return problem(at.String(), from, "is empty", "remove it, or set it to "+at.advice())
	case len(text) > maxValueBytes:
		return problem(at.String(), from, "is too long", fmt.Sprintf("use at most %d bytes", maxValueBytes))
	case strings.ContainsRune(text, utf8.RuneError):
		return problem(at.String(), from, "is not UTF-8", "save it as UTF-8")
	}
	c.edit(at.scope, at.member, func(p place) { err = at.field.set(p, text) })
	if err != nil {
		return refused(at, text, from, err)
	}
	return nil
}

// layer is a koanf.Provider of assignments by canonical key.
type layer map[string]any

func (l layer) Read() (map[string]any, error) { return l, nil }
func (layer) ReadBytes() ([]byte, error)      { return nil, errors.ErrUnsupported }

// These keep the wrong file from filling the screen.
const (
	maxProblems = 20
	maxWarnings = 100
)

// loader gathers problems, so that one run shows them all.
type loader struct {
	known    members
	problems []error
	warnings []string
}

func (l *loader) fail(err error) {
	if err != nil && !l.hasSeenEnough() {
		l.problems = append(l.problems, err)
	}
}

func (l *loader) hasSeenEnough() bool { return len(l.problems) >= maxProblems }

func (l *loader) err() error { return errors.Join(l.problems...) }

func (l *loader) warn(format string, args ...any) {
	if len(l.warnings) < maxWarnings {
		l.warnings = append(l.warnings, fmt.Sprintf(format, args...))
	} else if len(l.warnings) == maxWarnings {
		l.warnings = append(l.warnings, "further warnings about the settings are not shown")
	}
}

func (l *loader) readPairs(pairs []string, from string) []assignment {
	var read []assignment
	for _, pair := range pairs {
		name, text, hasValue := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if at, known := locate(name); known && !hasValue {
			l.fail(problem(at.String(), from, "has no value", "write "+at.String()+"=VALUE"))
			continue
		}
		read = append(read, assignment{name, strings.TrimSpace(text), from})
	}
	return read
}

func readEnviron(environ []string) []assignment {
	read := make([]assignment, len(environ))
	for i, pair := range environ {
		name, text, _ := strings.Cut(pair, "=")
		read[i] = assignment{name, text, fromEnvironment}
	}
	return read
}

func (l *loader) byKey(read []assignment) layer {
	found := layer{}
	for _, a := range read {
		at, known := locate(a.Name)
		switch {
		case known:
			found[at.String()] = a
			l.known.add(at.scope, at.member)
			if at.name == "module" {
				l.known.add(perModule, process.Fold(a.Text))
			}
		case sterlingKey.MatchString(a.Name):
			l.warn("%s (%s) is a setting of Sterling B2B Integrator that has no meaning here, and is ignored", a.Name, a.From)
		case !l.hasSeenEnough():
			l.fail(unknownKey(a.Name, a.Text != "", a.From))
		}
	}
	return found
}

// learnModules lets BPRECOVERY_MODULE_BILLING_EU_... find a module that only another variable spells out.
func (l *loader) learnModules(variables []assignment) {
	for _, a := range variables {
		if name := strings.ToUpper(a.Name); strings.HasPrefix(name, variablePrefix) && strings.HasSuffix(name, "_MODULE") {
			l.known.add(perModule, process.Fold(strings.TrimSpace(a.Text)))
		}
	}
}

func (l *loader) byVariable(variables []assignment) layer {
	found := layer{}
	for _, a := range variables {
		name, ours := cutPrefixFold(a.Name, variablePrefix)
		if _, forTests := cutPrefixFold(name, "TEST_"); !ours || forTests {
			continue
		}
		switch at := locateVariable(name, l.known); len(at) {
		case 0:
			if len(l.warnings) <= maxWarnings { // spares the search for a suggestion
				l.warn("%s", unknownVariable(a.Name, a.From))
			}
		case 1:
			if a.From == fromEnvironment {
				a.From += " " + a.Name
			}
			a.Text = strings.TrimSpace(a.Text)
			found[at[0].String()] = a
		default:
			l.fail(problem(a.Name, a.From, fmt.Sprintf("may mean %s or %s", at[0], at[1]), "set the one that you mean in a properties file or with --set"))
		}
	}
	return found
}

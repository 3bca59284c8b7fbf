package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bprecovery/bprecovery/process"
)

// squash keeps what survives in a variable's name: letters and digits, without their case.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])|\.`)

func variableName(k *key) string {
	return variablePrefix + strings.ToUpper(wordStart.ReplaceAllString(k.name, "${1}_$2"))
}

// members holds the type and module names that are spelled out somewhere, by scope and squashed name.
type members map[[2]string][]string

func (m members) add(under scope, name string) {
	id := [2]string{string(under), squash(name)}
	if validMember(name) && !slices.Contains(m[id], name) {
		m[id] = append(m[id], name)
	}
}

// matching returns the names that a part of a variable's name may stand for.
func (m members) matching(under scope, part string) []string {
	return m[[2]string{string(under), squash(part)}]
}

// locateVariable finds the settings that a variable, without its prefix, may
// mean. There are several only where types differ in nothing but punctuation.
func locateVariable(name string, known members) []address {
	if k := keysSquashed[squash(name)]; k != nil {
		return []address{{key: k}}
	}
	first, rest, _ := strings.Cut(name, "_")
	under := scope(strings.ToLower(first))
	if under != perType && under != perModule || len(rest) > 2*process.MaxTypeBytes {
		return nil
	}
	for i, r := range rest {
		if r != '_' {
			continue
		}
		k, member := keysSquashed[squash(rest[i:])], process.Fold(rest[:i])
		if k != nil && k.scope == perModule && under == perType && known.matching(under, member+"async") == nil {
			return nil // not the retryCount of a type that ends in _async
		}
		if k == nil || k.scope != under || !validMember(member) {
			continue
		}
		names := known.matching(under, member)
		if names == nil || slices.Contains(names, member) {
			names = []string{member}
		}
		found := make([]address, len(names))
		for i, name := range names {
			found[i] = address{k, name}
		}
		return found
	}
	return nil
}

var keysSquashed = func() map[string]*key {
	index := map[string]*key{}
	for _, k := range keys {
		index[squash(k.name)] = k
	}
	return index
}()

func unknownVariable(name, from string) string {
	rest, _ := cutPrefixFold(name, variablePrefix)
	warning := fmt.Sprintf("%q (%s) is not a setting, and is ignored", name, from)
	if k, distance := nearest(rest, topLevel); distance <= 3 {
		warning += ": did you mean " + variableName(k) + "?"
	}
	return warning
}

package config

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/bprecovery/bprecovery/process"
)

const (
	keyPrefix      = "bprecovery."
	variablePrefix = "BPRECOVERY_"
	temporalPrefix = "TEMPORAL_"
)

// address is a key, at the top level or under one type or module.
type address struct {
	*key
	member string
}

// String gives the canonical spelling.
func (a address) String() string {
	if a.member == "" {
		return a.name
	}
	return string(a.scope) + "." + a.member + "." + a.name
}

func keyNamed(name string) *key {
	for _, k := range keys {
		if strings.EqualFold(k.name, name) {
			return k
		}
	}
	return nil
}

// splitMember takes process.<type>.<key> or module.<m>.<key> apart. No such key holds a dot, so the member may.
func splitMember(name string) (under scope, member, last string) {
	first, rest, _ := strings.Cut(name, ".")
	under = scope(strings.ToLower(first))
	dot := strings.LastIndex(rest, ".")
	if dot < 0 || under != perType && under != perModule {
		return topLevel, "", name
	}
	return under, process.Fold(strings.TrimSpace(rest[:dot])), rest[dot+1:]
}

// locate finds a key as it is written in a file or on the command line.
func locate(name string) (address, bool) {
	under, member, last := splitMember(name)
	k := keyNamed(last)
	if k == nil || under != topLevel && (k.scope != under || !validMember(member)) {
		return address{}, false
	}
	return address{k, member}, true
}

func validMember(name string) bool {
	return name != "" && name != process.OtherTypes && len(name) <= process.MaxTypeBytes &&
		!strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || r == utf8.RuneError })
}

var memberRule = fmt.Sprintf("name one type or module, in 1 to %d bytes of UTF-8 with no control characters; the key at the top level applies to all", process.MaxTypeBytes)

var (
	sterlingKey = regexp.MustCompile(`^(?i:auto_terminate_(days|batch|state\d+)|num_states|disableNodeCheck|nodeCheckIn)$`)
	keyShaped   = regexp.MustCompile(`^[\pL\pN._ *-]{1,300}$`)
)

// unknownKey explains a name that locate does not find. Text that is not like
// a key may be a secret on the wrong line, and is not repeated.
func unknownKey(name string, hasValue bool, from string) error {
	under, member, last := splitMember(name)
	if unprefixed, ok := cutPrefixFold(name, keyPrefix); ok {
		under, member, last = splitMember(unprefixed)
	}
	suggestion, distance := nearest(last, under)
	advice := "did you mean " + address{suggestion, member}.String() + "?"
	switch k := keyNamed(last); {
	case under != topLevel && !validMember(member):
		advice = memberRule
	case under != topLevel && k != nil && k.scope != under:
		advice = fmt.Sprintf("%s cannot stand under %s.<name>; did you mean %s?", k.name, under, k.name)
	case distance > 0 && under == topLevel && strings.Count(last, ".") > 0:
		// A misspelt or missing "process." leaves the key at the end whole.
		dot := strings.LastIndex(last, ".")
		if k := keyNamed(last[dot+1:]); k != nil && k.scope != topLevel && distance > 2 {
			advice = fmt.Sprintf("did you mean %s.<name>.%s?", k.scope, k.name)
		}
	}
	if !keyShaped.MatchString(name) || !hasValue && distance > 2 {
		return problem("a key", from, "is not a setting", "write KEY=VALUE, with a key that `bprecovery config` lists")
	}
	return problem(name, from, "is not a setting", advice)
}

// nearest finds the key, among those that may stand under the scope, whose spelling is closest to name.
func nearest(name string, under scope) (best *key, distance int) {
	name = squash(name[:min(len(name), 100)])
	for _, k := range keys {
		if under != topLevel && k.scope != under {
			continue
		}
		d := levenshtein.ComputeDistance(name, squash(k.name))
		if _, short, dotted := strings.Cut(k.name, "."); dotted {
			d = min(d, 1+levenshtein.ComputeDistance(name, squash(short))) // staleAfter for sql.staleAfter
		}
		if len(name) >= 5 && strings.Contains(squash(k.name), name) {
			d = min(d, 2) // threads for numberOfThreads
		}
		if best == nil || d < distance {
			best, distance = k, d
		}
	}
	return best, distance
}

func cutPrefixFold(text, prefix string) (string, bool) {
	if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
		return text, false
	}
	return text[len(prefix):], true
}

package sqlsource

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// kind is what a column holds, as far as recovery cares.
type kind int

const (
	textKind kind = iota
	integerKind
	numberKind
	uuidKind
	binaryKind
	// enumKind is MySQL's, which takes a value that it does not have for another.
	enumKind
	zonedKind
	zonelessKind
	// dynamicKind is a column of SQLite's in which each value has its own type.
	dynamicKind
	otherKind
)

type column struct {
	// name is quoted, or an expression if computed. It is empty for a column that is not set.
	name     string
	computed bool
	// bare is the name as the database spells it, and typeName the type as the driver does.
	bare, typeName string
	kind           kind
}

func (c column) mayHoldTimes() bool {
	return !slices.Contains([]kind{uuidKind, binaryKind, enumKind, otherKind}, c.kind)
}

// textOf gives a column's value as text, or NULL for a column that is not set.
func (s *Source) textOf(c column) string {
	switch {
	case c.name == "":
		return s.dialect.text("NULL")
	case c.kind == binaryKind:
		return s.dialect.uuid(c.name)
	case c.kind == integerKind && c.typeName == "BIT":
		return s.dialect.text("(" + c.name + " + 0)")
	}
	return s.dialect.text(c.name)
}

var (
	uuidText = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)
	// integerBits are PostgreSQL's, which refuses a parameter that its column could not hold.
	integerBits = map[string]int{"INT2": 16, "INT4": 32, "INT8": 64}
	truths      = map[string]int64{"false": 0, "true": 1}
)

// valueOf undoes textOf. It reports false for text that the column cannot hold.
func (s *Source) valueOf(c column, text string) (any, bool) {
	switch {
	case c.kind == uuidKind:
		return text, uuidText.MatchString(text)
	case c.kind == binaryKind:
		return fromHex(strings.ReplaceAll(text, "-", ""))
	case s.dialect == &postgres && c.kind == integerKind:
		_, err := strconv.ParseInt(text, 10, integerBits[c.typeName])
		return text, err == nil
	case s.dialect == &postgres && c.kind == numberKind:
		return text, numberText.MatchString(text)
	case s.dialect == &postgres:
		return text, utf8.ValidString(text) && !strings.Contains(text, "\x00")
	case c.kind != integerKind && c.kind != numberKind && c.kind != dynamicKind:
		return text, true
	}
	// A number is bound as one: MySQL would compare text with it as floating point.
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, true
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil && s.dialect == &mysql {
		return n, true
	}
	if n, ok := truths[strings.ToLower(text)]; ok && (c.kind == integerKind || strings.HasPrefix(c.typeName, "BOOL")) {
		return n, true
	}
	return text, c.kind == dynamicKind || c.kind == numberKind && numberText.MatchString(text)
}

func (s *Source) valuesOf(c column, texts ...string) []any {
	values := make([]any, 0, len(texts))
	for _, text := range texts {
		if value, ok := s.valueOf(c, text); ok {
			values = append(values, value)
		}
	}
	return values
}

// hasID is the condition that finds rows by their ids.
func (s *Source) hasID(q *query, ids ...string) string {
	return s.table.id.name + " IN " + s.dialect.ids(q, s.valuesOf(s.table.id, ids...))
}

func fromHex(digits string) ([]byte, bool) {
	bytes, err := hex.DecodeString(digits)
	return bytes, err == nil
}

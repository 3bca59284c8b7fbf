package sqlsource

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// sampledRows is how many rows, and as many unfinished ones, show whether the times can be read.
const sampledRows = 100

// checkValues tries the settings that hold values, so that a wrong one stops
// recovery before any process is touched.
func (s *Source) checkValues(ctx context.Context) error {
	o := s.options
	for _, setting := range []struct {
		key    string
		states []string
	}{
		{"unfinishedStates", o.UnfinishedStates}, {"recoveredState", []string{o.RecoveredState}},
		{"failedState", []string{o.FailedState}}, {"terminatedState", []string{o.TerminatedState}},
	} {
		for _, state := range setting.states {
			if err := s.checkState(ctx, setting.key, state); err != nil {
				return err
			}
		}
	}
	if err := checkCondition(o.Where, s.dialect); err != nil {
		return wrong("where", "%v", err)
	}
	if _, err := texts(ctx, s.db, "SELECT 1 FROM "+s.table.name+" WHERE 1 = 0 AND "+s.where(), s.query()); err != nil {
		return s.blame(err, "where", "is not a condition on "+s.table.bare+": write what would follow WHERE")
	}
	return s.checkTimes(ctx)
}

func (s *Source) checkState(ctx context.Context, key, state string) error {
	if state == "" {
		return nil
	}
	c := s.table.state
	value, ok := s.valueOf(c, state)
	if !ok {
		return wrong(key, "has %q, which the column %s cannot hold: write the value as the table stores it", state, c.bare)
	}
	q := s.query()
	if c.kind != enumKind {
		_, err := texts(ctx, s.db, "SELECT 1 FROM "+s.table.name+" WHERE 1 = 0 AND "+c.name+" = "+q.bind(value), q)
		if err != nil || c.kind != textKind || s.dialect == &sqlite {
			return s.blame(err, key, "has a value that the column "+c.bare+" cannot hold: write the value as the table stores it")
		}
		widths, err := s.stateColumnInfo(ctx, "COALESCE(character_maximum_length, 0)")
		if width, _ := strconv.Atoi(strings.Join(widths, "")); width > 0 && utf8.RuneCountInString(state) > width {
			return wrong(key, "has %q, and the column %s holds at most %d characters: choose a state that fits", state, c.bare, width)
		}
		return err
	}
	types, err := s.stateColumnInfo(ctx, "column_type")
	literal := strings.ToLower("'" + strings.ReplaceAll(state, "'", "''") + "'")
	if err == nil && !slices.ContainsFunc(types, func(t string) bool { return strings.Contains(strings.ToLower(t), literal) }) {
		return wrong(key, "has %q, which is not among the values of %s: choose one of %s", state, c.bare, strings.Join(types, ""))
	}
	return err
}

func (s *Source) stateColumnInfo(ctx context.Context, what string) ([]string, error) {
	q := s.query()
	return texts(ctx, s.db, "SELECT "+what+" FROM information_schema.columns WHERE table_schema = "+q.bind(s.table.schema)+
		" AND table_name = "+q.bind(s.table.bare)+" AND column_name = "+q.bind(s.table.state.bare), q)
}

// checkTimes stops at a time that needs a zone, or if no time can be read: one
// bad row is a failed event, but all of them are a wrong setting.
func (s *Source) checkTimes(ctx context.Context) error {
	if kind := s.table.updated.kind; kind == zonedKind || kind == zonelessKind {
		return nil
	}
	q := s.query()
	moment, _ := s.dialect.timeText(s.table.updated)
	sample := func(condition string) string {
		return "SELECT * FROM (SELECT " + moment + " AS bp_moment FROM " + s.table.name + " WHERE " + condition + " AND " + s.table.updated.name + " IS NOT NULL" +
			" LIMIT " + strconv.Itoa(sampledRows) + ") bp_sample"
	}
	// Either alone would mislead: the few unfinished rows may be the bad ones, and a table's first rows may be in a form that is long out of use.
	samples, err := texts(ctx, s.db, sample(s.unfinished(q))+" UNION ALL "+sample(s.where()), q)
	if err != nil {
		return s.blame(err, "updatedColumn", "cannot be read")
	}
	unreadable := 0
	for _, sample := range samples {
		switch _, err := parseMoment(sample, s.options.TimeZone); {
		case errors.Is(err, errNoZone):
			return err
		case err != nil && !errors.Is(err, errNoTime):
			unreadable++
		}
	}
	if len(samples) > 0 && unreadable == len(samples) {
		return wrong("updatedColumn", "is %s, whose values are neither dates with a time of day nor Unix seconds or milliseconds (below 10^14): "+
			"name a column that holds the time of the last update", s.table.updated.bare)
	}
	return nil
}

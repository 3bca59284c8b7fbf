package sqlsource

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"
)

const (
	// surveyedRows bounds what is read of one table, so that a huge one takes no longer.
	surveyedRows = 20_000
	// surveyedTables is how many of the likeliest tables have their rows read.
	surveyedTables = 10
)

// Candidate is a table that looks as if it held processes.
type Candidate struct {
	// Options name the table and the columns that were guessed, as settings would.
	Options Options
	// States are those of the rows that were read, the most frequent first.
	States []StateCount
	// Sampled says that only the rows with the highest ids were read.
	Sampled bool
	// NeedsZone says that its times carry no zone and none was given. The ages then suppose UTC.
	NeedsZone bool

	table table
	// score says how much it looks like processes. Of two alike, the one with more rows is the likelier.
	score, rows int
}

// StateCount describes the rows in one state.
type StateCount struct {
	State string
	Rows  int
	// Oldest and Newest are times since the last update. Both are zero if no row has one.
	Oldest, Newest time.Duration
}

// Survey finds the tables that look like processes, the likeliest first, and
// changes nothing. With given.Table it looks at that one alone. The columns that
// given names are preferred to guesses, and its TimeZone is used.
func Survey(ctx context.Context, db *sql.DB, given Options) (candidates []Candidate, err error) {
	s := New(db, given)
	if s.dialect, err = dialectOf(ctx, db); err != nil {
		return nil, err
	}
	tables, err := s.findTables(ctx, "", "")
	if given.Table != "" && err == nil {
		var named tableName
		named, err = s.namedTable(ctx)
		tables = []tableName{named}
	}
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		if given.Table == "" && (t.form == view || t.form == partition) {
			continue // a view may take any time to read
		}
		switch c, ok, err := s.guess(ctx, t); {
		case err != nil && !s.dialect.refuses(err): // one that we may not read is none of ours
			return nil, err
		case ok:
			candidates = append(candidates, c)
		}
	}
	likeliest := func(a, b Candidate) int {
		return cmp.Or(b.score-a.score, b.rows-a.rows, cmp.Compare(a.Options.Table, b.Options.Table))
	}
	slices.SortFunc(candidates, likeliest)
	candidates = candidates[:min(len(candidates), surveyedTables)]
	for i := range candidates {
		if err := s.countStates(ctx, &candidates[i]); err != nil {
			return nil, s.blame(err, "table", "cannot be read: grant SELECT on "+candidates[i].table.name)
		}
	}
	slices.SortFunc(candidates, likeliest)
	return candidates, nil
}

func (s *Source) countStates(ctx context.Context, c *Candidate) error {
	now, _, err := s.clock(ctx)
	if err != nil {
		return err
	}
	t, zone := c.table, s.options.TimeZone
	moment, _ := s.dialect.timeText(t.updated)
	text := "SELECT " + s.textOf(t.state) + " AS bp_state, " + moment + " AS bp_moment FROM " + t.name
	if t.id.name != "" {
		text += " ORDER BY " + t.id.name + " DESC"
	}
	counts, read, timed := map[string]StateCount{}, 0, 0
	err = each(ctx, s.db, text+" LIMIT "+strconv.Itoa(surveyedRows+1), s.query(), func(rows *sql.Rows) error {
		var state, updated sql.NullString
		if err := rows.Scan(&state, &updated); err != nil {
			return err
		}
		if read++; read > surveyedRows || !state.Valid {
			return nil
		}
		m, err := parseMoment(updated.String, zone)
		if errors.Is(err, errNoZone) {
			c.NeedsZone, zone = true, time.UTC
			m, err = parseMoment(updated.String, zone)
		}
		count := counts[state.String]
		count.State, count.Rows = state.String, count.Rows+1
		if age := now.Sub(m.at); err == nil {
			count.Oldest, count.Newest = max(cmp.Or(count.Oldest, age), age), min(cmp.Or(count.Newest, age), age)
			timed++
		}
		counts[state.String] = count
		return nil
	})
	c.Sampled, c.rows = read > surveyedRows, read
	c.NeedsZone = c.NeedsZone || t.updated.kind == zonelessKind && s.options.TimeZone == nil
	c.States = slices.SortedFunc(maps.Values(counts), func(a, b StateCount) int { return cmp.Or(b.Rows-a.Rows, cmp.Compare(a.State, b.State)) })
	// A process has a few states. An address has fifty.
	if len(counts) > 1 && len(counts) <= 20 && timed > 0 {
		c.score += 3
	}
	return err
}

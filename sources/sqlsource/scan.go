package sqlsource

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// position is a cursor, read. The rows with a time come first, by time and id,
// and then those with none. With a sequence column all go by id alone.
type position struct {
	untimed bool
	// begun says that time and id are those of the last row.
	begun    bool
	time, id string
}

func (p position) cursor() process.Cursor {
	return process.Cursor(fmt.Sprintf("%t %t %s %s", p.untimed, p.begun, strconv.Quote(p.time), strconv.Quote(p.id)))
}

func positionOf(cursor process.Cursor) (p position) {
	// The empty cursor leaves the zero position, which is the beginning.
	_, _ = fmt.Sscanf(string(cursor), "%t %t %q %q", &p.untimed, &p.begun, &p.time, &p.id)
	return p
}

// Scan implements process.Source.
func (s *Source) Scan(ctx context.Context, scan process.Scan) (page process.Page, err error) {
	s.described.RLock()
	defer s.described.RUnlock()
	scanOf := s.scanOrphans
	if scan.Failed {
		scanOf = s.scanFailed
	}
	err = s.patiently(ctx, func() (err error) {
		page, err = scanOf(ctx, scan)
		return err
	})
	return page, s.stopping(err)
}

func (s *Source) scanOrphans(ctx context.Context, scan process.Scan) (process.Page, error) {
	now, early, err := s.clock(ctx)
	if err != nil {
		return process.Page{}, err
	}
	from, sequenced := positionOf(scan.After), s.table.sequence.name != ""
	w := window{from: from, limit: scan.Limit, now: now, early: early}
	if err := s.allowForClockChange(ctx, &w); err != nil {
		return process.Page{}, err
	}
	rows, err := s.read(ctx, s.db, scan.Settings, func(q *query) string { return s.selectPage(q, w) })
	if err != nil {
		return process.Page{}, err
	}
	var page process.Page
	for i, r := range rows {
		r.Cursor = position{untimed: from.untimed, begun: true, time: r.timeKey, id: r.ID}.cursor()
		twice := i > 0 && rows[i-1].ID == r.ID                 // two states that the database takes for one
		twice = twice || from.untimed && r.timed && !sequenced // a zero date, which MySQL also takes for NULL
		if (r.Standing == process.Orphan || r.Standing == process.Unjudged) && !twice {
			page.Entries = append(page.Entries, r.Entry)
		}
	}
	switch {
	case len(rows) == scan.Limit:
		page.Next = rows[len(rows)-1].Cursor
	case !from.untimed && !sequenced:
		page.Next = position{untimed: true}.cursor()
	}
	return page, nil
}

// window says which rows a page is to hold.
type window struct {
	from  position
	limit int
	now   time.Time
	// early says that the database is to leave out no row for being too young.
	early bool
	// instant, if set, is from.time in Unix seconds, and is to be compared in its place.
	instant string
}

// selectPage merges one branch for each state and each range of the keyset.
// Each branch is one run of the recommended index, on every database, so a page
// costs the same wherever it lies, also among a million equal times.
func (s *Source) selectPage(q *query, w window) string {
	t, from, now := s.table, w.from, w.now
	afterID := func() string {
		if !from.begun {
			return t.id.name + " IS NOT NULL"
		}
		value, _ := s.valueOf(t.id, from.id)
		return t.id.name + " > " + q.bind(value)
	}
	atTime := func(comparison string) string {
		return t.updated.name + comparison + s.dialect.bindTime(q, t.updated, from.time)
	}
	stale := func() string {
		if w.early {
			return t.updated.name + " IS NOT NULL"
		}
		return s.mayBeStale(q, now.Add(-s.options.StaleAfter))
	}
	order, outerOrder := t.updated.name+", "+t.id.name, "bp_r_updated, bp_r_id"
	var ranges []func() string
	switch {
	case t.sequence.name != "":
		order, outerOrder = t.id.name, "bp_r_id"
		ranges = append(ranges, func() string { return afterID() + " AND (" + t.updated.name + " IS NULL OR " + stale() + ")" })
	case from.untimed:
		ranges = append(ranges, func() string { return t.updated.name + " IS NULL AND " + afterID() })
	case !from.begun:
		ranges = append(ranges, func() string { return afterID() + " AND " + stale() })
	case w.instant != "":
		ranges = append(ranges, func() string { return s.afterInstant(q, w.instant, afterID) + " AND " + stale() })
	default:
		ranges = append(ranges,
			func() string { return atTime(" = ") + " AND " + afterID() },
			func() string { return atTime(" > ") + " AND " + t.id.name + " IS NOT NULL AND " + stale() })
	}
	isState := func(state any) string { return t.state.name + " = " + q.bind(state) }
	if s.dialect == &mysql && t.sequence.name != "" {
		// Given an equality, MariaDB may read the state's run from its beginning, and not from the cursor.
		isState, order = func(state any) string { return t.state.name + " IN (" + q.bind(state) + ", NULL)" }, t.state.name+", "+order
	}
	limited := " LIMIT " + strconv.Itoa(w.limit)
	var branches []string
	for _, state := range s.valuesOf(t.state, s.options.UnfinishedStates...) {
		for _, within := range ranges {
			branches = append(branches, "SELECT * FROM ("+s.selectRows(q, strconv.Itoa(unfinishedState))+" WHERE "+isState(state)+" AND "+within()+
				" AND "+s.where()+s.notResting(q, now)+" ORDER BY "+order+limited+") bp_branch")
		}
	}
	return "(" + strings.Join(branches, " UNION ALL ") + " ORDER BY " + outerOrder + limited + ") bp_row ORDER BY " + outerOrder
}

// mayBeStale lets the database leave out rows that are surely live. The orphan rule is in judge.
func (s *Source) mayBeStale(q *query, cutoff time.Time) string {
	updated := s.table.updated
	cutoff = cutoff.Add(time.Second)
	switch {
	case s.dialect == &sqlite || updated.kind == textKind:
		return updated.name + " IS NOT NULL"
	case updated.kind == zonedKind:
		return updated.name + " <= " + s.dialect.instant(q, cutoff.Unix())
	case updated.kind == zonelessKind:
		return updated.name + " <= " + q.bind(latestWall(cutoff, s.options.TimeZone))
	}
	// The sum gives a parameter a wide type, whatever the column's.
	bound := func(n int64) string { return fmt.Sprintf("(%s + %d)", q.bind(n-firstUnreadable), firstUnreadable) }
	return fmt.Sprintf("(%[1]s <= %[2]s OR %[1]s BETWEEN %[3]d AND %[4]s OR %[1]s >= %[5]d)",
		updated.name, bound(cutoff.Unix()), firstMilliseconds, bound(cutoff.UnixMilli()), firstUnreadable)
}

// notResting leaves out failed events, tombstones, and rows that were recovered within StaleAfter.
func (s *Source) notResting(q *query, now time.Time) string {
	if !s.side.exist {
		return ""
	}
	return " AND CASE WHEN bp_side.bp_phase IN ('failed', 'terminated') AND " + s.isCurrent() + " THEN 0" +
		" WHEN bp_side.bp_phase = 'recovered' AND bp_side.bp_at > " + q.bind(now.Add(-s.options.StaleAfter).UnixMilli()) + " THEN 0 ELSE 1 END = 1"
}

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
func (s *Source) Scan(ctx context.Context, scan process.Scan) (process.Page, error) {
	scanOf := s.scanOrphans
	if scan.Failed {
		scanOf = s.scanFailed
	}
	page, err := scanOf(ctx, scan)
	return page, s.stopping(err)
}

func (s *Source) scanOrphans(ctx context.Context, scan process.Scan) (process.Page, error) {
	now, early, err := s.clock(ctx)
	if err != nil {
		return process.Page{}, err
	}
	from, sequenced := positionOf(scan.After), s.table.sequence.name != ""
	rows, err := s.read(ctx, s.db, scan.Settings, func(q *query) string { return s.selectPage(q, from, scan.Limit, now, early) })
	if err != nil {
		return process.Page{}, err
	}
	var page process.Page
	for i, r := range rows {
		r.Cursor = position{untimed: from.untimed, begun: true, time: r.timeKey, id: r.ID}.cursor()
		twice := i > 0 && rows[i-1].ID == r.ID // two states that the database takes for one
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

// selectPage merges one branch for each state and each range of the keyset.
// Each branch is one run of the recommended index, on every database, so a page
// costs the same wherever it lies, also among a million equal times.
func (s *Source) selectPage(q *query, from position, limit int, now time.Time, early bool) string {
	t := s.table
	afterID := func() string {
		if !from.begun {
			return t.id.name + " IS NOT NULL"
		}
		value, _ := s.valueOf(t.id, from.id)
		return t.id.name + " > " + q.bind(value)
	}
	atTime := func(comparison string) string {
		return t.updated.name + comparison + q.bind(s.dialect.keyValue(from.time))
	}
	stale := func() string {
		if early {
			return t.updated.name + " IS NOT NULL"
		}
		return s.mayBeStale(q, now.Add(-s.options.StaleAfter))
	}
	order, outerOrder := t.updated.name+", "+t.id.name, "r_updated, r_id"
	var ranges []func() string
	switch {
	case t.sequence.name != "":
		order, outerOrder = t.id.name, "r_id"
		ranges = append(ranges, func() string { return afterID() + " AND (" + t.updated.name + " IS NULL OR " + stale() + ")" })
	case from.untimed:
		ranges = append(ranges, func() string { return t.updated.name + " IS NULL AND " + afterID() })
	case !from.begun:
		ranges = append(ranges, func() string { return afterID() + " AND " + stale() })
	default:
		ranges = append(ranges,
			func() string { return atTime(" = ") + " AND " + afterID() },
			func() string { return atTime(" > ") + " AND " + t.id.name + " IS NOT NULL AND " + stale() })
	}
	limited := " LIMIT " + strconv.Itoa(limit)
	var branches []string
	for _, state := range s.valuesOf(t.state, s.options.UnfinishedStates...) {
		for _, within := range ranges {
			branches = append(branches, "SELECT * FROM ("+s.selectRows(q)+" WHERE "+t.state.name+" = "+q.bind(state)+" AND "+within()+
				" AND "+s.where()+s.notResting(q, now)+" ORDER BY "+order+limited+") b")
		}
	}
	return "(" + strings.Join(branches, " UNION ALL ") + " ORDER BY " + outerOrder + limited + ") r ORDER BY " + outerOrder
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
	return " AND CASE WHEN bp.bp_phase IN ('failed', 'terminated') AND " + s.isCurrent() + " THEN 0" +
		" WHEN bp.bp_phase = 'recovered' AND bp.bp_at > " + q.bind(now.Add(-s.options.StaleAfter).UnixMilli()) + " THEN 0 ELSE 1 END = 1"
}

func (s *Source) scanFailed(ctx context.Context, scan process.Scan) (page process.Page, err error) {
	if !s.side.exist {
		return page, nil
	}
	rows, next, err := s.pageOfRecords(ctx, scan, func(*query) string { return "bp_phase = 'failed'" })
	for _, r := range rows {
		if r.Current().Phase == process.PhaseFailed {
			page.Entries = append(page.Entries, r.Entry)
		}
	}
	page.Next = next
	return page, err
}

// pageOfRecords pages through the records that meet a condition, by id.
func (s *Source) pageOfRecords(ctx context.Context, scan process.Scan, condition func(*query) string) (rows []*row, next process.Cursor, err error) {
	q, from := s.query(), positionOf(scan.After)
	text := "SELECT bp_id FROM " + s.side.records + " WHERE bp_table = " + q.bind(s.table.key) + " AND " + condition(q)
	if from.begun {
		text += " AND bp_id > " + q.bind(from.id)
	}
	ids, err := texts(ctx, s.db, text+" ORDER BY bp_id LIMIT "+strconv.Itoa(scan.Limit), q)
	if err != nil || len(ids) == 0 {
		return nil, "", err
	}
	byID, err := s.readByID(ctx, s.db, scan.Settings, ids)
	if err != nil {
		return nil, "", err
	}
	for _, id := range ids {
		byID[id].Cursor = position{begun: true, id: id}.cursor()
		rows = append(rows, byID[id])
	}
	if len(ids) == scan.Limit {
		next = rows[len(rows)-1].Cursor
	}
	return rows, next, nil
}

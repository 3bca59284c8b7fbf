package sqlsource

import (
	"context"
	"strconv"

	"github.com/bprecovery/bprecovery/process"
)

func (s *Source) scanFailed(ctx context.Context, scan process.Scan) (page process.Page, err error) {
	if !s.side.exist {
		return page, nil
	}
	rows, next, err := s.pageOfRecords(ctx, scan, func(*query) string { return "bp_phase = 'failed'" })
	for _, r := range rows {
		if r.IsFailedEvent() {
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

package sqlsource

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// row is a process with what only this source knows about it.
type row struct {
	process.Entry
	// exists is false for a record whose row has been deleted.
	exists bool
	// unfinished says that Options.Where holds, and that the state is one of ours.
	unfinished bool
	// timed is false where the time of the last update is NULL.
	timed bool
	// timeKey is the time of the last update, as a cursor holds it.
	timeKey string
	// restore is the state from before recovery wrote one.
	restore string
	// vouched is a Version in which the row is an orphan whatever its time says:
	// recovery's own writes may bump the time, through a trigger.
	vouched string
	// abandoned says that it is stale, its owner dead, or its version vouched for.
	abandoned bool
}

func (s *Source) where() string {
	if s.options.Where == "" {
		return "1 = 1"
	}
	return "(" + s.options.Where + "\n)" // it may end in a comment
}

func (s *Source) unfinished(q *query) string {
	return s.table.state.name + " IN " + list(q, s.valuesOf(s.table.state, s.options.UnfinishedStates...)) + " AND " + s.where()
}

// withRecords is the table joined to its records, as bp_side. The table keeps its
// own name, by which Options.Where may know it.
func (s *Source) withRecords(q *query) string {
	if !s.side.exist {
		return s.table.name
	}
	return s.table.name + s.dialect.joinOne(s.sizedRecords(), "bp_side", "bp_side.bp_table = "+q.bind(s.table.key)+" AND bp_side.bp_id = "+s.textOf(s.table.id))
}

// isCurrent is the condition that bp_side is from the row's present progress.
func (s *Source) isCurrent() string {
	return "bp_side.bp_state = COALESCE(" + s.textOf(s.table.state) + ", '') AND bp_side.bp_step = COALESCE(" + s.textOf(s.table.step) + ", '')"
}

const recordColumns = "bp_until, bp_state, bp_step, bp_restore, bp_vouched, bp_record"

// The values of a row's scope.
const outsideWhere, finishedState, unfinishedState = 0, 1, 2

func (s *Source) scope(q *query) string {
	return fmt.Sprintf("CASE WHEN %s THEN %d WHEN %s THEN %d ELSE %d END", s.unfinished(q), unfinishedState, s.where(), finishedState, outsideWhere)
}

// selectRows begins the inner query of read. Its WHERE is to follow.
func (s *Source) selectRows(q *query, scope string) string {
	t := s.table
	order := t.updated.name
	if s.showsInSessionZone(t.updated) {
		order = "COALESCE(UNIX_TIMESTAMP(" + order + "), 0)"
	}
	moment, key := s.dialect.timeText(t.updated)
	record := recordColumns
	if !s.side.exist {
		record = "0 AS " + strings.ReplaceAll(recordColumns, ", ", ", NULL AS ")
	}
	sequence := t.sequence.name
	if sequence == "" {
		sequence = "0"
	}
	return "SELECT " + t.id.name + " AS bp_r_id, " + order + " AS bp_r_updated, " + sequence + " AS bp_r_sequence, " +
		s.textOf(t.id) + " AS bp_t_id, " + s.textOf(t.state) + " AS bp_t_state, " + s.textOf(t.step) + " AS bp_t_step, " +
		s.textOf(t.processType) + " AS bp_t_type, " + s.textOf(t.owner) + " AS bp_t_owner, " + s.textOf(t.sequence) + " AS bp_t_sequence, " +
		moment + " AS bp_t_moment, " + key + " AS bp_t_key, " + scope + " AS bp_t_scope, " +
		record + " FROM " + s.withRecords(q)
}

// read returns the rows that an inner query finds, judged.
func (s *Source) read(ctx context.Context, db querier, settings process.Settings, inner func(*query) string) ([]*row, error) {
	q := s.query()
	death := "NULL"
	if s.side.exist && s.table.owner.name != "" {
		death = "(SELECT bp_since FROM " + s.side.nodes + " WHERE bp_table = " + q.bind(s.table.key) + " AND bp_node = bp_row.bp_t_owner AND bp_node <> '' AND bp_instance = '')"
	}
	ahead := s.selectAhead(q, settings)
	text := "SELECT bp_t_id, bp_t_state, bp_t_step, bp_t_type, bp_t_owner, bp_t_sequence, bp_t_moment, bp_t_key, bp_t_scope, " + recordColumns + ", " +
		strings.Join(append([]string{s.dialect.now, death}, ahead...), ", ") + " FROM " + inner(q)

	var (
		id, state, step, processType, owner, sequence, moment, key sql.NullString
		scope, now                                                 int64
		dead                                                       sql.NullInt64
		stored                                                     storedRecord
		aheadIDs                                                   = make([]sql.NullString, len(ahead))
		found                                                      []*row
	)
	into := append(append([]any{&id, &state, &step, &processType, &owner, &sequence, &moment, &key, &scope}, stored.fields()...), &now, &dead)
	for i := range aheadIDs {
		into = append(into, &aheadIDs[i])
	}
	err := each(ctx, db, text, q, func(rows *sql.Rows) error {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		r := &row{exists: true, unfinished: scope == unfinishedState, timed: moment.Valid, timeKey: key.String}
		r.ID, r.Type, r.SequenceKey, r.Now = id.String, processType.String, sequence.String, time.UnixMilli(now)
		r.Progress, r.Outside = process.Progress{State: state.String, Step: step.String}, scope == outsideWhere
		if r.Type == "" {
			r.Type = s.table.bare
		}
		for _, id := range aheadIDs {
			if id.Valid && r.SequenceKey != "" {
				r.Ahead = append(r.Ahead, id.String)
			}
		}
		found = append(found, r)
		stored.load(r)
		return s.judge(r, moment.String, owner.String, dead)
	})
	return found, err
}

// encodedRecord is the JSON in bp_record.
type encodedRecord struct {
	process.Record
	Unmarked bool `json:"unmarked,omitempty"`
}

// storedRecord receives recordColumns.
type storedRecord struct {
	until                                 sql.NullInt64
	state, step, restore, vouched, record sql.NullString
}

func (c *storedRecord) fields() []any {
	return []any{&c.until, &c.state, &c.step, &c.restore, &c.vouched, &c.record}
}

func (c *storedRecord) load(r *row) {
	if !c.record.Valid {
		return
	}
	var decoded encodedRecord
	if json.Unmarshal([]byte(c.record.String), &decoded) != nil {
		r.Flaw = "its record in the side table is damaged"
		return
	}
	r.Record, r.Unmarked = decoded.Record, decoded.Unmarked
	r.Record.Progress = process.Progress{State: c.state.String, Step: c.step.String}
	if c.until.Int64 != 0 {
		r.Record.Until = time.UnixMilli(c.until.Int64)
	}
	r.restore, r.vouched = c.restore.String, c.vouched.String
}

// readByID returns a row for each id, also for one that the table does not have.
func (s *Source) readByID(ctx context.Context, db querier, settings process.Settings, ids []string) (map[string]*row, error) {
	found, err := s.read(ctx, db, settings, func(q *query) string {
		return "(" + s.selectRows(q, s.scope(q)) + " WHERE " + s.hasID(q, ids...) + ") bp_row"
	})
	if err != nil {
		return nil, err
	}
	rows := make(map[string]*row, len(ids))
	for _, r := range found {
		if rows[r.ID] != nil {
			return nil, wrong("idColumn", "has the same value in several rows: name a column that is unique")
		}
		rows[r.ID] = r
	}
	var missing []string
	for _, id := range ids {
		if rows[id] == nil {
			missing = append(missing, id)
			rows[id] = &row{ID: id, Now: time.Now(), Progress: process.Progress{Step: "\x00deleted"}}
		}
	}
	if missing == nil || !s.side.exist {
		return rows, nil
	}
	q := s.query()
	text := "SELECT bp_id, " + s.dialect.now + ", " + recordColumns + " FROM " + s.sizedRecords() + " WHERE " + s.hasRecord(q, missing)
	return rows, each(ctx, db, text, q, func(found *sql.Rows) error {
		var id string
		var now int64
		var stored storedRecord
		if err := found.Scan(append([]any{&id, &now}, stored.fields()...)...); err != nil {
			return err
		}
		rows[id].Now = time.UnixMilli(now)
		stored.load(rows[id])
		return nil
	})
}

func (s *Source) hasRecord(q *query, ids []string) string {
	return "bp_table = " + q.bind(s.table.key) + " AND bp_id IN " + list(q, s.valuesOf(column{}, ids...))
}

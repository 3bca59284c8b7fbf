package sqlsource

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// write is a change to one row.
type write struct {
	*row
	change *process.Change
}

// transactionKey finds the open transaction in the context of an Effect.
type transactionKey struct{}

// pingPatience is how soon a database answers that is not to blame for a statement's time-out.
const pingPatience = time.Second

// commit makes the updates in one transaction. Their ids are distinct.
func (s *Source) commit(ctx context.Context, updates []process.Update) error {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	userCode := false
	err := s.patiently(ctx, func() error {
		userCode = false
		return s.inTransaction(ctx, func(tx *sql.Tx) (err error) {
			userCode, err = s.apply(ctx, tx, updates)
			return err
		})
	})
	if _, setting := errors.AsType[*process.SettingError](err); setting || err == nil || ctx.Err() != nil {
		return err
	}
	if kind, code := s.dialect.trouble(err); userCode && (kind == refusal || kind == slow && s.answers(ctx)) {
		return &process.Fault{Code: code, Err: err}
	}
	return s.stopping(err)
}

func (s *Source) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	return s.db.PingContext(ctx) == nil
}

// apply locks the rows, decides, and writes. The row's lock also guards its
// record: whoever writes the record holds it, or holds a claim. It reports
// whether the error, or one from the commit to come, may be from the user's
// statement, constraints or triggers.
func (s *Source) apply(ctx context.Context, tx *sql.Tx, updates []process.Update) (userCode bool, err error) {
	var ids []string
	for _, update := range updates {
		ids = append(ids, update.IDs...)
	}
	settings := updates[0].Settings
	rows, err := s.lock(ctx, tx, settings, ids)
	if err != nil {
		return false, err
	}
	var writes []write
	for _, update := range updates {
		for _, id := range update.IDs {
			if change := update.Decide(rows[id].Entry); change != nil {
				writes = append(writes, write{rows[id], new(*change)})
			}
		}
	}
	if len(writes) == 0 {
		return false, nil
	}
	if err := s.runEffects(ctx, tx, settings, writes); err != nil {
		return true, err
	}
	if err := s.writeStates(ctx, tx, settings, writes); err != nil {
		return true, err
	}
	if err := s.writeRecords(ctx, tx, writes); err != nil {
		return false, err
	}
	return slices.ContainsFunc(writes, func(w write) bool { return w.change.Effect != nil || w.change.Mark != process.MarkNone }), nil
}

// lock never waits: a row that the application holds is live, and holds up no other.
func (s *Source) lock(ctx context.Context, tx *sql.Tx, settings process.Settings, ids []string) (map[string]*row, error) {
	held := ids
	if s.dialect.lockRows != "" {
		q := s.query()
		var err error
		if held, err = texts(ctx, tx, "SELECT "+s.textOf(s.table.id)+" FROM "+s.table.name+" WHERE "+s.hasID(q, ids...)+s.dialect.lockRows, q); err != nil {
			return nil, err
		}
	}
	// This is a statement of its own so that it sees what the locks' last holders committed.
	rows, err := s.readByID(ctx, tx, settings, ids)
	if err != nil || len(held) == len(ids) {
		return rows, err
	}
	slices.Sort(held)
	for _, r := range rows {
		if _, ours := slices.BinarySearch(held, r.ID); r.exists && !ours {
			r.Standing = process.Locked
		}
	}
	return rows, nil
}

func (s *Source) runEffects(ctx context.Context, tx *sql.Tx, settings process.Settings, writes []write) error {
	var marked []write
	for _, w := range writes {
		if w.change.Effect == nil {
			continue
		}
		began := time.Now()
		err := w.change.Effect(context.WithValue(ctx, transactionKey{}, tx))
		s.commits.timeEffect(time.Since(began))
		if err != nil {
			return err
		}
		if s.options.stateOf(w.change.Mark) != "" {
			marked = append(marked, w)
		}
	}
	// The rows are locked, so any change is the effect's own. Only its progress replaces the mark.
	return s.reread(ctx, tx, settings, marked, func(w write, now *row) {
		if now.Progress != w.Progress {
			w.change.Mark = process.MarkNone
		}
	})
}

func (s *Source) reread(ctx context.Context, tx *sql.Tx, settings process.Settings, writes []write, see func(write, *row)) error {
	if len(writes) == 0 {
		return nil
	}
	rows, err := s.readByID(ctx, tx, settings, idsOf(writes))
	for _, w := range writes {
		if err == nil {
			see(w, rows[w.ID])
		}
	}
	return err
}

func idsOf(writes []write) []string {
	ids := make([]string, len(writes))
	for i, w := range writes {
		ids[i] = w.ID
	}
	return ids
}

// writeStates writes the marks to the rows that nobody has changed since their claim.
func (s *Source) writeStates(ctx context.Context, tx *sql.Tx, settings process.Settings, writes []write) error {
	byState := map[string][]write{}
	var uncertain []write
	for _, w := range writes {
		state := s.options.stateOf(w.change.Mark)
		if w.change.Mark == process.MarkResubmitted {
			state = w.restore
		}
		vouch := w.change.Record.Phase == process.PhaseFailed ||
			w.change.Record.Phase != process.PhaseRecovered && w.abandoned && (w.vouched == w.Version || w.change.Mark == process.MarkResubmitted)
		w.restore, w.vouched = "", ""
		if vouch {
			w.vouched = w.Version
		}
		dropped := state == "" || !w.exists || w.Standing == process.Locked || w.change.Version != w.Version
		if w.Unmarked = dropped && s.owesState(w.row, w.change); dropped {
			continue
		}
		byState[state] = append(byState[state], w)
		w.restore, w.change.Record.Progress.State = w.Progress.State, state
		if w.change.Mark != process.MarkRecovered || slices.ContainsFunc(s.options.UnfinishedStates, func(u string) bool { return strings.EqualFold(u, state) }) {
			uncertain = append(uncertain, w)
		}
	}
	for _, state := range slices.Sorted(maps.Keys(byState)) {
		q := s.query()
		value, _ := s.valueOf(s.table.state, state)
		text := "UPDATE " + s.table.name + " SET " + s.table.state.name + " = " + q.bind(value) + " WHERE " + s.hasID(q, idsOf(byState[state])...)
		if _, err := tx.ExecContext(ctx, text, q.args...); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(writes, func(w write) bool { return w.change.Mark == process.MarkResubmitted }) {
		if err := s.declare(ctx, tx, "", writes[0].Now); err != nil {
			return err
		}
	}
	// These records must match their rows later, after whatever the column's type and triggers did.
	return s.reread(ctx, tx, settings, uncertain, func(w write, now *row) {
		w.change.Record.Progress = now.Progress
		if w.vouched != "" {
			w.vouched = now.Version
		}
	})
}

var (
	recordKey    = []string{"bp_table", "bp_id"}
	recordValues = []string{"bp_phase", "bp_token", "bp_at", "bp_until", "bp_type", "bp_state", "bp_step", "bp_restore", "bp_vouched", "bp_record"}
)

func (s *Source) writeRecords(ctx context.Context, tx *sql.Tx, writes []write) error {
	q := s.query()
	tuples := make([][]any, len(writes))
	for i, w := range writes {
		// The progress and the lease stand in columns only: one may be any bytes, and Renew moves the other.
		record := w.change.Record
		progress, until := record.Progress, int64(0)
		if !record.Until.IsZero() {
			until = record.Until.UnixMilli()
		}
		record.Progress, record.Until = process.Progress{}, time.Time{}
		encoded, err := json.Marshal(encodedRecord{record, w.Unmarked})
		if err != nil {
			return err
		}
		tuples[i] = []any{
			s.table.key, w.ID, string(record.Phase), record.Token, record.At.UnixMilli(), until, process.Fold(record.Type),
			progress.State, progress.Step, w.restore, w.vouched, string(encoded),
		}
	}
	text := "INSERT INTO " + s.side.records + " (" + strings.Join(slices.Concat(recordKey, recordValues), ", ") + ") " +
		s.dialect.rows(q, tuples) + s.dialect.upsert(recordKey, recordValues)
	_, err := tx.ExecContext(ctx, text, q.args...)
	return err
}

// Renew implements process.Source. It takes no lock on the rows, which their calls may be holding.
func (s *Source) Renew(ctx context.Context, token string, ids []string) error {
	q := s.query()
	text := "UPDATE " + s.sizedRecords() + " SET bp_until = " + s.dialect.now + " + " + q.bind(process.Lease.Milliseconds()) +
		" WHERE " + s.hasRecord(q, ids) + " AND bp_phase = 'calling' AND bp_token = " + q.bind(token)
	return s.patiently(ctx, func() error {
		_, err := s.db.ExecContext(ctx, text, q.args...)
		return err
	})
}

package journalsource

import (
	"cmp"
	"context"
	"time"

	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
)

// pending is one process within an Update.
type pending struct {
	judged
	entry  process.Entry
	change *process.Change
}

func (s *source) Update(ctx context.Context, update process.Update) error {
	continuing := update.Settings.ContinuingOnError()
	return s.transact(ctx, func(tx *journal.Tx) error {
		all := make([]pending, len(update.IDs))
		for i, id := range update.IDs {
			p := s.find(tx.View, id)
			p.entry.Ahead = s.sequences.ahead(tx.View, p.Process, continuing)
			p.change = update.Decide(p.entry)
			all[i] = p
		}
		return s.write(tx, all)
	})
}

func (s *source) Renew(ctx context.Context, token string, ids []string) error {
	return s.transact(ctx, func(tx *journal.Tx) error {
		var held []pending
		for _, id := range ids {
			p := s.find(tx.View, id)
			if record := p.entry.Record; record.Phase == process.PhaseCalling && record.Token == token {
				record.Until = p.entry.Now.Add(process.Lease)
				p.change = &process.Change{Record: record}
				held = append(held, p)
			}
		}
		return s.write(tx, held)
	})
}

func (s *source) find(v journal.View, id string) pending {
	if p, ok := v.Get(journal.ID(id)); ok && p.FirstID == journal.ID(id) {
		j := judge(p, v.Session())
		return pending{judged: j, entry: j.entry(time.Now())}
	}
	record := s.recent.get(id)
	return pending{entry: process.Entry{
		ID: id, Type: record.Type, Progress: record.Progress, Record: record,
		Standing: process.Gone, Reason: "it has ended", Now: time.Now(),
	}}
}

func (s *source) write(tx *journal.Tx, all []pending) error {
	for _, p := range all {
		if err := p.write(tx); err != nil {
			return err
		}
	}
	// Memory is not rolled back, so it changes only once nothing can be refused.
	for _, p := range all {
		switch {
		case p.change == nil:
		case p.ends(), p.entry.Standing == process.Gone, p.change.Record.Phase == process.PhaseCalling:
			s.recent.put(p.entry.ID, p.change.Record) // a call may end its process, and the attachment with it
		default:
			s.recent.forget(p.entry.ID)
		}
	}
	return nil
}

// ends is never true of a live process, which is the application's to end.
func (p pending) ends() bool {
	return p.entry.Standing == process.Orphan && (p.change.Mark == process.MarkRecovered || p.change.Mark == process.MarkTerminated)
}

func (p pending) write(tx *journal.Tx) error {
	switch {
	case p.change == nil, p.entry.Standing == process.Gone:
		return nil
	case p.ends():
		return tx.End(p.ID)
	}
	p.note.Record = p.change.Record
	p.note.Orphan = p.note.Orphan || p.change.Mark == process.MarkResubmitted
	return p.store(tx)
}

func (s *source) Prepare(ctx context.Context, call process.Call) (process.Call, error) {
	var p pending
	if err := s.read(func(v journal.View) { p = s.find(v, call.ID) }); err != nil {
		return call, unusable(err)
	}
	// An ordinary resumption writes nothing, and so waits for no sync.
	if call.Action == process.ActionRestart || p.note.Restarting {
		if err := s.transact(ctx, func(tx *journal.Tx) error {
			if p = s.find(tx.View, call.ID); p.entry.Standing != process.Orphan {
				return process.ErrMoved
			}
			return p.turnTo(tx, call)
		}); err != nil {
			return call, err
		}
	}
	if p.entry.Standing != process.Orphan {
		return call, process.ErrMoved
	}
	call.ID, call.Step, call.Document = string(p.ID), p.Step, p.Document()
	return call, nil
}

// turnTo readies the process for a restart, or for a resumption after one. A
// restart renames the process in place, so there is never a second orphan.
func (j *judged) turnTo(tx *journal.Tx, call process.Call) error {
	j.note.Before, j.note.Restarting = new(j.progress()), call.Action == process.ActionRestart
	typ := cmp.Or(call.Type, j.Type)
	// A restart that got no further than its new id keeps that id.
	if fresh := j.ID != j.FirstID && j.Step == "" && j.Type == typ; j.note.Restarting && !fresh {
		id, err := tx.Restart(j.ID, typ)
		if err != nil {
			return err
		}
		j.Process, _ = tx.Get(id)
		j.note.Revision = j.Revision
	}
	return j.store(tx)
}

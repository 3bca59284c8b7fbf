package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bprecovery/bprecovery/internal/wait"
	"github.com/bprecovery/bprecovery/process"
)

// commit settles the open members and claims the group, in one commit where it can.
func (b *batch) commit(ctx context.Context, group []*member) error {
	for _, m := range b.open {
		if m.stage == claimed {
			m.stage = called // an error cut its group short
		}
	}
	members := append(slices.DeleteFunc(b.open, func(m *member) bool { return m.stage != called }), group...)
	err := b.update(ctx, members)
	b.open = slices.DeleteFunc(members, func(m *member) bool { return m.stage != claimed && m.stage != called })
	return err
}

// update takes each member one stage on. It waits for rows that are locked and
// for claims of an earlier attempt. When ctx ends it goes on only to settle.
func (b *batch) update(ctx context.Context, members []*member) error {
	settling, cancel := b.lingering(ctx)
	defer cancel()
	began := time.Now()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if ctx.Err() != nil {
			members = slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.stage != called })
		}
		if len(members) == 0 {
			return nil
		}
		waiting, err := b.try(ctx, settling, members, time.Since(began))
		if refusal, ok := errors.AsType[*process.Fault](err); ok {
			return b.refused(ctx, members, refusal)
		}
		if err != nil && (!errors.Is(err, context.Canceled) || settling.Err() != nil) {
			return err
		}
		if err == nil {
			members = waiting
		}
		if len(members) > 0 && !wait.For(settling, pause) {
			return settling.Err()
		}
	}
}

// try makes one commit, and returns the members that have to wait.
func (b *batch) try(ctx, settling context.Context, members []*member, waited time.Duration) ([]*member, error) {
	ids := make([]string, len(members))
	place := make(map[string]int, len(members))
	effects, patient := time.Duration(0), ctx
	for i, m := range members {
		ids[i], place[m.ID] = m.ID, i
		if m.transactional() {
			effects += m.policy.Timeout
		}
		if m.stage == called {
			patient = settling
		}
	}
	decisions := make([]decision, len(members))
	var began time.Time
	decide := func(e process.Entry) *process.Change {
		i := place[e.ID]
		m := members[i]
		switch {
		case m.stage == called:
			decisions[i] = b.settle(m, e, waited)
		case i > 0 && decisions[i-1].wait:
			decisions[i] = decision{wait: true} // nothing is claimed ahead of an unsettled call
		default:
			decisions[i] = b.claim(ctx, m, e, waited)
		}
		if decisions[i].change != nil {
			m.written = decisions[i]
		}
		return decisions[i].change
	}
	err := b.outage.outlast(patient, effects, func(attempt context.Context) error {
		// A stop must not cut a commit short: its claims would be left in doubt.
		deadline, _ := attempt.Deadline()
		attempt, cancel := context.WithDeadline(settling, deadline)
		defer cancel()
		began = time.Now()
		err := b.source.Update(attempt, process.Update{IDs: ids, Settings: b.settings, Decide: decide})
		for i, m := range members {
			m.unsure = m.unsure || !isAnswer(err) && decisions[i].change != nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var waiting []*member
	for i, m := range members {
		d := decisions[i]
		if d.wait {
			waiting = append(waiting, m)
			continue
		}
		m.turn, m.checked = d.turn, began
		if d.effect {
			m.answer = b.hear(m, nil)
		}
	}
	return waiting, nil
}

// refused goes on after a commit that the source rolled back: one member to a
// commit, uncharged, until the one at fault is known.
func (b *batch) refused(ctx context.Context, members []*member, refusal *process.Fault) error {
	if len(members) > 1 {
		for _, m := range members {
			if err := b.update(ctx, []*member{m}); err != nil {
				return err
			}
		}
		return nil
	}
	m := members[0]
	switch {
	case m.refusal != nil:
		return refusal
	case m.transactional() && m.answer == nil && m.call.ID != "":
		m.answer = b.hear(m, refusal)
	default:
		m.refusal = refusal
		if m.answer != nil && m.answer.fault == nil {
			// The call must not be repeated, and the process is not finished: an operator has to look.
			m.answer = b.hear(m, &process.Fault{Code: refusal.Code, Err: errors.Join(errors.New("the call succeeded, but its outcome was refused"), refusal.Err)})
			m.answer.free, m.answer.final = false, true
		}
	}
	return b.update(ctx, members)
}

func (m *member) transactional() bool {
	_, ok := m.policy.Target.(process.TransactionalTarget)
	return ok
}

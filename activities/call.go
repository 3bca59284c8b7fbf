package activities

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

const (
	// recheckAfter is how long the calls of a group rely on their shared claim
	// before the orphan rule is checked again for those still to come.
	recheckAfter = 200 * time.Millisecond
	// hangGrace is how long a target gets to return after its time-out. One that
	// does not is left behind, and costs that call alone.
	hangGrace = time.Second
)

// answer is how a call ended.
type answer struct {
	// fault is nil for a success.
	fault *process.Fault
	// free says that the fault is not charged, and final that it is never retried.
	free, final bool
	moved       bool
	service     process.Service
}

// callMember makes the call of a claimed member. rest is its group from it on.
func (b *batch) callMember(ctx context.Context, m *member, rest []*member, first bool) error {
	for m.stage == claimed && b.mayCall(ctx, m) {
		if !first && time.Since(m.checked) > recheckAfter || time.Since(m.checked) > process.Lease/2 {
			if err := b.update(ctx, slices.DeleteFunc(slices.Clone(rest), func(m *member) bool { return m.stage != claimed })); err != nil {
				return err
			}
			first = true
			continue
		}
		var call process.Call
		err := b.outage.outlast(ctx, 0, func(ctx context.Context) (err error) {
			call, err = b.source.Prepare(ctx, m.call)
			return err
		})
		_, unfit := errors.AsType[*process.Fault](err)
		switch {
		case unfit, errors.Is(err, process.ErrMoved):
			m.stage, m.answer = called, &answer{fault: process.AsFault(err), final: true, moved: !unfit}
		case err != nil && ctx.Err() == nil:
			return err
		case err == nil && time.Since(m.checked) <= process.Lease/2:
			began := time.Now()
			err := invoke(context.WithoutCancel(ctx), m.policy, call)
			b.metrics.call(m.Type, time.Since(began))
			m.stage, m.answer = called, b.hear(m, err)
		}
	}
	if m.stage == claimed {
		m.stage = called
	}
	return nil
}

// mayCall reports whether a call for the member may start now.
func (b *batch) mayCall(ctx context.Context, m *member) bool {
	folded := process.Fold(m.Type)
	return ctx.Err() == nil && !b.halted[folded] && !slices.Contains(b.Stored, folded) && !b.streaks.trippedSince(folded, b.began)
}

// invoke calls the target in a goroutine of its own, so that it can neither
// hold the batch nor take the worker down with a panic.
func invoke(ctx context.Context, policy process.Policy, call process.Call) error {
	ctx, cancel := context.WithTimeout(ctx, policy.Timeout)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		err := errors.New("the target ended its goroutine")
		defer func() {
			if value := recover(); value != nil {
				err = &process.Fault{Code: "panic", Err: fmt.Errorf("%v\n%s", value, debug.Stack())}
			}
			done <- err
		}()
		err = policy.Target.Call(ctx, call)
	}()
	limit := time.NewTimer(policy.Timeout + hangGrace)
	defer limit.Stop()
	select {
	case err := <-done:
		return err
	case <-limit.C:
		return fmt.Errorf("no answer in %s: %w", policy.Timeout, context.DeadlineExceeded)
	}
}

// hear decides who pays for a call's error, and what it shows about the service.
func (b *batch) hear(m *member, err error) *answer {
	folded, fault := process.Fold(m.Type), process.AsFault(err)
	repeatable := m.policy.Retry.On != process.RetryNever
	a := &answer{fault: fault}
	switch {
	case errors.Is(err, process.ErrMoved):
		a.moved = true
	case fault == nil:
		b.streaks.answer(folded)
	case fault.Kind == process.FaultModeled:
		b.streaks.answer(folded)
		a.service = process.ServiceUp
	case fault.Kind == process.FaultUnreachable:
		a.free, a.service = true, process.ServiceDown
	case fault.Kind == process.FaultTurnedAway:
		if b.Mode != process.ModeStrict {
			a.free, a.service = repeatable, process.ServiceBusy
		}
	case b.Mode == process.ModeProbe:
		a.free, a.service = repeatable, process.ServiceDown
	case m.call.Attempt == 1 && b.streaks.fault(folded, m.policy.StoreAfter):
		a.service = process.ServiceDown
	}
	if a.service == process.ServiceBusy || a.service == process.ServiceDown {
		b.halted[folded] = true
	}
	return a
}

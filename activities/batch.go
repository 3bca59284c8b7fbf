package activities

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/bprecovery/bprecovery/process"
)

// batch is one attempt at a RecoverBatch or RetryBatch.
type batch struct {
	*Activities
	process.Batch
	settings process.Settings
	// token marks this attempt's claims.
	token   string
	began   time.Time
	members []*member
	// halted holds the folded types of which this batch starts no more calls.
	halted map[string]bool
	// open holds the members that are claimed or called, and not yet settled.
	open []*member
}

// stage is how far a batch has come with a member.
type stage int

const (
	unclaimed stage = iota
	suspected       // its last call is in doubt, so it waits until it can run alone
	claimed
	called // or passed over, so that its claim is to be released
	finished
)

type member struct {
	process.Ref
	policy process.Policy
	turn
	// alone says that no other call is open in this worker.
	alone bool
	// answer is nil until the call has been made.
	answer *answer
	// written is the last decision that had a change, whether or not that was committed.
	written decision
	// unsure says that a commit of it got no answer. A lock on it may then be that commit's.
	unsure bool
	// refusal is why the source would not take the member's Mark.
	refusal *process.Fault
}

// turn is the part of a member that changes only when a commit has succeeded.
type turn struct {
	stage stage
	call  process.Call
	// checked is when the claim last found the process an orphan.
	checked time.Time
	result  process.Result
	// earlier says that the result is from an earlier attempt at this batch.
	earlier bool
}

func (a *Activities) recoverBatch(ctx context.Context, argument process.Batch) ([]process.Result, error) {
	settings, err := a.enter(argument.Scope)
	if err != nil {
		return nil, err
	}
	b := &batch{Activities: a, Batch: argument, settings: settings, token: rand.Text(), began: time.Now(), halted: map[string]bool{}}
	ids := make([]string, len(b.Processes))
	for i, ref := range b.Processes {
		ids[i] = ref.ID
		b.members = append(b.members, &member{Ref: ref, policy: settings.Policy(ref.Type)})
	}
	defer every(process.Lease/4, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), process.Lease/4)
		defer cancel()
		// A failure needs no handling: no call starts on a claim that was not just checked.
		_ = a.source.Renew(ctx, b.token, ids)
	})()

	if err := b.run(ctx); err != nil {
		return nil, err
	}
	return b.results(), nil
}

// retryBatch makes one retry of each unsettled member. While all have retries
// left it fails, so that Temporal makes the next attempt after the policy's back-off.
func (a *Activities) retryBatch(ctx context.Context, argument process.Batch) ([]process.Result, error) {
	results, err := a.recoverBatch(ctx, argument)
	if err != nil {
		return nil, err
	}
	info := activity.GetInfo(ctx)
	last := info.RetryPolicy == nil || info.Attempt >= info.RetryPolicy.MaximumAttempts || ctx.Err() != nil
	codes, wait := map[string]int{}, time.Duration(0)
	for i, result := range results {
		results[i].Attempts = int(info.Attempt)
		switch {
		case result.Pending == process.PendingRetry && time.Since(info.ScheduledTime) > process.MaxRetryingInPass:
			results[i] = process.Result{ID: result.ID, Outcome: process.Stored, Code: result.Code}
		case result.Pending == process.PendingRetry:
			codes[result.Code]++
			wait = max(wait, result.Wait)
		default:
			last = true // the pass must hear of it now, and packs the others anew
		}
	}
	if last || len(codes) == 0 {
		return results, nil
	}
	var parts []string
	for _, code := range slices.Sorted(maps.Keys(codes)) {
		parts = append(parts, fmt.Sprintf("%d with %s", codes[code], code))
	}
	return nil, temporal.NewApplicationErrorWithOptions("to be retried: "+strings.Join(parts, ", "), "Fault",
		temporal.ApplicationErrorOptions{NextRetryDelay: max(wait, time.Millisecond), Category: temporal.ApplicationErrorCategoryBenign})
}

// run works through the members. One commit settles a group and claims the next.
func (b *batch) run(ctx context.Context) error {
	leave := b.floor.share()
	defer func() { leave() }()
	// change settles what is open, and then holds the floor in another way.
	change := func(enter func() func()) error {
		err := b.commit(ctx, nil)
		leave()
		leave = enter()
		return err
	}
	var err error
	for rest := b.members; len(rest) > 0 && err == nil && ctx.Err() == nil; {
		group := nextGroup(rest)
		rest = rest[len(group):]
		if b.floor.isWanted() {
			err = change(b.floor.share)
		}
		if err == nil {
			err = b.recover(ctx, group)
		}
		for _, m := range group {
			if m.stage == suspected && err == nil && ctx.Err() == nil {
				if err = change(b.floor.take); err == nil {
					m.stage, m.alone = unclaimed, true
					err = errors.Join(b.recover(ctx, []*member{m}), change(b.floor.share))
				}
			}
		}
	}
	return errors.Join(err, b.commit(ctx, nil))
}

// nextGroup returns the leading members that share one claim and one settlement.
func nextGroup(members []*member) []*member {
	n := 1
	for n < len(members) && !commitsBetween(members[n-1], members[n]) && !follows(members[n], members[:n]) {
		n++
	}
	return members[:n]
}

func commitsBetween(first, second *member) bool {
	return first.policy.CommitsBetween(second.policy) && (!first.NoCall || !second.NoCall)
}

// follows reports whether m can be judged only once one of the earlier members is settled.
func follows(m *member, earlier []*member) bool {
	return slices.ContainsFunc(earlier, func(other *member) bool {
		return other.ID == m.ID || m.Key != "" && other.Key == m.Key
	})
}

// recover claims a group and makes its calls, which stay open until the next commit.
func (b *batch) recover(ctx context.Context, group []*member) error {
	if slices.ContainsFunc(group, func(m *member) bool { return follows(m, b.open) }) {
		if err := b.commit(ctx, nil); err != nil {
			return err
		}
	}
	if err := b.commit(ctx, group); err != nil {
		return err
	}
	for i, m := range group {
		if err := b.callMember(ctx, m, group[i:], i == 0); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) results() []process.Result {
	results := make([]process.Result, len(b.members))
	for i, m := range b.members {
		result := m.result
		result.ID = m.ID
		if result.Outcome == "" && result.Pending == "" {
			result.Pending = process.PendingUntried
		}
		if m.answer != nil {
			result.Service = m.answer.service
		}
		if result.Outcome != "" && !m.earlier {
			b.metrics.outcome(m.Type, result.Outcome)
		}
		results[i] = result
	}
	return results
}

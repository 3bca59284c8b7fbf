package workflows

import (
	"slices"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// packWindow is the most that a retry is put off so that it can share a
// RetryBatch, which keeps a thread through its back-off, with later ones.
const packWindow = time.Second

// retries holds the RetryBatches that wait for their time or for a thread.
type retries []*batch

// add packs a member with others that have the same retries left.
func (r *retries) add(m member, result process.Result, mode process.Mode, size int, now time.Time) {
	due := now.Add(result.Wait)
	m.code = result.Code
	if mode == process.ModeProbe {
		mode = process.ModeNormal
	}
	for _, b := range slices.Backward(*r) {
		near := due.Sub(b.firstDue).Abs() <= min(packWindow, result.Wait)
		if near && b.retries == result.Retries && b.mode == mode && len(b.members) < size {
			b.members = append(b.members, m)
			if due.After(b.due) {
				b.due = due
			}
			return
		}
	}
	*r = append(*r, &batch{members: []member{m}, mode: mode, retries: result.Retries, firstDue: due, due: due})
}

// take returns the first batch that is due, or else the time at which one will be.
func (r *retries) take(now time.Time) (due *batch, wake time.Time) {
	for i, b := range *r {
		if !b.due.After(now) {
			*r = slices.Delete(*r, i, i+1)
			return b, time.Time{}
		}
		wake = earliest(wake, b.due)
	}
	return nil, wake
}

func (r *retries) size() (members int) {
	for _, b := range *r {
		members += len(b.members)
	}
	return members
}

package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/bprecovery/bprecovery/process"
)

// maxFaultCodes bounds Report.Faults. Further codes are counted as "other".
const maxFaultCodes = 30

// member is a process in the pool.
type member struct {
	process.Ref
	// tried says that it has been called, and so has used its place.
	tried bool
	// code is that of the fault for which it is retried.
	code string
}

// pool holds the admitted processes that have no outcome yet, and decides which
// go next. Each is in one place: ready, in an open batch, among the retries,
// behind its sequence key, or at its type's gate.
type pool struct {
	controls Controls
	report   process.Report
	// admitted counts the places taken under the cap, size the members, and tried those of them that have been called.
	admitted, size, tried int

	ready    []member
	retries  retries
	sequence sequence
	gates    map[string]*gate
	// troubled holds the gates that are closed or hold members, in a fixed order.
	troubled []*gate
	// inherited counts those that were closed before this pass, and closings how often one has closed since.
	inherited, closings int
}

func newPool(input PassInput, now time.Time) *pool {
	p := &pool{controls: input.Controls, report: input.SoFar, admitted: input.Admitted, sequence: newSequence(), gates: map[string]*gate{}}
	for _, name := range workflow.DeterministicKeys(input.StoredTypes) {
		g := p.gate(name)
		g.outage = new(input.StoredTypes[name])
		g.givenUp = g.outage.NextProbe.After(now) || slices.Contains(input.GivenUp, name)
		p.troubled = append(p.troubled, g)
		p.inherited++
	}
	return p
}

func (p *pool) admit(listing process.Listing) {
	p.report.Merge(listing.Counts)
	p.report.Held += listing.Held
	p.admitted += len(listing.Admitted)
	p.size += len(listing.Admitted)
	for _, ref := range listing.Admitted {
		if m := (member{Ref: ref}); p.sequence.enter(m) {
			p.route(m)
		}
	}
}

// route places a member whose turn it is.
func (p *pool) route(m member) {
	switch g := p.gate(m.Type); {
	case p.isStored(g):
		p.end(m, process.Result{Outcome: process.Stored})
		p.release(m.Key, process.Stored)
	case g.outage != nil:
		g.untried = append(g.untried, m)
	default:
		p.ready = append(p.ready, m)
	}
}

func (p *pool) routeAll(members []member) {
	for _, m := range members {
		p.route(m)
	}
}

// reroute looks again at the ready members, after a switch.
func (p *pool) reroute() {
	ready := p.ready
	p.ready = nil
	p.routeAll(ready)
}

// end gives a member its outcome. One that was stored or blocked untried gives its place back.
func (p *pool) end(m member, result process.Result) {
	p.size--
	if m.tried {
		p.tried--
	}
	p.sequence.leave(m)
	p.report.Add(result.Outcome, 1)
	if result.Held {
		p.report.Held++
	}
	if !m.tried && result.Code == "" && holdsBack(result.Outcome) {
		p.admitted--
	}
	if result.Outcome == process.Failed {
		if p.report.Faults == nil {
			p.report.Faults = map[string]int{}
		}
		if p.report.Faults[result.Code] == 0 && len(p.report.Faults) >= maxFaultCodes {
			result.Code = "other"
		}
		p.report.Faults[result.Code]++
	}
}

func holdsBack(outcome process.Outcome) bool {
	return outcome == process.Stored || outcome == process.Blocked
}

// release lets the next member with a sequence key go, after one has ended.
// Whether a failed or skipped one holds it back is for the source to say.
func (p *pool) release(key string, outcome process.Outcome) {
	for {
		next, ok := p.sequence.next(key)
		if !ok {
			return
		}
		if !holdsBack(outcome) {
			p.route(next)
			return
		}
		if p.isStored(p.gate(next.Type)) {
			p.end(next, process.Result{Outcome: process.Stored})
		} else {
			p.end(next, process.Result{Outcome: process.Blocked})
		}
	}
}

// take returns the next batch, or else the time at which there may be one.
// Probes go first, and retries behind all fresh work, also that being listed.
func (p *pool) take(size int, listing bool, now time.Time) (b *batch, wake time.Time) {
	b, wake = p.takeTest(size, len(p.ready) == 0 && !listing, now)
	if b == nil && (len(p.ready) >= size || len(p.ready) > 0 && !listing) {
		b = p.takeReady(size)
	}
	if b == nil && !listing {
		var due time.Time
		b, due = p.retries.take(now)
		wake = earliest(wake, due)
	}
	if b != nil {
		for _, m := range b.members {
			p.gate(m.Type).running++
		}
	}
	return b, wake
}

func (p *pool) takeReady(size int) *batch {
	b := &batch{}
	for len(b.members) < size && len(p.ready) > 0 {
		first := p.ready[0]
		p.ready = p.ready[1:]
		b.members = append(b.members, first)
		b.members = append(b.members, p.sequence.followers(first.Key, size-len(b.members))...)
	}
	return b
}

// settle takes in a batch's results.
func (p *pool) settle(b *batch, results []process.Result, size int, now time.Time) {
	for _, m := range b.members {
		p.gate(m.Type).running--
	}
	p.observe(b, results, now)
	// The members with one key stand together, in their order.
	for from := 0; from < len(b.members); {
		to := from + 1
		for to < len(b.members) && b.members[to].Key != "" && b.members[to].Key == b.members[from].Key {
			to++
		}
		p.settleChain(b, b.members[from:to], results[from:to], size, now)
		from = to
	}
	p.resolveGates()
}

func (p *pool) settleChain(b *batch, chain []member, results []process.Result, size int, now time.Time) {
	var first *member
	var pending process.Result
	var behind []member
	for i, m := range chain {
		switch result := results[i]; {
		case first != nil && (result.Outcome == "" || result.Outcome == process.Blocked):
			behind = append(behind, m)
		case result.Outcome != "":
			p.end(m, result)
		default:
			first, pending = &m, result
		}
	}
	if first == nil {
		p.release(chain[0].Key, results[len(results)-1].Outcome)
		return
	}
	p.sequence.putBack(first.Key, behind)
	if !first.tried && pending.Pending != process.PendingUntried {
		first.tried = true
		p.tried++
	}
	if pending.Pending == process.PendingRetry {
		p.retries.add(*first, pending, b.mode, size, now)
	} else {
		p.keep(b, *first, pending)
	}
}

// retryAgain takes back a RetryBatch that ended with no results.
func (p *pool) retryAgain(b *batch) {
	for _, m := range b.members {
		p.gate(m.Type).running--
	}
	p.retries = append(p.retries, b)
}

func (p *pool) control(change Control) {
	p.controls = p.controls.With(change)
	for _, g := range p.troubled {
		if change.forwards(g.name) {
			g.outage, g.givenUp = nil, false
		}
	}
	p.reroute()
	p.resolveGates()
}

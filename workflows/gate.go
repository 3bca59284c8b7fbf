package workflows

import (
	"slices"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

const (
	// probesInPass is how many probes fail before a pass leaves a type stored.
	// Recovery then probes it with passes of their own.
	probesInPass = 2
	// The back-off between probes doubles from the first to the last.
	firstProbeDelay, lastProbeDelay = time.Second, 15 * time.Second
	// freeMisses is how often in a row the singled-out members of a type are
	// turned away for free. A service that only limits its rate takes the first
	// call after a pause, so it never gets that far.
	freeMisses = 2
)

// gate is the store-and-forward switch of one type. A call that does not get
// through closes it, and a probe that does opens it. Those who were turned
// away while it was closed are then singled out: they go last, and are charged
// if they are still turned away.
type gate struct {
	name string
	// outage is nil while the gate is open.
	outage *process.Outage
	// givenUp says that the type stays stored for the rest of this pass.
	givenUp bool

	// untried and aside wait for the gate to open. Those aside were turned away.
	untried, aside []member
	singled        []member
	misses         int
	nextTry        time.Time

	// testing says that a probe, or a batch of singled-out members, is open.
	testing bool
	// running counts the members in open batches.
	running int
	// reopened says that a probe has succeeded in this pass.
	reopened bool
	// busy says that the last call to fail reached the service.
	busy bool
}

func (p *pool) gate(processType string) *gate {
	name := process.Fold(processType)
	if p.gates[name] == nil {
		p.gates[name] = &gate{name: name}
	}
	return p.gates[name]
}

func (p *pool) isStored(g *gate) bool { return g.givenUp || slices.Contains(p.controls.Stored, g.name) }

// storedTypes returns the types that a listing does not admit.
func (p *pool) storedTypes() []string { return slices.Concat(p.controls.Stored, p.givenUp()) }

func (p *pool) givenUp() (stored []string) {
	for _, g := range p.troubled {
		if g.givenUp {
			stored = append(stored, g.name)
		}
	}
	return stored
}

// closedTypes returns the types in a batch that it must not call.
func (p *pool) closedTypes(b *batch) (closed []string) {
	for _, m := range b.members {
		if g := p.gate(m.Type); (p.isStored(g) || g.outage != nil && g != b.test) && !slices.Contains(closed, g.name) {
			closed = append(closed, g.name)
		}
	}
	return closed
}

func (p *pool) outages() map[string]process.Outage {
	outages := map[string]process.Outage{}
	for _, g := range p.troubled {
		if g.outage != nil && len(outages) < process.MaxStoredTypes {
			outages[g.name] = *g.outage
		}
	}
	return outages
}

// takeTest returns a probe or, if there is no fresh work, a batch of singled-out members.
func (p *pool) takeTest(size int, idle bool, now time.Time) (b *batch, wake time.Time) {
	for _, g := range p.troubled {
		var due time.Time
		switch {
		case g.testing:
			continue
		case g.outage != nil && (len(g.untried) > 0 || len(g.aside) > 0 && g.running == 0):
			due = g.outage.NextProbe
		case g.outage == nil && len(g.singled) > 0 && idle:
			due = g.nextTry
		default:
			continue
		}
		if !due.After(now) {
			return g.test(size), time.Time{}
		}
		wake = earliest(wake, due)
	}
	return nil, wake
}

func (g *gate) test(size int) *batch {
	g.testing = true
	if g.outage == nil {
		n := min(size, len(g.singled))
		b := &batch{members: slices.Clone(g.singled[:n]), test: g}
		g.singled = g.singled[n:]
		if g.misses >= freeMisses {
			b.mode = process.ModeStrict
		}
		return b
	}
	from := &g.untried
	if len(g.untried) == 0 {
		from = &g.aside
	}
	// Each probe is another process, counted from the newest: those that no
	// service will take gather among the oldest.
	i := len(*from) - 1 - g.outage.Probes%len(*from)
	if (*from)[i].ID == g.outage.Probed {
		i = (i + 1) % len(*from)
	}
	b := &batch{members: []member{(*from)[i]}, mode: process.ModeProbe, test: g}
	*from = slices.Delete(*from, i, i+1)
	return b
}

// observe moves the gates by what a batch's calls showed.
func (p *pool) observe(b *batch, results []process.Result, now time.Time) {
	for i, result := range results {
		g, shown := p.gate(b.members[i].Type), result.Shows()
		singledOut := g == b.test && b.mode != process.ModeProbe
		switch {
		case shown == process.ServiceUnknown:
		case shown == process.ServiceUp:
			if b.mode == process.ModeProbe {
				g.reopened = true
				g.open(now)
			} else if singledOut && b.mode != process.ModeStrict {
				g.misses = 0
			}
		case singledOut && shown == process.ServiceBusy:
			g.misses++
			g.nextTry = now.Add(max(firstProbeDelay, min(result.Wait, process.MaxWaitInPass)))
		case g.outage == nil:
			p.close(g, result, now)
		case b.mode == process.ModeProbe:
			g.probeFailed(result, now)
		}
	}
	if b.test != nil {
		b.test.testing = false
	}
}

func (p *pool) close(g *gate, result process.Result, now time.Time) {
	g.outage, g.busy = &process.Outage{Code: result.Code, Since: now, NextProbe: now}, result.Service == process.ServiceBusy
	// A long Retry-After may concern this process alone. If the probe gets one too, it holds for the type.
	if result.Wait <= process.MaxWaitInPass && g.busy {
		g.outage.NextProbe = now.Add(result.Wait)
	}
	p.closings++
	g.aside, g.singled, g.misses = append(g.aside, g.singled...), nil, 0
	if !slices.Contains(p.troubled, g) {
		p.troubled = append(p.troubled, g)
	}
	p.reroute()
}

func (g *gate) probeFailed(result process.Result, now time.Time) {
	delay := max(result.Wait, min(firstProbeDelay<<min(g.outage.Probes, 10), lastProbeDelay))
	g.outage.Probes++
	g.outage.Code, g.outage.NextProbe, g.outage.Probed, g.outage.Idle = result.Code, now.Add(delay), result.ID, false
	g.givenUp = g.outage.Probes >= probesInPass || delay > process.MaxWaitInPass
}

func (g *gate) open(nextTry time.Time) {
	g.outage, g.nextTry = nil, nextTry
	g.singled, g.aside = append(g.singled, g.aside...), nil
}

// keep takes back a member that was turned away or not tried.
func (p *pool) keep(b *batch, m member, result process.Result) {
	switch g := p.gate(m.Type); {
	case g.outage == nil && g == b.test && b.mode != process.ModeProbe:
		g.singled = append(g.singled, m)
	case g.outage != nil && result.Pending == process.PendingTurnedAway:
		g.aside = append(g.aside, m)
	default:
		p.route(m)
	}
}

// holdsOneShunned reports whether a probe has shown the service to be back, and
// it then took all of the type but one. There is nobody left to probe with, and
// that one would otherwise keep the type stored for ever.
func (p *pool) holdsOneShunned(g *gate) bool {
	return g.outage != nil && g.outage.Probes == 0 && g.busy && g.reopened &&
		g.running == 0 && len(g.untried) == 0 && len(g.aside) == 1 && !p.sequence.holdsAny(g.aside[0].Key)
}

// resolveGates empties the gates that have opened or been stored.
func (p *pool) resolveGates() {
	for _, g := range p.troubled {
		if p.holdsOneShunned(g) {
			g.open(g.outage.NextProbe)
		}
		var members []member
		switch {
		case p.isStored(g):
			members = slices.Concat(g.aside, g.singled, g.untried)
			g.aside, g.singled, g.untried = nil, nil, nil
		case g.outage == nil:
			members = slices.Concat(g.aside, g.untried)
			g.aside, g.untried = nil, nil
		}
		p.routeAll(members)
	}
	p.troubled = slices.DeleteFunc(p.troubled, func(g *gate) bool { return g.outage == nil && len(g.singled) == 0 && !g.testing })
}

package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/bprecovery/bprecovery/process"
)

// A pass lists no more once its history is long, and continues as new when its
// pool has emptied. If its history grows too long even so, it ends, and leaves
// the rest to the next pass. Temporal's limits are 51,200 events and 50 MB.
const (
	longEvents, tooLongEvents = 10_000, 30_000
	longBytes, tooLongBytes   = 6 << 20, 30 << 20
)

// PassInput is the argument of RecoveryPass.
type PassInput struct {
	Controls Controls `json:"controls,omitzero"`
	// StoredTypes is from the report of the pass before.
	StoredTypes map[string]process.Outage `json:"storedTypes,omitempty"`
	// Only is as in process.ListRequest.
	Only []string `json:"only,omitempty"`
	// Run joins the passes of a drain. It defaults to the workflow id.
	Run string `json:"run,omitempty"`
	// OneWorker says that no other worker polls the task queue.
	OneWorker bool `json:"oneWorker,omitempty"`
	// After is where the listing begins.
	After process.Cursor `json:"after,omitempty"`

	// SoFar, Admitted and GivenUp carry a pass over continue-as-new.
	SoFar    process.Report `json:"soFar,omitzero"`
	Admitted int            `json:"admitted,omitempty"`
	GivenUp  []string       `json:"givenUp,omitempty"`
}

// Progress is a running pass's answer to StatusQuery.
type Progress struct {
	// Counts holds the processes that have their outcome.
	process.Counts
	// InPool counts those that have none yet, and Retrying those of them that wait for a retry.
	InPool   int `json:"inPool"`
	Retrying int `json:"retrying"`
	// Listing says that more may yet be admitted.
	Listing     bool `json:"listing"`
	OpenBatches int  `json:"openBatches"`
	Paused      bool `json:"paused"`
}

type pass struct {
	input  PassInput
	setup  process.Setup
	pool   *pool
	events workflow.Selector
	// controls holds operators' changes.
	controls workflow.ReceiveChannel

	// listing says that a ListOrphans is open, exhausted that the source has no
	// more, and more that it is known to have.
	listing, exhausted, more bool
	// open holds the batches that have a thread.
	open []*batch
	// paced is when maxRate lets the next batch start.
	paced time.Time
	// quick says that the last batch to end took less than slowBatch.
	quick bool
	// alarm is when the earliest timer fires.
	alarm time.Time
	shown time.Time
	err   error
}

// RecoveryPass lists a pool of at most maxAutorecoveryCount processes and
// recovers them in batches, at most numberOfThreads at once. If it is cancelled
// it lets started calls finish, and reports what it did.
func RecoveryPass(ctx workflow.Context, input PassInput) (process.Report, error) {
	p, err := newPass(ctx, input)
	if err != nil {
		return process.Report{}, err
	}
	for p.advance(ctx) {
		p.show(ctx)
		p.events.Select(ctx)
	}
	switch {
	case p.err != nil:
		return process.Report{}, p.err
	case p.hasMoreToList() && !p.stopping(ctx):
		return process.Report{}, workflow.NewContinueAsNewError(ctx, RecoveryPass, p.carry(ctx))
	}
	report := p.report(ctx)
	workflow.SetCurrentDetails(ctx, describeReport(report))
	workflow.GetLogger(ctx).Info("pass ended", "report", report.Summary(), "more", report.More)
	return report, nil
}

func newPass(ctx workflow.Context, input PassInput) (*pass, error) {
	input.Run = cmp.Or(input.Run, workflow.GetInfo(ctx).WorkflowExecution.ID)
	if input.SoFar.StartedAt.IsZero() {
		input.SoFar.StartedAt = workflow.Now(ctx)
	}
	p := &pass{
		input:    input,
		pool:     newPool(input, workflow.Now(ctx)),
		events:   workflow.NewSelector(ctx),
		controls: workflow.GetSignalChannel(ctx, ControlSignal),
	}
	p.events.AddReceive(p.controls, func(workflow.ReceiveChannel, bool) { p.takeControls(ctx) })
	cancelled, cancel := workflow.NewFuture(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		ctx.Done().Receive(ctx, nil)
		cancel.SetValue(nil)
	})
	p.events.AddFuture(cancelled, func(workflow.Future) {})
	if err := workflow.SetQueryHandler(ctx, StatusQuery, func() (Progress, error) { return p.progress(), nil }); err != nil {
		return nil, err
	}
	p.readSettings(ctx)
	return p, nil
}

// advance starts what can start now, and reports whether there is anything to wait for.
func (p *pass) advance(ctx workflow.Context) bool {
	p.takeControls(ctx)
	if p.stopping(ctx) {
		p.interruptRetries()
		return p.listing || len(p.open) > 0
	}
	if p.pool.controls.Paused {
		return p.listing || p.pool.size > 0 || p.hasMoreToList()
	}
	p.list(ctx)
	p.dispatch(ctx)
	if p.pool.size == 0 && !p.exhausted && p.paced.After(workflow.Now(ctx)) {
		p.wakeAt(ctx, p.paced) // the next pass may follow at once, and knows nothing of this one's pace
		return true
	}
	return p.listing || p.pool.size > 0
}

func (p *pass) stopping(ctx workflow.Context) bool {
	return p.err != nil || ctx.Err() != nil || historyExceeds(ctx, tooLongEvents, tooLongBytes)
}

func historyExceeds(ctx workflow.Context, events, bytes int) bool {
	info := workflow.GetInfo(ctx)
	return info.GetCurrentHistoryLength() > events || info.GetCurrentHistorySize() > bytes
}

func (p *pass) fail(err error) {
	if setting := AsSettingError(err); setting != nil {
		err = temporal.NewNonRetryableApplicationError(setting.Error(), process.SettingErrorType, nil, setting)
	}
	if p.err == nil && !temporal.IsCanceledError(err) {
		p.err = err
	}
}

func (p *pass) readSettings(ctx workflow.Context) {
	setup, err := readSettings(ctx, p.pool.controls.Overrides)
	if err != nil {
		p.fail(err)
		return
	}
	setup.Source = cmp.Or(p.setup.Source, setup.Source)
	if setup.Pool.MaxRate != p.setup.Pool.MaxRate {
		p.paced = time.Time{}
	}
	p.setup = setup
}

func (p *pass) takeControls(ctx workflow.Context) {
	for p.controls.Len() > 0 {
		var change Control
		p.controls.ReceiveAsync(&change)
		p.pool.control(change)
		p.shown = time.Time{}
		if change.holdsRetries() {
			p.interruptRetries()
		}
		if change.changesSettings() {
			p.readSettings(ctx)
		}
	}
}

func (p *pass) scope(stored []string) process.Scope {
	return process.Scope{Run: p.input.Run, Source: p.setup.Source, Overrides: p.pool.controls.Overrides, Stored: stored}
}

func (p *pass) room() int { return max(0, p.setup.Pool.MaxAutorecoveryCount-p.pool.admitted) }

// hasMoreToList is also true with no room left, until it is known whether there is more.
func (p *pass) hasMoreToList() bool {
	return !p.exhausted && (p.room() > 0 || !p.more) && len(p.pool.troubled)-p.pool.inherited < process.MaxStoredTypes
}

// list fetches the next page while this one runs, so that no thread waits for it.
func (p *pass) list(ctx workflow.Context) {
	page := min(1000, 200*p.setup.Pool.BatchSize)
	inFlight := p.setup.Pool.NumberOfThreads * p.setup.Pool.BatchSize
	stocked := len(p.pool.ready) >= 2*inFlight || p.pool.size >= 2*(inFlight+page) || p.pool.sequence.isFull()
	if p.listing || stocked || !p.hasMoreToList() || historyExceeds(ctx, longEvents, longBytes) {
		return
	}
	request := process.ListRequest{
		Scope: p.scope(p.pool.storedTypes()), After: p.input.After, Room: min(page, p.room()),
		Only: p.input.Only, Pending: p.pool.sequence.ids(),
	}
	p.listing = true
	p.events.AddFuture(execute(ctx, infrastructure("the next orphans"), process.ListOrphansActivity, request), func(f workflow.Future) {
		p.listing = false
		var listing process.Listing
		if err := f.Get(ctx, &listing); err != nil {
			p.fail(err)
			return
		}
		p.input.After, p.exhausted, p.more = listing.Next, listing.Done, listing.More
		if p.pool.admitted == 0 && len(p.pool.troubled) > 0 && p.pool.report.ProbeAfter == "" {
			p.pool.report.ProbeAfter = listing.Next
		}
		p.pool.admit(listing)
	})
}

func (p *pass) progress() Progress {
	progress := Progress{
		Counts: p.pool.report.Counts, InPool: p.pool.size, Retrying: p.pool.retries.size(),
		Listing: !p.exhausted && p.room() > 0, OpenBatches: len(p.open), Paused: p.pool.controls.Paused,
	}
	for _, b := range p.open {
		if b.retries.Left > 0 {
			progress.Retrying += len(b.members)
		}
	}
	return progress
}

// show publishes the progress, but not so often that it would fill the history.
// The details are not in the history, so they are renewed before every wait.
func (p *pass) show(ctx workflow.Context) {
	if !p.events.HasPending() {
		workflow.SetCurrentDetails(ctx, p.describe())
	}
	now, resting := workflow.Now(ctx), len(p.open) == 0 && !p.listing // no event may come for long
	if (now.Sub(p.shown) >= 500*time.Millisecond || resting) && (p.pool.size > 0 || p.pool.controls.Paused) {
		p.shown = now
		publish(ctx, p.progress())
	}
}

func (p *pass) report(ctx workflow.Context) process.Report {
	report, execution := p.pool.report, workflow.GetInfo(ctx).WorkflowExecution
	report.WorkflowID, report.RunID, report.EndedAt = execution.ID, execution.RunID, workflow.Now(ctx)
	report.Add(process.Stored, p.pool.tried) // only a pass that was cut short has any
	if report.StoredTypes = p.pool.outages(); len(report.StoredTypes) == 0 {
		report.ProbeAfter = ""
	}
	report.More = !p.exhausted || p.pool.size > 0
	if report.More && p.pool.size == 0 {
		report.Next = p.input.After
	}
	return report
}

func (p *pass) carry(ctx workflow.Context) PassInput {
	p.takeControls(ctx)
	input := p.input
	input.Controls, input.StoredTypes = p.pool.controls, p.pool.outages()
	input.SoFar, input.Admitted, input.GivenUp = p.pool.report, p.pool.admitted, p.pool.givenUp()
	return input
}

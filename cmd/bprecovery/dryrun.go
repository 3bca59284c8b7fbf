package main

import (
	"cmp"
	"context"
	"strconv"

	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

// plan is what a dry run found. Its report supposes that every call succeeds.
type plan struct {
	process.Report
	DryRun    bool             `json:"dryRun"`
	Causes    map[string]int   `json:"causes,omitempty"`
	Processes []worker.Planned `json:"processes"`
}

func (a *app) dryRun(ctx context.Context, d *deployment, drain bool) (err error) {
	p := plan{DryRun: true, Causes: map[string]int{}, Processes: []worker.Planned{}}
	p.Report, err = d.DryRun(ctx, drain, func(planned worker.Planned) error {
		p.Processes = append(p.Processes, planned)
		if planned.Cause != "" {
			p.Causes[planned.Cause]++
		}
		return nil
	})
	if err != nil {
		return err
	}
	if a.json {
		return a.out.json(p)
	}
	p.print(a.out)
	return nil
}

// shownCauses keeps causes that each hold an id or a time from becoming a second list.
const shownCauses = 20

func (p plan) print(out *output) {
	if p.Listed == 0 {
		out.line("Dry run: nothing to recover.")
		return
	}
	if causes := commonestFirst(p.Causes); len(causes) > 0 {
		t := out.table()
		t.row("COUNT", "CAUSE")
		for _, cause := range causes[:min(len(causes), shownCauses)] {
			t.row(strconv.Itoa(p.Causes[cause]), cause)
		}
		t.end()
		if rest := len(causes) - shownCauses; rest > 0 {
			out.line("and %s, which --json gives", count(rest, "other cause", "other causes"))
		}
		out.blank()
	}
	t := out.table()
	t.row("ID", "TYPE", "STEP", "WOULD BE", "WHY")
	for _, planned := range p.Processes {
		t.row(planned.ID, planned.Type, cmp.Or(planned.Step, "-"), string(planned.Outcome), planned.Reason)
	}
	t.end()
	out.blank()
	out.line("Dry run: nothing was changed. Of %s, if every call succeeds: %s.", count(p.Listed, "process", "processes"), p.Summary())
	if p.More {
		out.line("More are waiting beyond maxAutorecoveryCount: --drain takes them too.")
	}
}

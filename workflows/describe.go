package workflows

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/bprecovery/bprecovery/internal/plain"
	"github.com/bprecovery/bprecovery/process"
)

// This file words what the Web UI shows, in Markdown.

// summaryBytes leaves room within the 200 bytes that a summary holds.
const summaryBytes = 150

// shownLines bounds each list in the details.
const shownLines = 20

func name(text string) string { return plain.Markdown(text, 40) }

// describe says what a batch is for, and names as many of its processes as fit.
func (b *batch) describe() string {
	var summary string
	switch {
	case b.mode == process.ModeProbe:
		summary = "Probe " + name(b.test.name) + " with "
	case b.test != nil:
		summary = "Turned away before: "
	case b.retries.Left > 0:
		summary = fmt.Sprintf("Retry after %s (%d left): ", name(b.code), b.retries.Left)
	default:
		summary = "Recover "
	}
	for i, m := range b.members {
		id := name(m.ID)
		if len(summary)+len(id) > summaryBytes {
			return fmt.Sprintf("%s and %d more", summary, len(b.members)-i)
		}
		if i > 0 {
			summary += ", "
		}
		summary += id
	}
	return summary
}

func (p *pass) describe() string {
	progress := p.progress()
	state, total := "Recovering", fmt.Sprint(progress.Listed+progress.InPool)
	if progress.Paused {
		state = "Paused"
	}
	if progress.Listing {
		total = "at least " + total
	}
	text := fmt.Sprintf("**%s: %d of %s done.** %d of %d threads are busy, and %d processes wait for a retry.\n\n",
		state, progress.Listed, total, progress.OpenBatches, p.setup.Pool.NumberOfThreads, progress.Retrying)
	return text + describeCounts(p.pool.report) + describeSwitches(p.pool.controls, p.pool.outages())
}

func describeReport(report process.Report) string {
	text := fmt.Sprintf("**%s**, in %s.", report.Summary(), report.EndedAt.Sub(report.StartedAt).Round(time.Millisecond))
	if report.More {
		text += " More orphans wait for the next pass."
	}
	return text + "\n\n" + describeCounts(report) + describeSwitches(Controls{}, report.StoredTypes)
}

func describeCounts(report process.Report) string {
	var lines []string
	for _, outcome := range process.Outcomes() {
		if n := report.Of(outcome); n > 0 {
			lines = append(lines, fmt.Sprintf("%d %s", n, outcome))
		}
	}
	for _, code := range workflow.DeterministicKeys(report.Faults) {
		lines = append(lines, fmt.Sprintf("%d of the failed ended with %s", report.Faults[code], name(code)))
	}
	return list(lines)
}

func describeSwitches(controls Controls, outages map[string]process.Outage) string {
	var lines []string
	for _, stored := range controls.Stored {
		lines = append(lines, name(stored)+" is stored by an operator")
	}
	for _, stored := range workflow.DeterministicKeys(outages) {
		outage := outages[stored]
		lines = append(lines, fmt.Sprintf("%s is stored after %s, and %d probes have failed", name(stored), name(outage.Code), outage.Probes))
	}
	for _, key := range workflow.DeterministicKeys(controls.Overrides) {
		lines = append(lines, plain.Markdown(key+"="+controls.Overrides[key], 100)+" is set at run time")
	}
	return list(lines)
}

func (r *recovery) describe() string {
	var text string
	switch {
	case r.Controls.Paused:
		text = "**Paused** until `bprecovery resume`."
	case r.RunningPass != "":
		text = fmt.Sprintf("**Pass %d is running.** Its progress is in the child workflow.", r.Passes)
	case r.Setup.Pool.SweepInterval > 0:
		text = fmt.Sprintf("**Watching.** It sweeps every %s.", r.Setup.Pool.SweepInterval)
	default:
		text = "**Waiting** for the signal `startup`, or `bprecovery trigger`."
	}
	if r.LastError != "" {
		text += "\n\nThe last pass could not be made: " + plain.Markdown(r.LastError, 500)
	}
	if r.LastReport != nil {
		text += "\n\nLast pass: " + r.LastReport.Summary() + "."
	}
	return text + "\n\n" + describeSwitches(r.Controls, r.StoredTypes)
}

func list(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	if len(lines) > shownLines {
		lines = append(lines[:shownLines], fmt.Sprintf("and %d more", len(lines)-shownLines))
	}
	return "- " + strings.Join(lines, "\n- ") + "\n"
}

package workflows

import (
	"fmt"
	"slices"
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
		summary = "Probe the stored type " + name(b.test.name) + " with "
	case b.test != nil:
		summary = "Turned away before, and tried again: "
	case b.retries.Left > 0:
		summary = fmt.Sprintf("Retry after %s (retries left: %d): ", b.faults(), b.retries.Left)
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

// faults names the first member's fault, and says whether others differ.
func (b *batch) faults() string {
	first := b.members[0].code
	if slices.ContainsFunc(b.members, func(m member) bool { return m.code != first }) {
		return name(first) + " and other faults"
	}
	return name(first)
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
	var batches []string
	for _, b := range p.open {
		batches = append(batches, b.summary)
	}
	return fmt.Sprintf("**%s: %d of %s processes are done.**\n\n", state, progress.Listed, total) + describeCounts(p.pool.report) +
		section(fmt.Sprintf("Open batches, on %d of %d threads", len(p.open), p.setup.Pool.NumberOfThreads), batches) +
		p.describeRetries() + describeSwitches(p.pool.controls, p.pool.outages())
}

// describeRetries counts by type and fault, in the open batches and in those that wait.
func (p *pass) describeRetries() string {
	type cause struct{ processType, code string }
	var causes []cause
	counts := map[cause]int{}
	for _, b := range slices.Concat(p.open, p.pool.retries) {
		if b.retries.Left == 0 {
			continue
		}
		for _, m := range b.members {
			c := cause{m.Type, m.code}
			if counts[c]++; counts[c] == 1 {
				causes = append(causes, c)
			}
		}
	}
	var lines []string
	for _, c := range causes {
		lines = append(lines, fmt.Sprintf("%d of type %s, after %s", counts[c], name(c.processType), name(c.code)))
	}
	return section("Being retried", lines)
}

func describeReport(report process.Report) string {
	text := fmt.Sprintf("**Ended after %s: %s.**", report.EndedAt.Sub(report.StartedAt).Round(time.Millisecond), report.Summary())
	if report.More {
		text += " More orphans wait for the next pass."
	}
	return text + "\n\n" + describeCounts(report) + describeSwitches(Controls{}, report.StoredTypes)
}

// meaning explains the outcomes whose names do not.
func meaning(outcome process.Outcome) string {
	switch outcome {
	case process.Manual:
		return ": left to a person, in `bprecovery failed list`"
	case process.Failed:
		return ": the causes are in `bprecovery failed list`"
	case process.Stored:
		return ": left for a later pass"
	case process.Blocked:
		return ": behind an earlier process with the same sequence key"
	case process.Skipped:
		return ": changed meanwhile, another recoverer's, or not to be judged"
	default:
		return ""
	}
}

func describeCounts(report process.Report) string {
	var outcomes, faults []string
	for _, outcome := range process.Outcomes() {
		if n := report.Of(outcome); n > 0 {
			outcomes = append(outcomes, fmt.Sprintf("%d %s%s", n, outcome, meaning(outcome)))
		}
	}
	for _, code := range workflow.DeterministicKeys(report.Faults) {
		faults = append(faults, fmt.Sprintf("%d with %s", report.Faults[code], name(code)))
	}
	return section("Outcomes", outcomes) + section("Failed", faults)
}

func describeSwitches(controls Controls, outages map[string]process.Outage) string {
	var stored, changed []string
	for _, processType := range controls.Stored {
		stored = append(stored, name(processType)+", by an operator, until `bprecovery forward`")
	}
	for _, processType := range workflow.DeterministicKeys(outages) {
		outage := outages[processType]
		stored = append(stored, fmt.Sprintf("%s, after %s, until a probe succeeds (%d failed so far)", name(processType), name(outage.Code), outage.Probes))
	}
	for _, key := range workflow.DeterministicKeys(controls.Overrides) {
		changed = append(changed, plain.Markdown(key+"="+controls.Overrides[key], 100))
	}
	return section("Stored types, which are not called", stored) + section("Set at run time", changed)
}

func (r *recovery) describe() string {
	var text string
	switch {
	case r.Controls.Paused:
		text = "**Paused** until `bprecovery resume`."
	case r.RunningPass != "":
		text = fmt.Sprintf("**Pass %d is running.** Its progress is in the User Metadata of the child workflow %s.", r.Passes, plain.Markdown(r.RunningPass, 300))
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

// section is a list under a title, or nothing if the list is empty. It is nested, since the UI sets paragraphs far apart.
func section(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	if len(lines) > shownLines {
		lines = append(lines[:shownLines], fmt.Sprintf("and %d more", len(lines)-shownLines))
	}
	return "- **" + title + ":**\n    - " + strings.Join(lines, "\n    - ") + "\n"
}

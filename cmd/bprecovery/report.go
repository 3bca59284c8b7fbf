package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// report prints a pass's report, and returns errAttention if it calls for an operator.
func (a *app) report(ctx context.Context, d *deployment, report process.Report) error {
	if a.json {
		if err := a.out.json(report); err != nil {
			return err
		}
	} else {
		a.printReport(ctx, d, report)
	}
	if report.NeedsAttention() {
		return errAttention
	}
	return nil
}

func (a *app) printReport(ctx context.Context, d *deployment, r process.Report) {
	a.out.line("%s", headline(r))
	if r.Failed > 0 {
		var faults []string
		for _, code := range commonestFirst(r.Faults) {
			faults = append(faults, fmt.Sprintf("%s (%d)", code, r.Faults[code]))
		}
		a.out.line("Failed: %s.", strings.Join(faults, ", "))
	}
	if r.Manual > 0 {
		a.out.line("Manual: left to a person, with no call.")
	}
	if r.Failed+r.Manual > 0 {
		a.out.line("  `bprecovery failed list` gives each cause, and `bprecovery failed resubmit` tries again.")
	}
	if r.Stored > 0 {
		a.out.line("Stored: they stay where they are, and a later pass finds them again.")
		// Without the status, the report still has the switches that the pass set.
		status, _ := d.Status(ctx)
		switches := describeStored(status.Controls.Stored, r.StoredTypes)
		for _, line := range switches {
			a.out.line("  %s", line)
		}
		if len(switches) == 0 {
			a.out.line("  Their next call is not due yet.")
		}
		if len(r.StoredTypes) > 0 {
			a.out.line("  `bprecovery check` says why an endpoint takes no connection.")
		}
	}
	if r.Blocked > 0 {
		a.out.line("Blocked: each waits for an earlier process with its sequence key. `bprecovery recover --dry-run` names it.")
	}
	if r.Skipped > 0 {
		a.out.line("Skipped: they changed meanwhile, are another recoverer's, or cannot be judged. `bprecovery recover --dry-run` explains those that remain.")
	}
	if r.More {
		a.out.line("More are waiting: `bprecovery recover --drain` recovers them all.")
	}
	// A server that this command runs ends with it.
	if d.server != nil && d.server.joined {
		a.out.line("Web UI: %s", d.server.passURL(r))
	} else {
		a.out.line("Workflow: %s", r.WorkflowID)
	}
}

func headline(r process.Report) string {
	if r.Listed == 0 {
		return "Nothing to recover."
	}
	return fmt.Sprintf("%s in %s: %s.", count(r.Listed, "process", "processes"), r.EndedAt.Sub(r.StartedAt).Round(10*time.Millisecond), r.Summary())
}

// describeStored says, for each stored type, why it is and what ends that.
func describeStored(byOperator []string, outages map[string]process.Outage) []string {
	var lines []string
	for _, name := range byOperator {
		lines = append(lines, name+": stored by an operator, until `bprecovery forward`")
	}
	for _, name := range slices.Sorted(maps.Keys(outages)) {
		if outage := outages[name]; !slices.Contains(byOperator, name) {
			lines = append(lines, fmt.Sprintf("%s: %s since %s, until its service takes a call again", name, outage.Code, moment(outage.Since)))
		}
	}
	return lines
}

func commonestFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b))
	})
}

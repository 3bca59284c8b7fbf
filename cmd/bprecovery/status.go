package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show progress, the last report, switches and each type's retry policy",
		Example: `  bprecovery status
  bprecovery status --json | jq .lastReport`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			return a.with(ctx, needs{readOnly: true, nameSuffices: true}, func(d *deployment) error {
				status, err := d.Status(ctx)
				if err != nil {
					return err
				}
				if a.json {
					return a.out.json(status)
				}
				printState(a.out, status, d.server)
				a.out.blank()
				printPolicies(a.out, status)
				return nil
			})
		},
	}
}

func printState(out *output, s worker.Status, server *localServer) {
	t := out.table()
	defer t.end()
	rows := func(label string, lines ...string) {
		for _, line := range lines {
			t.row(label, line)
			label = ""
		}
	}
	if s.WorkflowID != "" {
		rows("Workflow", s.WorkflowID)
	}
	if server != nil && server.joined {
		rows("Web UI", server.uiURL)
	}
	if s.Workers == 0 {
		rows("Workers", "none: start `bprecovery worker`, or run one pass with `bprecovery recover`")
	} else {
		rows("Workers", fmt.Sprintf("%d seen in the last minute", s.Workers))
	}
	if s.Controls.Paused {
		rows("Paused", "until `bprecovery resume`")
	}
	if s.RunningPass != "" {
		rows("Running pass", s.RunningPass)
	}
	if s.Progress != nil {
		rows("Progress", describeProgress(*s.Progress))
	}
	if r := s.LastReport; r != nil {
		rows("Last pass", moment(r.EndedAt)+"  "+headline(*r))
		if r.More {
			rows("", "It left more for the next pass.")
		}
	} else {
		rows("Last pass", "none by a worker")
	}
	if !s.LastSweep.IsZero() {
		rows("Last sweep", moment(s.LastSweep))
	}
	if s.LastError != "" {
		rows("Last error", s.LastError)
	}
	rows("Stored types", describeStored(s.Controls.Stored, s.StoredTypes)...)
	var changes []string
	for _, key := range slices.Sorted(maps.Keys(s.Controls.Overrides)) {
		changes = append(changes, key+"="+s.Controls.Overrides[key])
	}
	rows("Set at run time", changes...)

	pool := s.Setup.Pool
	pace := fmt.Sprintf("at most %d a pass, %s, batches of %d", pool.MaxAutorecoveryCount, count(pool.NumberOfThreads, "thread", "threads"), pool.BatchSize)
	if pool.MaxRate > 0 {
		pace += fmt.Sprintf(", %g calls a second", pool.MaxRate)
	}
	if pool.SweepInterval > 0 {
		pace += ", a sweep every " + pool.SweepInterval.String()
	}
	rows("Pool", pace)
}

func printPolicies(out *output, s worker.Status) {
	t := out.table()
	t.row("TYPE", "LEVEL", "RETRIES", "ORIGIN", "TIMEOUT", "TRANSACTION", "STORE AFTER")
	for _, name := range slices.Sorted(maps.Keys(s.Setup.Policies)) {
		p := s.Setup.Policies[name]
		if name == process.OtherTypes {
			name = "(default)"
		}
		storeAfter := strconv.Itoa(p.StoreAfter)
		if p.StoreAfter == 0 {
			storeAfter = "never"
		}
		t.row(name, string(p.Level), p.Retry.String(), p.Retry.Origin, p.Timeout.String(), string(p.Transaction), storeAfter)
	}
	t.end()
	if s.LocalSetup {
		out.line("No worker has reported its settings, so the pool and policies are this command's own.")
	}
}

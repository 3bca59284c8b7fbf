package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bprecovery/bprecovery/worker"
)

func (a *app) failedCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "failed",
		Short: "List, show, resubmit or delete failed events",
		Long:  "A failed event is a process that recovery has given up on, or was told to leave to a person.",
		Example: `  bprecovery failed list --since 2h
  bprecovery failed resubmit --cause "HTTP 500"`,
	}
	command.AddCommand(a.failedListCommand(), a.failedShowCommand(), a.resubmitCommand(), a.deleteCommand())
	return command
}

func (a *app) failedListCommand() *cobra.Command {
	var flags filterFlags
	command := &cobra.Command{
		Use:   "list",
		Short: "List failed events",
		Example: `  bprecovery failed list --type payment --since 2h
  bprecovery failed list --json | jq -r '.[].id'`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			filter, err := flags.filter(command)
			if err != nil {
				return err
			}
			ctx := command.Context()
			return a.with(ctx, needs{readOnly: true}, func(d *deployment) error {
				if a.json {
					return a.listAsJSON(ctx, d, filter)
				}
				return a.listAsText(ctx, d, filter)
			})
		},
	}
	flags.addTo(command)
	return command
}

// listAsJSON holds one event at a time. After an error the array stays open, so that no reader takes it for whole.
func (a *app) listAsJSON(ctx context.Context, d *deployment, filter worker.Filter) error {
	before := "["
	for event, err := range d.FailedEvents(ctx, filter) {
		if err != nil {
			return err
		}
		fmt.Fprint(a.out, before)
		if err := a.out.json(event); err != nil {
			return err
		}
		before = ","
	}
	if before == "[" {
		fmt.Fprint(a.out, before)
	}
	a.out.line("]")
	return nil
}

// listedCause is how many bytes of a cause the list shows.
const listedCause = 120

func (a *app) listAsText(ctx context.Context, d *deployment, filter worker.Filter) error {
	t, events := a.out.table(), 0
	for event, err := range d.FailedEvents(ctx, filter) {
		if err != nil {
			return err
		}
		if events++; events == 1 {
			t.row("ID", "TYPE", "FAILED AT", "ATTEMPTS", "CAUSE")
		}
		if len(event.Cause) > listedCause {
			event.Cause = strings.ToValidUTF8(event.Cause[:listedCause], "") + "…"
		}
		t.row(event.ID, event.Type, moment(event.FailedAt), strconv.Itoa(event.Attempts), event.Cause)
	}
	t.end()
	if events == 0 {
		a.out.line("No failed events.")
		return nil
	}
	a.out.blank()
	a.out.line("%s. `bprecovery failed show ID` gives one in full; `resubmit` and `delete` take ids or the same filters.", failedEvents(events))
	return nil
}

func failedEvents(n int) string { return count(n, "failed event", "failed events") }

func (a *app) failedShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show ID",
		Short:   "Show one failed event, with its whole cause",
		Example: "  bprecovery failed show 1042",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, ids []string) error {
			ctx := command.Context()
			return a.with(ctx, needs{readOnly: true}, func(d *deployment) error {
				for event, err := range d.FailedEvents(ctx, worker.Filter{IDs: ids}) {
					if err != nil {
						return err
					}
					return a.show(event)
				}
				return notFailed(ids)
			})
		},
	}
}

func (a *app) show(event worker.FailedEvent) error {
	if a.json {
		return a.out.json(event)
	}
	t := a.out.table()
	t.row("Id", event.ID)
	t.row("Type", event.Type)
	t.row("Last step", cmp.Or(event.Step, "-"))
	t.row("Failed at", moment(event.FailedAt))
	t.row("Attempts", strconv.Itoa(event.Attempts))
	t.row("Idempotency key", cmp.Or(event.IdempotencyKey, "-"))
	t.row("Pass", cmp.Or(event.Pass, "-"))
	t.row("Cause", event.Cause)
	t.end()
	return nil
}

// namedIDs is how many ids an error names.
const namedIDs = 100

func notFailed(ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	names := fmt.Sprintf("%q", ids[:min(len(ids), namedIDs)])
	names = names[1 : len(names)-1]
	if len(ids) > namedIDs {
		names += fmt.Sprintf(" and %d more", len(ids)-namedIDs)
	}
	return fmt.Errorf("not a failed event: %s; `bprecovery failed list` gives those that are", names)
}

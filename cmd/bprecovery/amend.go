package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

func (a *app) resubmitCommand() *cobra.Command {
	var chosen selection
	var how process.Resubmission
	command := &cobra.Command{
		Use:   "resubmit [ID...]",
		Short: "Try failed events again",
		Long:  "Restores each process's state, clears its counts and asks for a pass. It needs ids, --all or a filter.",
		Example: `  bprecovery failed resubmit 1042 1043
  bprecovery failed resubmit --type payment --cause "HTTP 500"
  bprecovery failed resubmit 1042 --restart --as refund`,
		Args: arguments(0, unlimited),
		RunE: func(command *cobra.Command, ids []string) error {
			if err := refuseEmpty(command, "as"); err != nil {
				return err
			}
			if how.As != "" && !how.Restart {
				return usage("--as needs --restart: a process can change its type only by beginning again")
			}
			return a.amend(command, chosen, ids, "Resubmitted", func(d *deployment, ids []string) ([]string, string, error) {
				done, err := d.Resubmit(command.Context(), ids, how)
				if d.settings.Source == config.SourceTemporal {
					return done, "They are running again.", err
				}
				return done, nextPass, err
			})
		},
	}
	chosen.addTo(command)
	command.Flags().BoolVar(&how.Restart, "restart", false, "begin again from the document, whatever the level")
	command.Flags().StringVar(&how.As, "as", "", "with --restart, begin as this `TYPE`")
	return command
}

func (a *app) deleteCommand() *cobra.Command {
	var chosen selection
	command := &cobra.Command{
		Use:   "delete [ID...]",
		Short: "Give failed events up for good",
		Long:  "Leaves a tombstone, so that the process does not come back unless it makes progress. It needs ids, --all or a filter.",
		Example: `  bprecovery failed delete 1042
  bprecovery failed delete --type newsletter`,
		Args: arguments(0, unlimited),
		RunE: func(command *cobra.Command, ids []string) error {
			return a.amend(command, chosen, ids, "Deleted", func(d *deployment, ids []string) ([]string, string, error) {
				done, err := d.Delete(command.Context(), ids)
				return done, "They come back only if they make progress.", err
			})
		},
	}
	chosen.addTo(command)
	return command
}

// selection is the flags that, with the ids, say which failed events are meant.
type selection struct {
	filterFlags
	all bool
}

func (s *selection) addTo(command *cobra.Command) {
	s.filterFlags.addTo(command)
	command.Flags().BoolVar(&s.all, "all", false, "every failed event that the filters leave, in place of ids")
}

// amendment is the result of resubmit and delete.
type amendment struct {
	IDs []string `json:"ids"`
	// Unknown holds the given ids that are no failed event.
	Unknown []string `json:"unknown"`
}

// amend has change act on the selected ids. It returns those that it changed, and what happens to them next.
func (a *app) amend(command *cobra.Command, chosen selection, ids []string, verb string, change func(*deployment, []string) ([]string, string, error)) error {
	filter, err := chosen.filter(command)
	switch {
	case err != nil:
		return err
	case len(ids) > 0 && chosen.all:
		return usage("give ids or --all, not both")
	case len(ids) == 0 && !chosen.all && !chosen.given():
		return usage("say which failed events: give their ids, --all, or --type, --since or --cause")
	}
	filter.IDs = slices.Compact(slices.Sorted(slices.Values(ids)))
	ctx := command.Context()
	return a.with(ctx, needs{}, func(d *deployment) error {
		selected, unknown := filter.IDs, []string{}
		if chosen.all || chosen.given() {
			if selected, unknown, err = narrow(ctx, d, filter); err != nil {
				return err
			}
		}
		done, next, err := change(d, selected)
		if err != nil && len(done) == 0 && !a.json {
			return err
		}
		if err == nil {
			unknown = append(unknown, without(without(filter.IDs, done), without(filter.IDs, selected))...)
		}
		switch {
		case a.json:
			err = errors.Join(err, a.out.json(amendment{IDs: append([]string{}, done...), Unknown: unknown}))
		case len(done) == 0:
			a.out.line("%s nothing: no failed event matches.", verb)
		default:
			a.out.line("%s %s. %s", verb, failedEvents(len(done)), next)
		}
		return errors.Join(err, notFailed(unknown))
	})
}

// narrow returns the ids that the filter selects, and those of its own ids that are no failed event at all.
func narrow(ctx context.Context, d *deployment, filter worker.Filter) (selected, unknown []string, err error) {
	if selected, err = failedIDs(ctx, d, filter); err != nil {
		return nil, nil, err
	}
	unknown = without(filter.IDs, selected)
	if len(unknown) == 0 {
		return selected, unknown, nil
	}
	filteredOut, err := failedIDs(ctx, d, worker.Filter{IDs: unknown})
	return selected, without(unknown, filteredOut), err
}

func failedIDs(ctx context.Context, d *deployment, filter worker.Filter) (ids []string, err error) {
	for event, err := range d.FailedEvents(ctx, filter) {
		if err != nil {
			return nil, err
		}
		ids = append(ids, event.ID)
	}
	return ids, nil
}

func without(ids, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(append([]string{}, ids...), func(id string) bool {
		_, found := slices.BinarySearch(others, id)
		return found
	})
}

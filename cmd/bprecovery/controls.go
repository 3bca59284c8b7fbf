package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/config"
)

// control makes a change, and prints done, or as JSON all that operators have now set.
func (a *app) control(ctx context.Context, done string, change func(*deployment) error) error {
	return a.with(ctx, needs{nameSuffices: true}, func(d *deployment) error {
		if err := change(d); err != nil {
			return err
		}
		status, err := d.Status(ctx)
		if err != nil {
			return fmt.Errorf("the change was made, but cannot be read back: %w", err)
		}
		// With a mistyped name, or from another folder, the change would otherwise seem to have reached them.
		if status.Workers == 0 {
			a.log.Warn("no worker is running here: if yours is, check that it has the same TEMPORAL_ADDRESS, dataDir and name", zap.String("workflow", status.WorkflowID))
		}
		if a.json {
			return a.out.json(status.Controls)
		}
		a.out.line("%s", done)
		return nil
	})
}

func (a *app) pauseCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "pause",
		Short:   "Hold new batches, also over restarts",
		Example: "  bprecovery pause",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			return a.control(ctx, "Paused: open batches finish, and no new one starts until `bprecovery resume`.",
				func(d *deployment) error { return d.Pause(ctx) })
		},
	}
}

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "resume",
		Short:   "Release what pause holds",
		Example: "  bprecovery resume",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			return a.control(ctx, "Resumed.", func(d *deployment) error { return d.Resume(ctx) })
		},
	}
}

func (a *app) setCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "set KEY=VALUE...",
		Short: "Change pool and retry settings at run time",
		Long: `Changes pool and retry settings for every worker, with no restart. A change wins over
files and variables, and stays until unset. If one is wrong, none is made.`,
		Example: `  bprecovery set numberOfThreads=20 maxRate=50
  bprecovery set module.billing.asyncRetryCount=4`,
		Args: arguments(1, unlimited),
		RunE: func(command *cobra.Command, args []string) error {
			changes, err := config.ParseChanges(args)
			if err != nil {
				return err
			}
			ctx := command.Context()
			return a.control(ctx, "Set until `bprecovery unset`: "+strings.Join(slices.Sorted(maps.Keys(changes)), ", ")+".",
				func(d *deployment) error { return d.Set(ctx, args...) })
		},
	}
}

func (a *app) unsetCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "unset KEY...",
		Short:   "Take back run-time changes",
		Example: "  bprecovery unset numberOfThreads maxRate",
		Args:    arguments(1, unlimited),
		RunE: func(command *cobra.Command, args []string) (err error) {
			keys := make([]string, len(args))
			for i, arg := range args {
				if keys[i], err = config.RuntimeKey(arg); err != nil {
					return err
				}
			}
			ctx := command.Context()
			return a.control(ctx, "Back to each worker's own value: "+strings.Join(keys, ", ")+".",
				func(d *deployment) error { return d.Unset(ctx, keys...) })
		},
	}
}

func (a *app) storeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "store TYPE",
		Short:   "Leave a type's processes where they are, also over restarts",
		Example: "  bprecovery store payment",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			return a.control(ctx, "Processes of the type "+args[0]+" are stored until `bprecovery forward`.",
				func(d *deployment) error { return d.Store(ctx, args[0]) })
		},
	}
}

func (a *app) forwardCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "forward TYPE",
		Short:   "Send a stored type's processes on",
		Example: "  bprecovery forward payment",
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			return a.control(ctx, "Processes of the type "+args[0]+" are forwarded. "+nextPass,
				func(d *deployment) error { return d.Forward(ctx, args[0]) })
		},
	}
}

const nextPass = "A running worker takes them now; with none, run `bprecovery recover`."

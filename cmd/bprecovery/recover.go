package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

func (a *app) recoverCommand() *cobra.Command {
	var dryRun, drain bool
	command := &cobra.Command{
		Use:   "recover",
		Short: "Run one pass, print its report and leave nothing running",
		Long: `Runs one pass of at most maxAutorecoveryCount processes. It needs no worker, is safe
beside workers, and honours pause and store. SIGINT or SIGTERM settles the started
calls and prints the report so far.`,
		Example: `  bprecovery recover --dry-run
  bprecovery recover --drain --set maxRate=50
  bprecovery recover --set source=temporal --set "temporal.query=ExecutionStatus='Failed'" --dry-run`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			return a.with(ctx, needs{readOnly: dryRun, calls: true}, func(d *deployment) error {
				status, err := d.Status(ctx)
				if err != nil {
					return err
				}
				a.warnOfHidden(d, status.Controls.Overrides)
				if dryRun {
					return a.dryRun(ctx, d, drain)
				}
				return a.recover(ctx, d, drain)
			})
		},
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "list what would happen to each process and why, and change nothing")
	command.Flags().BoolVar(&drain, "drain", false, "repeat while runnable work remains")
	return command
}

func (a *app) recover(ctx context.Context, d *deployment, drain bool) error {
	defer a.announceStop(ctx)()
	show, end := a.progress()
	report, err := d.Recover(ctx, worker.RecoverOptions{Drain: drain, Progress: show})
	end()
	if errors.Is(err, process.ErrInUse) {
		return fmt.Errorf("%w: `bprecovery trigger` asks that program for a pass", err)
	}
	if err != nil && report.WorkflowID == "" {
		return err
	}
	printed := a.report(ctx, d, report)
	if err != nil {
		return err
	}
	return printed
}

func (a *app) triggerCommand() *cobra.Command {
	var deadNode string
	var wait bool
	command := &cobra.Command{
		Use:   "trigger",
		Short: "Ask the running workers for a pass",
		Long: `Asks the running workers for a pass. Triggers that come during a pass merge into one more.

--dead-node makes orphans of all that a node last changed before now, without waiting
for sql.staleAfter. Be sure that it is dead: work that it is still doing would be repeated.`,
		Example: `  bprecovery trigger --wait
  bprecovery trigger --dead-node app-3`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := refuseEmpty(command, "dead-node"); err != nil {
				return err
			}
			ctx := command.Context()
			return a.with(ctx, needs{readOnly: true, nameSuffices: deadNode == ""}, func(d *deployment) error {
				return a.trigger(ctx, d, deadNode, wait)
			})
		},
	}
	command.Flags().StringVar(&deadNode, "dead-node", "", "first declare dead the node with this `NAME` in sql.ownerColumn")
	command.Flags().BoolVar(&wait, "wait", false, "wait for the pass, and print its report")
	return command
}

func (a *app) trigger(ctx context.Context, d *deployment, deadNode string, wait bool) error {
	if deadNode != "" {
		if err := d.DeclareDead(ctx, deadNode); err != nil {
			return err
		}
		a.log.Info(fmt.Sprintf("the node %q is declared dead: the next pass recovers what it left", deadNode))
	}
	if d.temporal == nil {
		return worker.ErrNoWorker
	}
	pass, err := d.Trigger(ctx)
	if err != nil {
		return err
	}
	if !wait {
		if a.json {
			return a.out.json(map[string]string{"workflowId": pass})
		}
		a.out.line("Asked for the pass %s. `bprecovery status` follows it.", pass)
		return nil
	}
	show, end := a.progress()
	report, err := d.Wait(ctx, pass, show)
	end()
	if err != nil {
		return err
	}
	return a.report(ctx, d, report)
}

package main

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/internal/metrics"
	"github.com/bprecovery/bprecovery/worker"
)

func (a *app) workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "worker",
		Short: "Recover at start-up, on a signal and every sweepInterval, until stopped",
		Long: `Runs until SIGINT or SIGTERM, and then settles the calls that it has started. A
second signal ends it at once. It waits for a database or a Temporal server that is
down. Any number of workers on one Temporal server share the batches.`,
		Example: `  bprecovery worker --config /etc/bprecovery
  TEMPORAL_ADDRESS=temporal:7233 bprecovery worker --set metricsAddress=:9090`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if err := a.work(ctx); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		},
	}
}

func (a *app) work(ctx context.Context) error {
	settings, err := a.settings()
	if err != nil {
		return err
	}
	if settings.Node != "" {
		a.log.Warn("node is ignored: it is for the plugin inside the application; `bprecovery trigger --dead-node` declares a node dead")
	}
	n := needs{lasting: true, calls: true}
	var running atomic.Pointer[worker.Plugin]
	if settings.MetricsAddress != "" {
		server, err := metrics.Serve(settings.MetricsAddress, a.log, func(ctx context.Context) error {
			if plugin := running.Load(); plugin != nil {
				return plugin.Ready(ctx)
			}
			return errors.New("recovery is waiting for its source or for Temporal")
		})
		if err != nil {
			return err
		}
		defer server.Close()
		n.metrics = server.Handler
		a.log.Info("serving /metrics, /healthz and /readyz", zap.String("address", server.Address))
	}
	return a.withSettings(ctx, settings, n, func(d *deployment) error {
		// Run meets the same faults, and knows which to wait for.
		looking, cancel := context.WithTimeout(ctx, startPatience)
		if status, err := d.Status(looking); err == nil {
			a.warnOfHidden(d, status.Controls.Overrides)
		}
		cancel()
		defer a.announceStop(ctx)()
		plugin := worker.New(d.temporal, d.options)
		running.Store(plugin)
		return plugin.Run(ctx)
	})
}

// announceStop says, when ctx ends, why the command does not end yet.
func (a *app) announceStop(ctx context.Context) (cancel func() bool) {
	return context.AfterFunc(ctx, func() {
		a.log.Info("stopping once the started calls are settled; a second signal stops at once")
	})
}

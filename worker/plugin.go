package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/internal/wait"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/workflows"
)

// Plugin runs recovery beside a Temporal worker, on a task queue and with slots
// of its own. Put it in one worker's Options.Plugins: it starts and stops with
// that worker. A program with no worker calls Run.
//
// A wrong setting fails the worker's start. A source that is only down does
// not: recovery waits for it, and says so.
type Plugin struct {
	sdkworker.PluginBase
	client  client.Client
	options Options
	polling atomic.Bool
	// stop ends a run that StartWorker began, and waits for it.
	stop atomic.Pointer[func()]
}

// New returns the plugin. It does no I/O.
func New(c client.Client, options Options) *Plugin {
	return &Plugin{client: c, options: options.withDefaults()}
}

// Name implements the SDK's worker.Plugin.
func (*Plugin) Name() string { return "bprecovery" }

// StartWorker implements the SDK's worker.Plugin.
func (p *Plugin) StartWorker(ctx context.Context, options sdkworker.PluginStartWorkerOptions, next func(context.Context, sdkworker.PluginStartWorkerOptions) error) error {
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	stop := func() { cancel(); <-ended }
	if !p.stop.CompareAndSwap(nil, &stop) {
		cancel()
		return errors.New("bprecovery: the plugin is already running in another worker")
	}
	begun := make(chan error, 2)
	go func() {
		defer close(ended)
		err := p.run(running, sync.OnceFunc(func() { begun <- nil }))
		if err != nil {
			p.options.Logger.Error("recovery has stopped", zap.Error(err))
			err = fmt.Errorf("bprecovery: %w", err)
		}
		begun <- err
	}()
	err := <-begun
	if err == nil {
		err = next(ctx, options)
	}
	if err != nil {
		p.end()
	}
	return err
}

// StopWorker implements the SDK's worker.Plugin. It returns once the started calls are settled.
func (p *Plugin) StopWorker(ctx context.Context, options sdkworker.PluginStopWorkerOptions, next func(context.Context, sdkworker.PluginStopWorkerOptions)) {
	p.end()
	next(ctx, options)
}

func (p *Plugin) end() {
	if stop := p.stop.Swap(nil); stop != nil {
		(*stop)()
	}
}

// Run recovers until ctx ends, and then returns nil once the started calls are
// settled. It waits for a source or a Temporal server that is down.
func (p *Plugin) Run(ctx context.Context) error { return p.run(ctx, func() {}) }

// run calls begun when recovery is running, or is waiting for something that is down.
func (p *Plugin) run(ctx context.Context, begun func()) error {
	if err := p.options.validate(); err != nil {
		return err
	}
	var identity string
	err := p.waitFor(ctx, "the source", begun, func(ctx context.Context) (err error) {
		identity, err = p.options.open(ctx, process.ReadWrite)
		return err
	})
	if err != nil || ctx.Err() != nil {
		return err
	}
	recovery := recovery{client: p.client, id: p.options.queue(identity), converter: p.options.DataConverter}
	node := newNode(p.options, recovery)
	if err := p.waitFor(ctx, "the source", begun, node.hold); err != nil || ctx.Err() != nil {
		return err
	}
	defer node.keep(ctx)()

	var r *runner
	err = p.waitFor(ctx, "Temporal", begun, func(ctx context.Context) (err error) {
		if r == nil {
			r, err = startRunner(p.client, p.options, identity, recovery.id)
		}
		if err != nil {
			return err
		}
		return recovery.signal(ctx, workflows.StartupSignal, nil)
	})
	if r != nil {
		defer r.stop()
	}
	if err != nil || ctx.Err() != nil {
		return err
	}
	p.polling.Store(true)
	defer p.polling.Store(false)
	begun()
	p.announce(ctx, recovery)
	if p.options.Metrics != nil {
		r.repeat(censusInterval, func(ctx context.Context) { takeCensus(ctx, r.activities, recovery, p.options.Metrics) })
	}
	select {
	case <-ctx.Done():
		return nil
	case <-r.alive.Done():
		return context.Cause(r.alive)
	}
}

// waitFor tries until it succeeds, fails for good, or ctx ends, which is no error.
func (p *Plugin) waitFor(ctx context.Context, what string, waiting func(), try func(context.Context) error) error {
	var err error
	said := false
	_ = wait.Until(ctx, 0, func(attempt context.Context) bool { // its only error is ctx's
		if err = try(attempt); ctx.Err() != nil || err == nil || isLasting(err) {
			return true
		}
		if !said {
			said = true
			p.options.Logger.Warn(what+" is not answering: recovery waits for it", zap.Error(err))
			waiting()
		}
		return false
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// isLasting reports whether an error is one that waiting will not mend.
func isLasting(err error) bool {
	_, wrong := errors.AsType[*process.SettingError](err)
	_, noNamespace := errors.AsType[*serviceerror.NamespaceNotFound](err)
	_, denied := errors.AsType[*serviceerror.PermissionDenied](err)
	return wrong || noNamespace || denied || errors.Is(err, process.ErrInUse)
}

// announce says that recovery runs, and what operators have set that no file shows.
func (p *Plugin) announce(ctx context.Context, recovery recovery) {
	log := p.options.Logger
	log.Info("recovery is running", zap.String("workflow", recovery.id))
	status, err := recovery.status(ctx)
	if err != nil {
		return
	}
	if status.Controls.Paused {
		log.Warn("recovery is paused until `bprecovery resume`")
	}
	if len(status.Controls.Stored) > 0 {
		log.Warn("these types are stored until `bprecovery forward`", zap.Strings("types", status.Controls.Stored))
	}
	if len(status.Controls.Overrides) > 0 {
		log.Info("these settings are set at run time, until `bprecovery unset`", zap.Any("settings", status.Controls.Overrides))
	}
}

// Ready returns nil while recovery is running, and its source and Temporal answer.
func (p *Plugin) Ready(ctx context.Context) error {
	if !p.polling.Load() {
		return errors.New("recovery is not running")
	}
	// Renewing no claims is the least that every source can be asked to do.
	if err := p.options.Source.Renew(ctx, "", nil); err != nil {
		return errors.New("the source is not answering")
	}
	if _, err := p.client.CheckHealth(ctx, nil); err != nil {
		return errors.New("the Temporal server is not answering")
	}
	return nil
}

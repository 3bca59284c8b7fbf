// Package activities lists, recovers and retries processes, for every source
// and target. It gives the records their meaning: claims, counts, calls in
// doubt and failed events.
package activities

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/internal/wait"
	"github.com/bprecovery/bprecovery/process"
)

// Options are what the activities work with. All are required.
type Options struct {
	// Source is open, and Identity is what its Open returned.
	Source   process.Source
	Identity string
	// Settings returns this worker's settings with the run-time changes laid over them.
	Settings func(process.Overrides) (process.Settings, error)
	Logger   *zap.Logger
	Metrics  client.MetricsHandler
}

// Activities holds what the batches of one worker share.
type Activities struct {
	source   process.Source
	sourceID string
	settings func(process.Overrides) (process.Settings, error)
	log      *zap.Logger
	metrics  *metrics

	outage  outage
	streaks streaks
	floor   floor

	running  atomic.Int32
	stopping context.Context
	stop     context.CancelFunc
}

// New returns the activities of one worker.
func New(options Options) *Activities {
	a := &Activities{
		source:   options.Source,
		sourceID: process.Digest(options.Identity),
		settings: options.Settings,
		log:      options.Logger,
		metrics:  newMetrics(options.Metrics),
		outage:   outage{log: options.Logger},
	}
	a.stopping, a.stop = context.WithCancel(context.Background())
	return a
}

// Register adds the activities to a worker.
func (a *Activities) Register(w worker.ActivityRegistry) {
	w.RegisterActivityWithOptions(a.readSettings, activity.RegisterOptions{Name: process.ReadSettingsActivity})
	w.RegisterActivityWithOptions(guarded(a, a.listOrphans), activity.RegisterOptions{Name: process.ListOrphansActivity})
	w.RegisterActivityWithOptions(guarded(a, a.recoverBatch), activity.RegisterOptions{Name: process.RecoverBatchActivity})
	w.RegisterActivityWithOptions(guarded(a, a.retryBatch), activity.RegisterOptions{Name: process.RetryBatchActivity})
	w.RegisterActivityWithOptions(guarded(a, a.Amend), activity.RegisterOptions{Name: process.AmendActivity})
}

// Stop starts no more calls. Those that have started finish and are settled.
func (a *Activities) Stop() { a.stop() }

// Idle reports whether no activity is running.
func (a *Activities) Idle() bool { return a.running.Load() == 0 }

// Scope returns the scope for a use of this source outside a pass.
func (a *Activities) Scope(overrides process.Overrides, stored []string) process.Scope {
	return process.Scope{Source: a.sourceID, Overrides: overrides, Stored: stored}
}

func (a *Activities) readSettings(_ context.Context, overrides process.Overrides) (process.Setup, error) {
	settings, err := a.settings(overrides)
	if err != nil {
		return process.Setup{}, forHistory(err)
	}
	return process.Setup{Source: a.sourceID, Pool: settings.Pool(), Policies: settings.Policies()}, nil
}

var errOtherSource = errors.New("this worker has another source")

// enter returns the settings for work in a scope, if that work is this worker's to do.
func (a *Activities) enter(scope process.Scope) (process.Settings, error) {
	if scope.Source != a.sourceID {
		return process.Settings{}, errOtherSource
	}
	return a.settings(scope.Overrides)
}

// otherSourceAttempts is how often an activity looks for a worker with its source.
const otherSourceAttempts = 10

// guarded makes an activity of do: it heartbeats, ends its context when the
// worker is stopping, and lets no foreign error text into history.
func guarded[Argument, Result any](a *Activities, do func(context.Context, Argument) (Result, error)) func(context.Context, Argument) (Result, error) {
	return func(ctx context.Context, argument Argument) (Result, error) {
		a.running.Add(1)
		defer a.running.Add(-1)
		defer every(time.Second, func() { activity.RecordHeartbeat(ctx) })()
		untilStop, cancel := until(ctx, a.stopping)
		defer cancel()
		result, err := do(untilStop, argument)
		if errors.Is(err, errOtherSource) && activity.GetInfo(ctx).Attempt >= otherSourceAttempts {
			err = &process.SettingError{Key: "name", Problem: "is shared by workers with different sources: give each source a name of its own"}
		}
		return result, forHistory(err)
	}
}

func forHistory(err error) error {
	if setting, ok := errors.AsType[*process.SettingError](err); ok {
		return temporal.NewNonRetryableApplicationError(setting.Error(), process.SettingErrorType, nil, setting)
	}
	switch {
	case err == nil, temporal.IsApplicationError(err), errors.Is(err, errOtherSource):
		return err
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted")
	default:
		return errors.New(process.AsFault(err).Code)
	}
}

// until returns a context that also ends when end does.
func until(ctx, end context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if end.Err() != nil {
		cancel()
	}
	release := context.AfterFunc(end, cancel)
	return ctx, func() { release(); cancel() }
}

// lingerAfterStop is how long a stopping worker tries to commit an outcome. After
// that the call is in doubt, as after a crash.
const lingerAfterStop = 20 * time.Second

// lingering returns a context for settling, which outlives ctx: it ends only some time after Stop.
func (a *Activities) lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	release := context.AfterFunc(a.stopping, func() {
		wait.For(ctx, lingerAfterStop)
		cancel()
	})
	return ctx, func() { release(); cancel() }
}

// every calls do at each interval, until the returned function is called.
func every(interval time.Duration, do func()) (stop func()) {
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				do()
			}
		}
	}()
	return func() { close(done) }
}

// Package worker is bprecovery for Go programs: a plugin for the Temporal worker
// that a program already has, and the Client behind the operators' commands.
// It links neither the Temporal server nor a SQL driver.
package worker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/bprecovery/bprecovery/activities"
	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/journalsource"
)

// Options describe one deployment of recovery. Only Source is required.
type Options struct {
	// Source is where processes are found.
	Source process.Source
	// Target brings back the processes of every type that Settings gives no
	// other. With no target, processes are parked as failed events. A source
	// that is its own target needs none.
	Target process.Target
	// Settings hold the pool and the retry policies.
	Settings process.Settings

	// Name makes the workflow id and task queue "bprecovery-<Name>". The default
	// is derived from the source, which must then be up for every command.
	Name string
	// Node is this application's own name in the source's owner column. With it,
	// the rows that an earlier instance left are recovered as soon as that
	// instance is gone, without waiting until they are stale. Two instances that
	// are meant to run side by side need different names.
	Node string

	// Logger defaults to one that writes to standard error, from level info.
	Logger *zap.Logger
	// Metrics receives the bprecovery_* metrics. Give it the handler of your
	// Temporal client. Default: none, and the backlog is then not counted either.
	Metrics client.MetricsHandler
	// DataConverter must be your Temporal client's, if that is not the default one.
	DataConverter converter.DataConverter
}

func (o Options) withDefaults() Options {
	if o.Target == nil {
		o.Target, _ = o.Source.(process.Target)
	}
	if o.Settings.Defaults.Target == nil {
		o.Settings.Defaults.Target = o.Target
	}
	if o.Logger == nil {
		encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
		o.Logger = zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), zap.InfoLevel)).Named("bprecovery")
	}
	if o.DataConverter == nil {
		o.DataConverter = converter.GetDefaultDataConverter()
	}
	return o
}

func (o Options) validate() error {
	var problems []error
	if o.Source == nil {
		problems = append(problems, &process.SettingError{Key: "source", Problem: "is not set: give Options.Source one, such as sqlsource.New"})
	}
	if _, ok := o.Source.(process.NodeSource); o.Node != "" && !ok {
		problems = append(problems, errNoNodes)
	}
	return errors.Join(append(problems, config.Validate(o.Settings))...)
}

var errNoNodes = &process.SettingError{Key: "source", Problem: "has no nodes: only a SQL table with sql.ownerColumn has"}

// slowOpening is how long a source may take to open before that is said.
const slowOpening = 5 * time.Second

// open opens the source, and says what a recovery log was found to hold.
func (o Options) open(ctx context.Context, access process.Access) (string, error) {
	directory, isLog := o.Source.(*journalsource.Directory)
	held := false
	if isLog {
		_, held = directory.Opening()
	}
	defer time.AfterFunc(slowOpening, func() {
		o.Logger.Warn("still waiting for the source: in a database, the cause may be a lock on the table, such as that of an ALTER TABLE")
	}).Stop()
	identity, err := o.Source.Open(ctx, access)
	if isLog && !held && err == nil {
		if opening, held := directory.Opening(); held {
			o.Logger.Info(opening.String())
		}
	}
	return identity, err
}

// queue is the task queue, and the id of the Recovery workflow.
func (o Options) queue(identity string) string {
	if o.Name != "" {
		return "bprecovery-" + o.Name
	}
	kind, _, _ := strings.Cut(identity, " ")
	return fmt.Sprintf("bprecovery-%.8s-%.6x", kind, sha256.Sum256([]byte(identity)))
}

func (o Options) activities(identity string) *activities.Activities {
	metrics := o.Metrics
	if metrics == nil {
		metrics = client.MetricsNopHandler
	}
	return activities.New(activities.Options{
		Source: o.Source, Identity: identity, Logger: o.Logger, Metrics: metrics,
		Settings: func(overrides process.Overrides) (process.Settings, error) {
			return config.Override(o.Settings, overrides)
		},
	})
}

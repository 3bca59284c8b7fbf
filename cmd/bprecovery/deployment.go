package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/internal/database"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

// startPatience is how long the database, or Temporal, gets to answer at start-up.
const startPatience = 4 * time.Second

// noTemporal lets a workflow target be made for a command that only reads, and so calls no target.
var noTemporal client.Client = struct{ client.Client }{}

// needs says what a command asks of its deployment. The zero value is a
// command that ends by itself, uses the source, and may change things.
type needs struct {
	// readOnly creates no dataDir. Where there is none, no operator has set anything.
	readOnly bool
	// nameSuffices leaves the source alone if the setting name says which workflow is meant.
	nameSuffices bool
	// calls says that it calls targets, or shows what would be called.
	calls bool
	// lasting waits for servers that are down, and logs each pass.
	lasting bool
	metrics client.MetricsHandler
}

// deployment is the settings, with connections to all that they name.
type deployment struct {
	*worker.Client
	settings *config.Config
	options  worker.Options
	// temporal is nil for a read-only command that found no dataDir.
	temporal client.Client
	// server is nil unless the embedded one is used.
	server *localServer

	closers []func() error
}

// with runs do on the deployment that the local settings describe.
func (a *app) with(ctx context.Context, n needs, do func(*deployment) error) error {
	settings, err := a.settings()
	if err != nil {
		return err
	}
	return a.withSettings(ctx, settings, n, do)
}

func (a *app) withSettings(ctx context.Context, settings *config.Config, n needs, do func(*deployment) error) error {
	d := &deployment{settings: settings}
	defer a.close(d)
	if err := a.connect(ctx, d, n); err != nil {
		return err
	}
	return do(d)
}

func (a *app) close(d *deployment) {
	_ = a.out.Flush() // the result does not wait for the server to stop; execute reports the error
	for _, closer := range slices.Backward(d.closers) {
		if err := closer(); err != nil {
			a.log.Warn("could not close in order", zap.Error(err))
		}
	}
}

// connect goes from the checks that cost least to the steps that create something.
func (a *app) connect(ctx context.Context, d *deployment, n needs) error {
	settings := d.settings
	byName := n.nameSuffices && settings.Name != ""
	sourceErr := settings.CheckSource()
	if sourceErr != nil && !byName {
		return sourceErr
	}
	if err := settings.CheckLevels(); err != nil && n.calls {
		return err
	}
	temporal, err := temporalOptions(settings.TemporalEnv, settings.Source)
	if err != nil {
		return err
	}

	var db *sql.DB
	if settings.Source == config.SourceSQL && !byName {
		if db, err = database.Open(settings.SQL.URL.Reveal(), settings.Settings.Pool().NumberOfThreads); err != nil {
			return err
		}
		d.closers = append(d.closers, db.Close)
		if err := a.reach(ctx, n, func() error { return reachDatabase(ctx, db) }); err != nil {
			if n.nameSuffices {
				err = fmt.Errorf("%w\nwhere the workers and this command have the setting `name`, it needs no database", err)
			}
			return err
		}
	}
	if temporal.HostPort == "" && !byName {
		if err := a.checkSource(ctx, settings, db, n); err != nil {
			return err
		}
	}
	if err := a.connectTemporal(ctx, d, temporal, n); err != nil {
		return err
	}
	if d.server != nil {
		verb := "started"
		if d.server.joined {
			verb = "joined"
		}
		a.log.Info("TEMPORAL_ADDRESS is not set: "+verb+" the embedded Temporal server",
			zap.String("address", d.server.address), zap.String("ui", d.server.uiURL), zap.String("dataDir", settings.DataDir))
	}

	d.options = worker.Options{Settings: settings.Settings, Name: settings.Name, Logger: a.log}
	if sourceErr == nil {
		if d.options, err = worker.FromConfig(settings, cmp.Or(d.temporal, noTemporal), db, a.log); err != nil {
			return err
		}
	}
	if source, ok := d.options.Source.(io.Closer); ok {
		d.closers = append(d.closers, source.Close)
	}
	// The command is never the application. With the application's node from a
	// shared file, it would declare that node dead while it works.
	d.options.Node, d.options.Metrics = "", n.metrics
	d.Client = worker.NewClient(d.temporal, d.options)
	return nil
}

// checkSource finds a wrong setting before the embedded server has made its files.
func (a *app) checkSource(ctx context.Context, settings *config.Config, db *sql.DB, n needs) error {
	options, err := worker.FromConfig(settings, noTemporal, db, a.log)
	if err != nil {
		return err
	}
	options.Name, options.Node = "", "" // with no name, the status has to open the source
	return a.reach(ctx, n, func() error {
		_, err := worker.NewClient(nil, options).Status(ctx)
		return err
	})
}

func (a *app) connectTemporal(ctx context.Context, d *deployment, options client.Options, n needs) (err error) {
	if options.HostPort == "" {
		if _, err := os.Stat(d.settings.DataDir); n.readOnly && errors.Is(err, fs.ErrNotExist) {
			a.log.Info("TEMPORAL_ADDRESS is not set, and dataDir does not exist: no worker, switch or run-time setting is known", zap.String("dataDir", d.settings.DataDir))
			return nil
		}
		if d.server, err = startEmbedded(ctx, d.settings.DataDir, d.settings.Embedded, a.log); err != nil {
			return err
		}
		d.closers = append(d.closers, d.server.stop)
		options.HostPort = d.server.address
	}
	options.Logger, options.MetricsHandler = a.sdkLogger(n.lasting), n.metrics
	c, err := client.NewLazyClient(options)
	if err != nil {
		return usage("TEMPORAL_ADDRESS, or another TEMPORAL_* variable, cannot be used: %w", err)
	}
	d.temporal, d.closers = c, append(d.closers, func() error { c.Close(); return nil })
	return a.reach(ctx, n, func() error { return reachTemporal(ctx, c, options) })
}

// reach tries once, or for a lasting command until it succeeds or the fault lies with the settings.
func (a *app) reach(ctx context.Context, n needs, try func() error) error {
	for said := false; ; said = true {
		err := try()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !n.lasting || exitStatus(err) != exitFailure:
			return err
		case !said:
			a.log.Warn("waiting, because " + err.Error())
		}
		select {
		case <-ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// openDatabase is for a command that needs the database alone, once.
func openDatabase(ctx context.Context, settings *config.Config) (*sql.DB, error) {
	db, err := database.Open(settings.SQL.URL.Reveal(), 1)
	if err != nil {
		return nil, err
	}
	if err := reachDatabase(ctx, db); err != nil {
		_ = db.Close()
		return nil, err
	}
	return db, nil
}

// reachDatabase returns a usageError where waiting would not help.
func reachDatabase(ctx context.Context, db *sql.DB) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	err := db.PingContext(ctx)
	switch {
	case err == nil:
		return nil
	case database.Refused(err):
		return usage("the database at sql.url refuses the connection: correct the URL's user, password, database or TLS parameters (%w)", err)
	}
	return fmt.Errorf("the database at sql.url does not answer: start it, or correct the URL's host and port (%w)", err)
}

// warnOfHidden says which local values have no effect, since run-time changes win over them.
func (a *app) warnOfHidden(d *deployment, changes process.Overrides) {
	for _, hidden := range d.settings.Hidden(changes) {
		a.log.Warn(fmt.Sprintf("%s=%s (%s) is hidden by the run-time value %s, until `bprecovery unset`", hidden.Key, hidden.Value, hidden.From, changes[hidden.Key]))
	}
}

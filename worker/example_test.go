package worker_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/process"
	bprecovery "github.com/bprecovery/bprecovery/worker"
)

// The manual quotes recoverOrders.

var (
	errOutOfStock    = errors.New("out of stock")
	errWarehouseDown = errors.New("the warehouse is down")
)

// shop is the application that the example stands in.
type shop struct {
	dir         string
	temporal    client.Client
	db          *sql.DB
	logger      *zap.Logger
	meter       metric.Meter
	resumeOrder func(ctx context.Context, id, step, key string) error
}

func (s shop) recoverOrders(ctx context.Context) (process.Report, error) {
	dir, c, db, logger, meter, resumeOrder := s.dir, s.temporal, s.db, s.logger, s.meter, s.resumeOrder

	target := process.Func(func(ctx context.Context, call process.Call) error {
		err := resumeOrder(ctx, call.ID, call.Step, call.IdempotencyKey)
		switch {
		case errors.Is(err, errOutOfStock):
			return process.Modeled(err)
		case errors.Is(err, errWarehouseDown):
			return process.TurnedAway(err)
		}
		return err
	})

	settings, err := config.Load(config.Inputs{Dir: dir, Environ: os.Environ()})
	if err != nil {
		return process.Report{}, err
	}
	options, err := bprecovery.FromConfig(settings, c, db, logger)
	if err != nil {
		return process.Report{}, err
	}
	options.Target = target

	options.Settings = process.Settings{
		NumberOfThreads: 20,
		AsyncRetryCount: 1,
		Types: map[string]process.TypeSettings{
			"order":  {RetryOn: process.RetryAny, RetryCount: new(3), RetryDelay: new(100 * time.Millisecond)},
			"refund": {RetryOn: process.RetryNever},
			"audit":  {Level: process.LevelManual},
		},
	}

	options.Metrics = opentelemetry.NewMetricsHandler(opentelemetry.MetricsHandlerOptions{Meter: meter, UseMonotonicCounters: true})

	operator := bprecovery.NewClient(c, options)
	report, err := operator.Recover(ctx, bprecovery.RecoverOptions{Drain: true})
	return report, err
}

func TestTheManualsExample(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "BPRECOVERY_") {
			t.Setenv(name, "") // so that it is put back
			_ = os.Unsetenv(name)
		}
	}
	f, dir, reader := newFixture(t), t.TempDir(), sdkmetric.NewManualReader()
	f.must(os.WriteFile(filepath.Join(dir, "bprecovery.properties"), []byte(strings.Join(f.settings, "\n")), 0o600))
	f.seed(6)
	f.exec("UPDATE orders SET kind = CASE id WHEN 3 THEN 'refund' WHEN 4 THEN 'audit' WHEN 5 THEN 'mail' ELSE 'parcel' END WHERE id > 2")
	answers := map[string]error{"2": errOutOfStock, "3": errBroken, "5": errBroken, "6": errWarehouseDown}
	f.answer = func(_ context.Context, c process.Call) error { return answers[c.ID] }

	report, err := shop{
		dir: dir, temporal: f.temporal, db: f.db.DB, logger: f.logger, meter: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)).Meter("shop"),
		resumeOrder: func(ctx context.Context, id, _, _ string) error { return f.Call(ctx, process.Call{ID: id}) },
	}.recoverOrders(t.Context())
	f.must(err)

	equal(f, "the report", report.Counts, process.Counts{Listed: 6, Resumed: 1, Failed: 3, Manual: 1, Stored: 1})
	equal(f, "the faults", report.Faults, map[string]int{"refused": 1, "error": 2})
	for id, want := range map[int]int{1: 1, 2: 4, 3: 1, 4: 0, 5: 2} {
		equal(f, "calls", len(f.callsOf(id)), want)
	}
	var collected metricdata.ResourceMetrics
	f.must(reader.Collect(t.Context(), &collected))
	var names []string
	for _, m := range collected.ScopeMetrics[0].Metrics {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	equal(f, "the metrics", names, []string{"bprecovery_call_duration", "bprecovery_processes"})
}

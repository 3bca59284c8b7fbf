// Package metrics serves a worker's /metrics, /healthz and /readyz.
package metrics

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/process"
)

// readyPatience is how long the source and Temporal together get to answer /readyz.
const readyPatience = 2 * time.Second

// buckets are in seconds. OpenTelemetry's own suit milliseconds, and would put nearly every call in the first.
var buckets = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}

// Server answers until it is closed.
type Server struct {
	// Address is where it listens.
	Address string
	// Handler takes the metrics of recovery and of the Temporal SDK.
	Handler client.MetricsHandler

	http *http.Server
}

// Serve listens at address. The text of an error from ready is the body of /readyz.
func Serve(address string, log *zap.Logger, ready func(context.Context) error) (*Server, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return nil, err
	}
	provider := metric.NewMeterProvider(metric.WithReader(reader), metric.WithView(metric.NewView(
		metric.Instrument{Kind: metric.InstrumentKindHistogram},
		metric.Stream{Aggregation: metric.AggregationExplicitBucketHistogram{Boundaries: buckets}},
	)))
	handler := opentelemetry.NewMetricsHandler(opentelemetry.MetricsHandlerOptions{
		Meter: provider.Meter("bprecovery"), UseMonotonicCounters: true,
		OnError: func(err error) { log.Warn("a metric could not be made", zap.Error(err)) },
	})

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", probe(func(context.Context) error { return nil }))
	mux.Handle("GET /readyz", probe(ready))

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, &process.SettingError{Key: "metricsAddress", Problem: fmt.Sprintf("cannot be used (%v): choose a free port on this machine, or remove the setting", err)}
	}
	s := &Server{Address: listener.Addr().String(), Handler: handler, http: &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute, ErrorLog: zap.NewStdLog(log),
	}}
	go func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("metrics are no longer served", zap.Error(err))
		}
	}()
	return s, nil
}

// Close stops listening.
func (s *Server) Close() error { return s.http.Close() }

func probe(check func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyPatience)
		defer cancel()
		if err := check(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

package worker

import (
	"context"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/bprecovery/bprecovery/activities"
	"github.com/bprecovery/bprecovery/process"
)

const censusInterval = 15 * time.Second

// takeCensus sets the gauges. One that cannot be read keeps its last value.
func takeCensus(ctx context.Context, a *activities.Activities, recovery recovery, metrics client.MetricsHandler) {
	status, err := recovery.status(ctx)
	if err != nil {
		return
	}
	stored, paused := status.AllStored(), 0.0
	if status.Controls.Paused {
		paused = 1
	}
	metrics.Gauge("bprecovery_paused").Update(paused)
	metrics.Gauge("bprecovery_stored_types").Update(float64(len(stored)))
	if status.LastReport != nil {
		metrics.Gauge("bprecovery_last_pass_timestamp_seconds").Update(float64(status.LastReport.EndedAt.Unix()))
	}
	if !status.LastSweep.IsZero() && status.LastError == "" {
		metrics.Gauge("bprecovery_last_sweep_timestamp_seconds").Update(float64(status.LastSweep.Unix()))
	}

	scope := a.Scope(status.Controls.Overrides, nil)
	backlog, oldest := 0, time.Duration(0)
	for entry, err := range a.Backlog(ctx, scope) {
		if err != nil {
			return
		}
		if entry.Standing == process.Orphan {
			backlog++
			if !entry.Updated.IsZero() {
				oldest = max(oldest, entry.Now.Sub(entry.Updated))
			}
		}
	}
	metrics.Gauge("bprecovery_backlog").Update(float64(backlog))
	metrics.Gauge("bprecovery_backlog_oldest_age_seconds").Update(oldest.Seconds())

	failed := 0
	for _, err := range a.FailedEvents(ctx, scope) {
		if err != nil {
			return
		}
		failed++
	}
	metrics.Gauge("bprecovery_failed_events").Update(float64(failed))
}

# Prometheus rules, for the default sweepInterval and a sql.staleAfter of 10m.
# Every worker of a deployment reports the same gauges: give each deployment a job of its own.
groups:
  - name: bprecovery
    rules:
      - alert: RecoveryHasNoWorker
        expr: absent(bprecovery_paused)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No recovery worker reports, or none can reach its source and Temporal to start.

      - alert: RecoveryDoesNotSweep
        # One pass that takes longer than this also fires it.
        expr: time() - max by (job) (bprecovery_last_sweep_timestamp_seconds) > 900 unless max by (job) (bprecovery_paused) == 1
        labels: {severity: critical}
        annotations:
          summary: No sweep has ended for 15 minutes. See /readyz and `bprecovery status`.

      - alert: RecoveryBacklogIsOld
        expr: max by (job) (bprecovery_backlog_oldest_age_seconds) > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An orphan was last updated over an hour ago. See `bprecovery recover --dry-run`.

      - alert: RecoveryHasFailedEvents
        expr: max by (job) (bprecovery_failed_events) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} processes wait for a person. See `bprecovery failed list`."

      - alert: RecoveryIsHeld
        expr: max by (job) (bprecovery_stored_types + bprecovery_paused) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Recovery is paused, or a type is stored. See `bprecovery status`.

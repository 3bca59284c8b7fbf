package tests

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

// startWithMetrics returns a worker, and the URL at which it serves them.
func (p *project) startWithMetrics() (*background, string) {
	p.t.Helper()
	running := p.start("worker", "--set", "metricsAddress=127.0.0.1:0")
	running.awaitLog("serving /metrics")
	return running, "http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(running.stderr.String())
}

func TestMetricsHaveTheirNamesAndBoundedLabels(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.SQLite(t), "process.audit.level=manual")
	p.seed(2, order{Type: "audit"})
	p.recover(3)
	p.seed(4, order{Type: "held"})
	p.want(0, "store", "held")
	p.seed(7, order{})
	running, url := p.startWithMetrics()
	running.awaitLog("7 resumed")
	for i := range 200 {
		p.seed(1, order{Type: fmt.Sprintf("kind \"%d\"\n", i)})
	}
	p.want(3, "trigger", "--wait")

	var text string
	eventually(t, "the failed events are counted", func() bool {
		_, text = httpGet(t, url+"/metrics")
		return strings.Contains(text, "\nbprecovery_failed_events 2\n")
	})
	wantText(t, text,
		"# TYPE bprecovery_processes_total counter", `bprecovery_processes_total{outcome="resumed",type="order"} 7`,
		`bprecovery_call_duration_seconds_count{type="order"} 7`, `bprecovery_call_duration_seconds_bucket{type="order",le="0.025"}`,
		`bprecovery_processes_total{outcome="resumed",type="other"}`, "\nbprecovery_stored_types 1\n", "\nbprecovery_paused 0\n",
		"\nbprecovery_backlog ", "\nbprecovery_backlog_oldest_age_seconds 36", "\ntemporal_request_total{", "\ngo_goroutines ")
	if types := strings.Count(text, "\nbprecovery_call_duration_seconds_count{"); types > 51 {
		t.Errorf("the type label has %d values", types)
	}
	wantNoText(t, text, serviceToken, documentSecret)
	running.stop()

	// Gauges are read as a worker starts, so this one has the last pass at once.
	_, url = p.startWithMetrics()
	eventually(t, "the last pass has its time", func() bool {
		_, text = httpGet(t, url+"/metrics")
		return strings.Contains(text, "\nbprecovery_last_pass_timestamp_seconds ") && strings.Contains(text, "\nbprecovery_last_sweep_timestamp_seconds ")
	})
}

func TestReadinessFollowsTheDatabaseAndTemporal(t *testing.T) {
	t.Parallel()
	db := testbed.Postgres(t)
	toDatabase, toTemporal := testbed.Proxy(t, db.Address), testbed.Proxy(t, testbed.Temporal(t).Address)
	p := newProject(t, db, "sql.url="+db.URLAt(toDatabase.Address))
	p.env = []string{"TEMPORAL_ADDRESS=" + toTemporal.Address}
	toDatabase.Cut()
	running, url := p.startWithMetrics()
	await := func(want int, text string) {
		t.Helper()
		eventually(t, "/readyz says "+text, func() bool {
			status, body := httpGet(t, url+"/readyz")
			return status == want && strings.Contains(body, text)
		})
		alive, _ := httpGet(t, url+"/healthz")
		wantEqual(t, "/healthz", alive, http.StatusOK)
	}
	await(http.StatusServiceUnavailable, "waiting")
	toDatabase.Heal()
	await(http.StatusOK, "ok")
	toDatabase.Hang()
	await(http.StatusServiceUnavailable, "source")
	toDatabase.Heal()
	await(http.StatusOK, "ok")
	toTemporal.Cut()
	await(http.StatusServiceUnavailable, "Temporal")
	toTemporal.Heal()
	await(http.StatusOK, "ok")
	running.stop()
}

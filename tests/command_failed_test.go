package tests

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

func (p *project) failedIDs(filters ...string) string {
	p.t.Helper()
	var ids []string
	for _, event := range p.failedEvents(filters...) {
		ids = append(ids, event.ID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func TestFailedEventsAreListedAndAmended(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.SQLite(t))
	wantEqual(t, "an empty list", p.want(0, "failed", "list", "--json").stdout, "[]\n")
	wantText(t, p.want(0, "failed", "list").stdout, "No failed events")
	p.seed(3, order{})
	p.seed(3, order{Type: "refund"})
	p.service.respond(func(call serviceCall, w http.ResponseWriter) {
		if call.ID == "1" || call.ID == "4" {
			http.Error(w, strings.Repeat("no stock ", 30)+"at all", http.StatusConflict)
		} else {
			http.Error(w, "the disk is full", http.StatusInternalServerError)
		}
	})
	wantEqual(t, "failed", p.recover(3).Failed, 6)

	for filters, want := range map[string]string{
		"--type REFUND": "4 5 6", "--cause STOCK": "1 4", "--type refund --cause 500": "5 6",
		"--since 1h": "1 2 3 4 5 6", "--since 2d": "1 2 3 4 5 6", "--since 2020-01-31": "1 2 3 4 5 6", "--since 0": "",
		"--since " + time.Now().Add(time.Hour).Format(time.RFC3339): "",
	} {
		wantEqual(t, filters, p.failedIDs(strings.Fields(filters)...), want)
	}
	wantText(t, p.want(0, "failed", "list").stdout, "6 failed events", "the disk is full", "…")
	wantText(t, p.want(0, "failed", "show", "4").stdout, "refund", "HTTP 409", "no stock at all", p.service.callsByID()["4"][0].Key)
	wantEqual(t, "attempts", decoded[worker.FailedEvent](p.want(0, "failed", "show", "4", "--json")).Attempts, 1)
	wantText(t, p.want(1, "failed", "show", "99").stderr, `"99"`)

	for _, args := range [][]string{{"delete"}, {"resubmit"}, {"delete", "1", "--all"}, {"delete", "--all", "--type", ""}, {"delete", ""},
		{"delete", "--since", "1800000000"}, {"resubmit", "1", "--as", "refund"}} {
		p.want(2, append([]string{"failed"}, args...)...)
	}
	type amendment struct{ IDs, Unknown []string }
	narrowed := p.want(1, "failed", "delete", "1", "4", "4", "99", "--type", "refund", "--json")
	wantEqual(t, "ids and a filter", fmt.Sprint(decoded[amendment](narrowed)), "{[4] [99]}")
	partly := p.want(1, "failed", "resubmit", "1", "4", "--restart", "--as", "reorder")
	wantText(t, partly.stdout, "Resubmitted 1 failed event.")
	wantText(t, partly.stderr, `not a failed event: "4";`)
	wantText(t, p.want(0, "failed", "resubmit", "--type", "order").stdout, "Resubmitted 2 failed events")
	wantText(t, p.want(0, "failed", "delete", "--cause", "nothing like it").stdout, "Deleted nothing")
	wantEqual(t, "left", p.failedIDs(), "5 6")
	wantText(t, p.want(0, "failed", "delete", "--all").stdout, "Deleted 2 failed events")

	p.service.answer(func(serviceCall) int { return http.StatusOK })
	wantEqual(t, "the next pass", p.recover(0).Counts, process.Counts{Listed: 3, Resumed: 2, Restarted: 1})
	again := p.service.callsByID()["1"][1]
	wantEqual(t, "the restart", again.Action+" "+again.Type, "restart reorder")
}

func TestListsHoldEveryEntryOfALargeBacklog(t *testing.T) {
	t.Parallel()
	n := 3000
	if testbed.Long() {
		n = 100_000
	}
	p := newProject(t, testbed.SQLite(t), "level=manual", "batchSize=1000", "maxAutorecoveryCount=1000000")
	p.seed(n, order{})
	run := func(status int, args ...string) result {
		began := time.Now()
		defer func() { t.Log(args, time.Since(began)) }()
		return p.want(status, args...)
	}
	wantEqual(t, "planned", len(decoded[dryRun](run(0, "recover", "--dry-run", "--json")).Processes), n)
	wantEqual(t, "lines of the plan", strings.Count(run(0, "recover", "--dry-run").stdout, "  manual  "), n)
	run(3, "recover")
	wantEqual(t, "listed", len(decoded[[]worker.FailedEvent](run(0, "failed", "list", "--json"))), n)
	wantEqual(t, "lines of the list", strings.Count(run(0, "failed", "list").stdout, "  order  "), n)
	wantText(t, run(0, "failed", "resubmit", "--all").stdout, fmt.Sprintf("Resubmitted %d failed events", n))
	wantEqual(t, "left", p.failedIDs(), "")
}

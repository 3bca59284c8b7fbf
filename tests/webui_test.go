package tests

import (
	"flag"
	"maps"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/workflows"
)

var screenshotFile = flag.String("screenshot", "", "the file into which TestWebUITellsTheStory writes the README's picture")

func timelineTab(id string) string { return `a[href*="/` + id + `/"][href*="/timeline"]` }

// detailsPage is the address of the tab User Metadata of a workflow's latest run.
func (p *project) detailsPage(id string) string {
	p.t.Helper()
	described, err := p.temporal.Client.DescribeWorkflowExecution(p.t.Context(), id, "")
	must(p.t, err)
	return p.temporal.UIURL + "/namespaces/default/workflows/" + id + "/" + described.GetWorkflowExecutionInfo().GetExecution().GetRunId() + "/user-metadata"
}

// awaitProgress returns the id of a worker's pass, once that has come so far.
func (p *project) awaitProgress(done, openBatches, retrying int) (pass string) {
	p.t.Helper()
	eventually(p.t, "a pass is running", func() bool {
		pass = p.status().RunningPass
		return pass != ""
	})
	eventually(p.t, "only the held calls are left", func() bool {
		var progress workflows.Progress
		answer, err := p.temporal.Client.QueryWorkflow(p.t.Context(), pass, "", workflows.StatusQuery)
		return err == nil && answer.Get(&progress) == nil && progress.Listed == done && progress.OpenBatches == openBatches && progress.Retrying == retrying
	})
	return pass
}

func TestWebUITellsTheStory(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	p := newProject(t, testbed.SQLite(t), "name=shop", "timeout=10m", "sweepInterval=0", "process.refund.retryCount=3").on(testbed.NewTemporal(t))
	p.seed(90, order{})
	p.seed(3, order{Type: "refund"})
	p.seed(1, order{Type: "payment"})
	p.seed(6, order{Type: "email"})
	release := p.service.holdSome(func(call serviceCall) int {
		switch {
		case call.Type == "email":
			return http.StatusServiceUnavailable
		case call.Type == "payment":
			return http.StatusUnprocessableEntity
		case call.Type == "refund" && call.Attempt == 1:
			return http.StatusInternalServerError
		case call.Type == "refund", call.ID == "85":
			return 0
		}
		return http.StatusOK
	})
	p.startWorker()
	pass := p.awaitProgress(87, 2, 3)

	const batch, retry = "Recover 81, 82, 83, 84, 85, 86, 87, 88, 89, 90", "Retry after HTTP 500 (retries left: 3): 91, 92, 93"
	const stored = "Stored types, which are not called: email, after HTTP 503, until a probe succeeds"
	b.open(p.detailsPage(pass))
	b.await("Pass 1, on startup", "Recovering: 87 of 100 processes are done", "80 resumed", "6 stored: left for a later pass", "Failed: 1 with HTTP 422",
		"Open batches, on 2 of 10 threads: "+batch+" "+retry, "Being retried: 3 of type refund, after HTTP 500", stored)
	if *screenshotFile != "" {
		b.screenshot(*screenshotFile)
	}

	release()
	b.click(timelineTab(pass))
	b.await(`"resumed":93,`, `"failed":1,`, `"stored":6,`, batch, retry, "Probe the stored type email with 100")

	p.want(0, "pause")
	b.open(p.detailsPage("bprecovery-shop"))
	b.await("Paused until bprecovery resume", "Last pass: ", stored)
}

func TestWebUIShowsAnIDAsText(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	p := newProject(t, testbed.SQLite(t), "sql.table=parcels", "timeout=10m", "retryCount=1", "retryDelay=0", "storeAfter=0")
	p.exec("CREATE TABLE parcels (id TEXT PRIMARY KEY, type TEXT, status TEXT, step TEXT, document TEXT, updated_at BIGINT)")
	const kind = "<i id=marked>_kind_</i>"
	shown := map[string]string{
		"**a**[b](/marked)": "**a**[b](/marked)",
		"<b id=marked>c":    "<b id=marked>c",
		"\x1b[31md\n# e":    `\x1b[31md\n# e`,
		"`f`|&lt;":          `\x60f\x60\x7c&lt;`,
		"g--h":              "g--h",
	}
	for id := range shown {
		_, err := p.db.DB.Exec("INSERT INTO parcels (id, type, status, updated_at) VALUES (?, ?, 'open', ?)", id, kind, time.Now().Add(-time.Hour).Unix())
		must(t, err)
	}
	release := p.service.holdSome(func(call serviceCall) int {
		if call.Attempt == 1 {
			return http.StatusInternalServerError
		}
		return 0
	})
	p.startWorker()
	wantOnlyText := func() {
		t.Helper()
		b.await(slices.Collect(maps.Values(shown))...)
		wantEqual(t, "elements made of an id or a type", b.count(`#marked, [href="/marked"]`), 0)
	}
	pass := p.awaitProgress(0, 1, len(shown))
	b.open(p.detailsPage(pass))
	b.await("5 of type " + kind)
	wantOnlyText()
	release()
	b.click(timelineTab(pass))
	b.await(`"resumed":5,`)
	wantOnlyText()
}

// screenshot leaves out the menus, and saves the page down to the end of its last frame.
func (b *browser) screenshot(file string) {
	b.t.Helper()
	clip := inBrowser(b, chromedp.Evaluate[page.Viewport](`(() => {
		const title = document.querySelector("h1").getBoundingClientRect(), main = document.querySelector("main").getBoundingClientRect()
		const bottom = Math.max(...[...document.querySelectorAll("iframe")].map(frame => frame.getBoundingClientRect().bottom))
		return {x: main.left, y: title.top - 12, width: main.width, height: bottom - title.top + 12, scale: 1}
	})()`))
	picture, err := chromedp.Call(b.tab, page.CaptureScreenshot, page.CaptureScreenshotParams{Clip: &clip})
	must(b.t, err)
	must(b.t, os.WriteFile(file, picture.Data, 0o644))
}

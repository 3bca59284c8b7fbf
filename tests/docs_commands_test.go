package tests

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.temporal.io/sdk/client"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/journal"
)

// situations put a reader where a page supposes them to be, and return a check of what
// its commands have done. A page with none begins with some orphans, and the settings for them.
var situations = map[string]func(*testing.T, *project) (check func()){
	"README.md": func(_ *testing.T, p *project) func() {
		p.embedded()
		p.env = []string{"BPRECOVERY_EMBEDDED_PORT=0", "BPRECOVERY_EMBEDDED_UI_PORT=0"}
		ids := slices.Concat(p.seed(3, order{Status: "placed"}), p.seed(2, order{Status: "reserved"}))
		p.seed(2, order{Status: "placed", Live: true})
		p.seed(2, order{Status: "done"})
		return func() { p.service.wantCalledOnce(ids) }
	},
	"docs/sql.md": func(t *testing.T, p *project) func() {
		// The reader completes what init prints, as the page shows.
		completed := regexp.MustCompile(`(?m)^\w`).ReplaceAllString(readPage(t, "docs/sql.md").in("properties")[0], "bprecovery.$0")
		p.write("customer_overrides.properties", p.localize(completed))
		ids := p.seed(3, order{Status: "placed"})
		p.seed(1, order{Status: "reserved", Live: true})
		return func() { p.service.wantCalledOnce(ids) }
	},
	"docs/retries.md": func(t *testing.T, p *project) func() {
		p.seed(2, order{})
		p.service.answer(func(serviceCall) int { return http.StatusInternalServerError })
		p.recover(3)
		return func() {
			wantEqual(t, "failed events", len(p.failedEvents()), 0)
			wantEqual(t, "run-time settings", len(p.status().Controls.Overrides), 2)
		}
	},
	"docs/journal.md": func(t *testing.T, p *project) func() {
		log, err := journal.Open(filepath.Join(p.dir, "DIR"), journal.Options{})
		must(t, err)
		_, err = log.Begin(journal.Start{Type: "order"})
		must(t, err)
		return func() { must(t, log.Close()) }
	},
	"docs/temporal.md": func(t *testing.T, p *project) func() {
		// The page's query matches every failed workflow of its server.
		shop := newTemporalShop(p.on(testbed.NewTemporal(t)))
		for _, id := range []string{"order-1042", "order-1043"} {
			_, err := p.temporal.Client.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: shop.queue}, "Saga")
			must(t, err)
		}
		shop.await("Failed", 2)
		shop.fail("Order", 12)
		shop.mended.Store(true)
		return func() { shop.await("Completed", 14) }
	},
}

// localize points every address in text at the project's own servers.
func (p *project) localize(text string) string {
	replacements := [][2]string{
		{`(postgres(ql)?|mysql|mariadb)://[^\s'"]+|sqlite:[^\s'"]+`, p.db.URL},
		{`https?://[^\s'",]+`, p.service.URL},
		{`metricsAddress=\S+`, "metricsAddress=127.0.0.1:0"},
		{`TEMPORAL_NAMESPACE=\S+`, "TEMPORAL_NAMESPACE=default"},
	}
	address := ""
	if p.temporal != nil {
		address = p.temporal.Address
	}
	for _, r := range append(replacements, [2]string{`TEMPORAL_ADDRESS=\S+`, "TEMPORAL_ADDRESS=" + address}) {
		text = regexp.MustCompile(r[0]).ReplaceAllLiteralString(text, r[1])
	}
	return text
}

// shellStatement is a line with its continuations, or with its here-document. Those of the manual end in END.
var shellStatement = regexp.MustCompile(`(?m)^[^#\s](?:.*<<'END'\n(?:.*\n)*?END|(?:.*\\\n)*.*)$`)

// follow types statements into a shell in the project's folder, as a reader of the manual would.
func (p *project) follow(statements []string) {
	p.t.Helper()
	bin := p.t.TempDir()
	must(p.t, os.Symlink(p.binary, filepath.Join(bin, "bprecovery")))
	root, err := filepath.Abs(checkout)
	must(p.t, err)
	shell := *p
	shell.binary = testbed.Require(p.t, "bash")
	shell.env = append(slices.Clone(p.env), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))

	prelude := "set -o pipefail\n"
	for _, statement := range statements {
		statement = p.localize(strings.Replace(statement, "go run ./cmd/bprecovery", "bprecovery", 1))
		words := strings.Fields(regexp.MustCompile(`^(\w+=\S+ +)*`).ReplaceAllString(statement, ""))
		switch program := words[0]; {
		case program == "export":
			prelude += statement + "\n"
		case program == "cat", program == "echo":
			shell.want(0, "-c", prelude+statement)
		case program == "bprecovery" && words[1] == "worker":
			worker := shell.start("-c", prelude+"exec env "+statement)
			worker.awaitLog("recovery is running")
			defer worker.stop()
		case program == "bprecovery":
			if r := shell.run("-c", prelude+statement); r.status != 3 { // a pass that left some to the reader
				r.want(0)
			}
		case program == "go" && words[1] == "run":
			shell.want(0, "-c", "cd \"$0\" && "+statement, root)
		case program == "go" && slices.Contains([]string{"install", "test"}, words[1]):
			// These and the scripts take minutes. package_test.go installs, and CI runs the tests.
		case strings.HasPrefix(program, "scripts/"):
			shell.want(0, "-c", `test -x "$0"`, filepath.Join(root, program))
		default:
			p.t.Fatalf("this test does not know how to run %q", statement)
		}
	}
}

func TestManualCommandsRun(t *testing.T) {
	t.Parallel()
	for _, page := range manual(t) {
		statements := shellStatement.FindAllString(strings.Join(page.in("sh", "bash", "shell", "console"), ""), -1)
		situation := situations[page.path]
		if situation == nil && len(statements) == 0 {
			continue
		}
		t.Run(filepath.Base(page.path), func(t *testing.T) {
			t.Parallel()
			p := newProject(t, testbed.SQLite(t))
			if situation == nil {
				p.seed(3, order{})
			} else {
				defer situation(t, p)()
			}
			p.follow(statements)
		})
	}
}

func TestManualSQLRuns(t *testing.T) {
	t.Parallel()
	p := newEmptyProject(t)
	p.db = testbed.Postgres(t)
	p.exec("CREATE TABLE orders (id bigint PRIMARY KEY, status text, updated_at timestamptz)")
	for _, page := range manual(t) {
		for _, statement := range page.in("sql") {
			p.exec(statement)
		}
	}
}

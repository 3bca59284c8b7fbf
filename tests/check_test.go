package tests

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/journal"
)

func TestCheckWarnsOfAnIndexAndChangesNothing(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *project) {
		p.seed(3, order{})
		p.set("process.refund.statement=DELETE FROM orders WHERE id = :id")
		statements := 0
		for _, f := range decoded[[]struct{ Result, Statement string }](p.want(0, "check", "--json")) {
			if f.Result != "ok" {
				statements++
				p.exec(f.Statement)
			}
		}
		wantEqual(t, "statements", statements, 1)
		wantNoText(t, p.want(0, "check").stdout, "warning", "failed", serviceToken, "testbed-password")
		wantEqual(t, "a side table", p.hasSideTable(), false)
		wantEqual(t, "calls", len(p.service.calls()), 0)
		wantEqual(t, "open orders", p.count("status = 'open'"), 3)

		wantText(t, p.want(0, "check", "--set", "sql.idColumn=customer").stdout, "no unique index", "CREATE UNIQUE INDEX")
		wantText(t, p.want(2, "check", "--set", "sql.stepColumn=stpe", "--set", "sql.ownerColumn=onwer").stdout, "sql.stepColumn", "sql.ownerColumn", "one of id, type")
		wantText(t, p.want(2, "check", "--set", "process.refund.statement=DELETE FROM nothing WHERE id = :id").stdout, "statement cannot be run")
	})
}

func TestCheckTellsWhatIsDownFromWhatIsWrong(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.Postgres(t))
	gone := testbed.Proxy(t, p.db.Address)
	gone.Cut()
	wantText(t, p.want(1, "check", "--set", "sql.url="+p.db.URLAt(gone.Address)).stdout, "sql.url does not answer", "accepts a connection")

	closed := p.want(1, "check", "--set", "token=", "--set", fmt.Sprintf("endpoints=http://me:pa55@127.0.0.1:%d/x?key=k3y", testbed.FreePort(t)))
	wantText(t, closed.stdout, "accepts no connection")
	wantNoText(t, closed.stdout+closed.stderr, "pa55", "k3y")

	untrusted := httptest.NewTLSServer(p.service)
	defer untrusted.Close()
	wantText(t, p.want(2, "check", "--set", "endpoints="+untrusted.URL).stdout, "SSL_CERT_FILE")

	p.env = append(p.env, "TEMPORAL_NAMESPACE=absent")
	wantText(t, p.want(2, "check").stdout, "TEMPORAL_NAMESPACE", "are in order")
	p.env = append(p.env, "TEMPORAL_ADDRESS="+gone.Address)
	wantText(t, p.want(1, "check").stdout, "TEMPORAL_ADDRESS) does not answer")
	wantEqual(t, "calls", len(p.service.calls()), 0)
}

func TestCheckOfTheOtherSources(t *testing.T) {
	t.Parallel()
	p := newEmptyProject(t)
	wantText(t, p.want(0, "check", "--set", "temporal.query=ExecutionStatus='Failed'").stdout, "accepts temporal.query")
	wantText(t, p.want(2, "check", "--set", "temporal.query=Nonsense ===").stdout, "temporal.query")

	dir := filepath.Join(p.dir, "log")
	wantText(t, p.want(2, "check", "--set", "journal.dir="+dir).stdout, "journal.dir")
	log, err := journal.Open(dir, journal.Options{})
	must(t, err)
	defer log.Close()
	wantText(t, p.want(0, "check", "--set", "journal.dir="+dir).stdout, "can be read", "set endpoints")
	p.set("journal.dir="+dir, "workflowTaskQueue=unpolled", "process.order.workflow=Resume")
	wantText(t, p.want(0, "check").stdout, "no worker polls unpolled")
}

func TestCheckStartsNoEmbeddedServer(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.SQLite(t)).embedded()
	wantText(t, p.want(0, "check").stdout, "embedded server")
	busy := p.service.URL[len("http://127.0.0.1:"):]
	wantText(t, p.want(2, "check", "--set", "embedded.port="+busy).stdout, "embedded.port "+busy+" is in use")
	file := filepath.Join(p.dir, "file")
	must(t, os.WriteFile(file, nil, 0o600))
	wantText(t, p.want(2, "check", "--set", "dataDir="+file).stdout, "dataDir", "cannot be used")
	wantText(t, p.want(2, "recover", "--set", "dataDir="+file).stderr, "dataDir", "cannot be used")
	_, err := os.Stat(p.dataDir())
	wantEqual(t, "there is no dataDir", os.IsNotExist(err), true)
}

package tests

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

const databasePassword = "testbed-password"

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// busyPort returns a port that the test holds.
func busyPort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().(*net.TCPAddr).Port
}

// wantRefusal wants a short message that holds parts, and nothing that a user must not see.
func (r result) wantRefusal(status int, parts ...string) {
	r.t.Helper()
	r.want(status)
	wantEqual(r.t, "standard output", r.stdout, "")
	wantText(r.t, r.stderr, parts...)
	wantNoText(r.t, r.stderr, "goroutine ", ".go:", databasePassword, serviceToken)
	if strings.Count(r.stderr, "\n") > 5 {
		r.t.Errorf("the message is long:\n%s", r.stderr)
	}
}

func TestBadInputIsNamedAndChangesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.Postgres(t))
	p.seed(3, order{})
	for args, want := range map[string][]string{
		"recovr":                                  {"recover"},
		"recover --drian":                         {"--drian", "recover --help"},
		"recover sql.url=" + p.db.URL:             {"--set"},
		"failed":                                  {"list, show"},
		"failed lst":                              {"list, show"},
		"completion csh":                          {"bash"},
		"store":                                   {"TYPE"},
		"demo --count 0":                          {"--count"},
		"failed list --since soon":                {"--since", "7d"},
		"recover --config nowhere":                {"nowhere"},
		"recover --set batchSize":                 {"batchSize"},
		"recover --set batchSize=many":            {"batchSize", "many"},
		"recover --set numberOfThread=2":          {"numberOfThreads"},
		"recover --set sql.staleAfter=":           {"sql.staleAfter", "is not set"},
		"recover --set sql.table=order":           {"sql.table"},
		"recover --set sql.stateColumn=state":     {"sql.stateColumn"},
		"worker --set sql.stateColumn=state":      {"sql.stateColumn"},
		"recover --set sql.url=sqlite:missing.db": {"sql.url", "missing.db"},
		"set batchSize=2 sql.table=x":             {"sql.table"},
		"set asyncRetryCount=-1":                  {"asyncRetryCount"},
		"unset token":                             {"token"},
		"recover --set sql.url=" + strings.Replace(p.db.URL, "@", "-wrong@", 1): {"sql.url", "refuses"},
		"worker --set sql.url=" + strings.Replace(p.db.URL, "@", "-wrong@", 1):  {"sql.url", "refuses"},
		fmt.Sprint("worker --set metricsAddress=127.0.0.1:", busyPort(t)):       {"metricsAddress", "in use", "free port"},
	} {
		p.run(strings.Fields(args)...).wantRefusal(2, want...)
	}
	reachable := p.env
	for variable, want := range map[string]string{
		"TEMPORAL_ADDRESS=": "slim build", "TEMPORAL_ADDRESS=http://" + p.temporal.Address: "HOST:PORT",
		"TEMPORAL_NAMESPACE=other": "TEMPORAL_NAMESPACE", "TEMPORAL_PROFILE=missing": "missing", "TEMPORAL_TLS=true": "TEMPORAL_TLS",
	} {
		p.env = append(reachable, variable)
		p.run("recover").wantRefusal(2, want)
		p.run("worker").wantRefusal(2, want)
	}
	wantEqual(t, "a side table", p.hasSideTable(), false)
	wantEqual(t, "calls", len(p.service.calls()), 0)
	newEmptyProject(t).run("recover").wantRefusal(2, "source is not set")
}

func TestEmbeddedServerRefusesBadInput(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.SQLite(t)).embedded()
	for _, key := range []string{"embedded.port", "embedded.uiPort"} {
		p.run("recover", "--set", fmt.Sprint(key, "=", busyPort(t))).wantRefusal(2, key, "another port", "TEMPORAL_ADDRESS")
	}
	p.env = []string{"TEMPORAL_NAMESPACE=production"}
	p.run("pause").wantRefusal(2, "TEMPORAL_ADDRESS is not set")
	wantEqual(t, "a side table", p.hasSideTable(), false)
	newEmptyProject(t).embedded().run("recover", "--set", "temporal.query=ExecutionStatus='Failed'").wantRefusal(2, "source=temporal needs TEMPORAL_ADDRESS")
}

func TestServersThatDoNotAnswerStopOnlyOneShotCommands(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*testbed.TCPProxy){"cut": (*testbed.TCPProxy).Cut, "silent": (*testbed.TCPProxy).Hang} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := testbed.Postgres(t)
			toDatabase, toTemporal := testbed.Proxy(t, db.Address), testbed.Proxy(t, testbed.Temporal(t).Address)
			p := newProject(t, db, "sql.url="+db.URLAt(toDatabase.Address))
			p.env = []string{"TEMPORAL_ADDRESS=" + toTemporal.Address}
			ids := p.seed(3, order{})
			fail(toDatabase)
			fail(toTemporal)

			running, stopped := p.start("worker"), p.start("worker")
			p.run("recover").wantRefusal(1, "sql.url does not answer")
			running.awaitLog("waiting, because the database")
			stopped.awaitLog("waiting, because the database")
			stopped.stop()
			toDatabase.Heal()
			p.run("recover").wantRefusal(1, "(TEMPORAL_ADDRESS) does not answer")
			running.awaitLog("waiting, because the Temporal server")
			wantEqual(t, "a side table", p.hasSideTable(), false)
			toTemporal.Heal()
			running.awaitLog("3 resumed")
			p.service.wantCalledOnce(ids)
			wantNoText(t, running.stop().stderr, databasePassword)
		})
	}
}

package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/journal"
)

// offline takes Temporal away: the slim build then fails at any step toward it.
func (p *project) offline() *project {
	p.env = nil
	return p
}

func TestConfigShowsEachValueAndItsOrigin(t *testing.T) {
	t.Parallel()
	settings, p := newEmptyProject(t), newEmptyProject(t).offline()
	settings.set("batchSize=1", "numberOfThreads=1", "maxRecoveries=1", "maxRate=1", "maxAutorecoveryCount=1", "token="+serviceToken)
	settings.write("customer_overrides.properties", "other.password=foreign\r\nbprecovery.numberOfThreads=2\r\nbprecovery.auto_terminate_days=3\r\n")
	settings.write(".env", "\ufeffexport BPRECOVERY_MAX_RECOVERIES=3\r\nBPRECOVERY_SQL_URL='postgres://shop:"+databasePassword+"@127.0.0.1/shop'\r\nOTHER=foreign\r\n")
	p.env = []string{"BPRECOVERY_MAX_RATE=4"}
	args := []string{"config", "--config", settings.dir, "--set", "maxAutorecoveryCount=5", "--set", "sql.unfinishedStates=a,b"}

	values := decoded[map[string]config.Value](p.want(0, append(args, "--json")...))
	for key, want := range map[string]string{
		"asyncRetryCount": "0 default", "batchSize": "1 bprecovery.properties:1", "numberOfThreads": "2 customer_overrides.properties:2",
		"maxRecoveries": "3 .env:1", "maxRate": "4 environment BPRECOVERY_MAX_RATE", "maxAutorecoveryCount": "5 --set", "sql.unfinishedStates": "a,b --set",
	} {
		wantEqual(t, key, values[key].Value+" "+values[key].From, want)
	}
	text := p.want(0, args...)
	wantText(t, text.stdout, "customer_overrides.properties:2", "127.0.0.1/shop")
	wantText(t, text.stderr, "auto_terminate_days")
	wantNoText(t, text.stdout+text.stderr+values["sql.url"].Value+values["token"].Value, serviceToken, databasePassword, "foreign")
}

func TestSQLSchemaIsAllThatRecoveryNeeds(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *project) {
		p.seed(2, order{})
		online := p.env
		script := p.offline().want(0, "sql", "schema").stdout
		parts := decoded[struct{ Tables, Indexes []string }](p.want(0, "sql", "schema", "--json"))
		statements := strings.Split(strings.TrimSuffix(script, ";\n"), ";\n")
		wantEqual(t, "statements", len(statements), len(parts.Tables)+len(parts.Indexes))
		wantEqual(t, "a side table", p.hasSideTable(), false)
		for _, statement := range statements {
			p.exec(statement)
		}
		p.env = online
		wantEqual(t, "resumed", p.recover(0).Resumed, 2)
	})
}

func TestJournalCommands(t *testing.T) {
	t.Parallel()
	p, service := newEmptyProject(t), newMockService(t)
	reader, dir := newEmptyProject(t).offline(), filepath.Join(p.dir, "log")
	p.set("journal.dir=log", "endpoints="+service.URL)
	reader.run("journal", "verify", dir).wantRefusal(1, "no recovery log")

	log, err := journal.Open(dir, journal.Options{})
	must(t, err)
	id, err := log.Begin(journal.Start{Type: "order", Document: []byte(documentSecret)})
	must(t, err)
	must(t, log.Step(id, "reserved"))
	wantText(t, reader.want(0, "journal", "inspect", dir).stdout, "a program holds the log", "reserved", "live")
	wantText(t, p.want(1, "recover").stderr, "in use", "bprecovery trigger")
	must(t, log.Close())

	wantText(t, reader.want(0, "journal", "verify", dir).stdout, "orderly", "sound")
	inspected := reader.want(0, "journal", "inspect", dir, "--json")
	wantEqual(t, "an orphan", decoded[journal.Inspection](inspected).Processes[0].Orphan, true)
	wantNoText(t, inspected.stdout, documentSecret)
	wantEqual(t, "resumed", p.recover(0).Resumed, 1)
	after := decoded[journal.Report](reader.want(0, "journal", "verify", dir, "--json"))
	wantEqual(t, "open processes", after.Live, 0)
	wantEqual(t, "closed in order", after.Orderly, true)

	for _, file := range after.Files {
		must(t, os.WriteFile(filepath.Join(dir, file.Name), []byte(strings.Repeat("no log ", 1000)), 0o600))
	}
	for _, command := range []string{"verify", "inspect"} {
		reader.run("journal", command, dir).wantRefusal(1, "recoverylog", "offset")
		damaged := decoded[struct{ Damage journal.DamageError }](reader.want(1, "journal", command, dir, "--json"))
		wantText(t, damaged.Damage.File, "recoverylog")
	}
}

func TestHelpVersionAndCompletion(t *testing.T) {
	t.Parallel()
	p := newEmptyProject(t).offline()
	p.set("not a setting")
	var visit func(path ...string)
	visit = func(path ...string) {
		wantText(t, p.want(0, append(path, "--help")...).stdout, "Examples:")
		for line := range strings.Lines(p.want(0, append(append([]string{"__complete"}, path...), "")...).stdout) {
			if name, _, described := strings.Cut(line, "\t"); described && name != "help" && name != "completion" {
				visit(append(path, name)...)
			}
		}
	}
	visit()
	wantText(t, p.want(0, "__complete", "failed", "re").stdout, "resubmit")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		wantText(t, p.want(0, "completion", shell).stdout, "__complete")
	}
	wantText(t, p.want(0, "version").stdout, "bprecovery ", "slim")
	p.binary = testbed.Binary(t)
	build := decoded[struct {
		Version string
		Slim    bool
	}](p.want(0, "version", "--json"))
	wantEqual(t, "slim", build.Slim, false)
	wantEqual(t, "--version", p.want(0, "--version").stdout, "bprecovery version "+build.Version+"\n")
}

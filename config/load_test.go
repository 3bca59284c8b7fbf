package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/bprecovery/bprecovery/process"
)

type files map[string]string

func (f files) load(t testing.TB, environ []string, set ...string) (*Config, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(Inputs{Dir: dir, Environ: environ, Set: set})
}

func (f files) mustLoad(t testing.TB, environ []string, set ...string) *Config {
	t.Helper()
	c, err := f.load(t, environ, set...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// wantProblem also holds every error to the rule that hunter2, the tests' secret, never shows.
func wantProblem(t testing.TB, err error, key string, words ...string) {
	t.Helper()
	first, ok := errors.AsType[*process.SettingError](err)
	if !ok || first.Key != key {
		t.Fatalf("got %v, want a problem with %s", err, key)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%q shows a secret", err)
	}
}

func valueOf(c *Config, key string) Value {
	values := c.Values()
	return values[slices.IndexFunc(values, func(v Value) bool { return v.Key == key })]
}

func TestDefaults(t *testing.T) {
	c := files{}.mustLoad(t, nil)
	equal(t, c.Settings, process.Settings{})
	equal(t, c.Embedded, Embedded{7233, 8233})
	equal(t, c.Journal, Journal{SyncpointInterval: 30 * time.Second, MaxFileSize: 256 << 20})
	equal(t, c.SQL, SQL{IDColumn: "id", StateColumn: "status", UpdatedColumns: []string{"updated_at"}, SideTable: "bprecovery_state"})
	equal(t, []string{c.DataDir, c.MetricsAddress, string(c.Source)}, []string{".bprecovery", "", ""})
}

func TestTheTablesDefaultsAreThoseOfProcess(t *testing.T) {
	var set []string
	for _, k := range keys {
		if k.byDefault != "" {
			set = append(set, k.name+"="+k.byDefault)
		}
	}
	s := files{}.mustLoad(t, nil, set...).Settings
	equal(t, s.Pool(), process.Settings{}.Pool())
	equal(t, s.Policy("order"), process.Settings{}.Policy("order"))
}

func TestLaterLayersWin(t *testing.T) {
	f, environ, set := files{}, []string(nil), []string(nil)
	for i, step := range []struct {
		add  func()
		from string
	}{
		{func() { f[baseFile] = "\nBATCHSIZE=1" }, "bprecovery.properties:2"},
		{func() { f[overridesFile] = "bprecovery.batchSize=9\nbprecovery.batchsize=2" }, "customer_overrides.properties:2"},
		{func() { f[dotenvFile] = "BPRECOVERY_BATCH_SIZE=3" }, ".env:1"},
		{func() { environ = []string{"BPRECOVERY_BATCH_SIZE=4"} }, "environment BPRECOVERY_BATCH_SIZE"},
		{func() { set = []string{"batchSize=9", " batchSize = 5 "} }, "--set"},
	} {
		step.add()
		c := f.mustLoad(t, environ, set...)
		equal(t, c.Settings.BatchSize, i+1)
		equal(t, valueOf(c, "batchSize").From, step.from)
	}
}

func TestEveryKeyReachesItsField(t *testing.T) {
	set := strings.Fields(`maxAutorecoveryCount=1 numberOfThreads=2 batchSize=3 maxRate=0.5 sweepInterval=0 maxRecoveries=4
		asyncRetryCount=5 asyncRetryDelay=1.5 name=n node=o source=SQL dataDir=d embedded.port=0 embedded.uiPort=6 metricsAddress=:7
		level=Restart endpoints=http://a,https://b token=t workflow= workflowTaskQueue= statement= timeout=2m module=m retryOn=ANY
		retryCount=0 retryDelay=8ms transaction=commitafter storeAfter=0 continueOnError=TRUE
		sql.url=SQLite:x.db sql.table=t sql.unfinishedStates=a,B, sql.staleAfter=90 sql.idColumn=i sql.stateColumn=s sql.updatedColumn=u,v
		sql.timeZone=Europe/Berlin sql.maxAge=1d12h sql.sideTable=side sql.typeColumn=ty sql.stepColumn=st sql.documentColumn=do
		sql.ownerColumn=ow sql.sequenceColumn=se sql.where=a=1 sql.recoveredState=r sql.failedState=f sql.terminatedState=e
		journal.dir=j journal.syncpointInterval=9 journal.maxFileSize=1MB
		temporal.query=q temporal.namespace=ns temporal.cause=c temporal.allowRepeat=yes`)
	equal(t, len(set), len(keys))
	var environ []string
	for i, pair := range set {
		environ = append(environ, variableName(keys[i])+pair[len(keys[i].name):])
	}
	for _, c := range []*Config{files{}.mustLoad(t, nil, set...), files{}.mustLoad(t, environ)} {
		equal(t, c.SQL.TimeZone.String(), "Europe/Berlin")
		c.given = nil
		equal(t, *c, Config{
			Settings: process.Settings{
				MaxAutorecoveryCount: 1, NumberOfThreads: 2, BatchSize: 3, MaxRate: 0.5, SweepInterval: new(time.Duration(0)),
				MaxRecoveries: 4, AsyncRetryCount: 5, AsyncRetryDelay: new(1500 * time.Millisecond),
				Defaults: process.TypeSettings{
					Level: process.LevelRestart, Timeout: 2 * time.Minute, Module: "m", RetryOn: process.RetryAny, RetryCount: new(0),
					RetryDelay: new(8 * time.Millisecond), Transaction: process.CommitAfter, StoreAfter: new(0), ContinueOnError: new(true),
				},
			},
			Name: "n", Node: "o", Source: SourceSQL, DataDir: "d", Embedded: Embedded{0, 6}, MetricsAddress: ":7",
			SQL: SQL{
				URL: "sqlite:x.db", Table: "t", UnfinishedStates: []string{"a", "B"}, StaleAfter: 90 * time.Second, IDColumn: "i",
				StateColumn: "s", UpdatedColumns: []string{"u", "v"}, TimeZone: c.SQL.TimeZone, MaxAge: 36 * time.Hour, SideTable: "side",
				TypeColumn: "ty", StepColumn: "st", DocumentColumn: "do", OwnerColumn: "ow", SequenceColumn: "se", Where: "a=1",
				RecoveredState: "r", FailedState: "f", TerminatedState: "e",
			},
			Journal:       Journal{"j", 9 * time.Second, 1_000_000},
			Temporal:      Temporal{"q", "ns", "c", true},
			DefaultTarget: Target{Endpoints: URLs{"http://a", "https://b"}, Token: "t"},
		})
	}
	equal(t, variableName(keyNamed("sql.staleAfter")), "BPRECOVERY_SQL_STALE_AFTER")
}

func TestWrongValuesAreRefusedByName(t *testing.T) {
	for key, texts := range map[string][]string{
		"batchSize":                {"0", "-1", "1001", "1.5", "1,000", "&SIZE;", "5 # five", "", "postgres://u:hunter2@h"},
		"maxRate":                  {"-1", "NaN", "Inf", "1,5", "1e-300"},
		"sweepInterval":            {"-1", "1 0", "soon", "99999d", "1e3", "9999999999999999999"},
		"timeout":                  {"0", "25h"},
		"process.order.retryCount": {"-1"},
		"process.order.retryOn":    {"sometimes"},
		"module.m.asyncRetryCount": {"1001"},
		"embedded.port":            {"65536"},
		"metricsAddress":           {"9090", "localhost:http"},
		"continueOnError":          {"maybe"},
		"endpoints":                {"localhost:80/?k=hunter2", "ftp://hunter2@h", "http://", "http://a http://b", "http://u:hunter2#@h", ","},
		"token":                    {"Bearer hunter2", "hunter2\nx", `"hunter2"`},
		"sql.url":                  {"host=h password=hunter2", "jdbc:postgresql://u:hunter2@h", "sqlite:"},
		"sql.unfinishedStates":     {"'new','running'", "[new]", "new;running", "new # and more"},
		"sql.recoveredState":       {"'done'", `"done"`},
		"sql.timeZone":             {"Local", "Mars/Olympus"},
		"sql.table":                {"caf\xe9", strings.Repeat("t", maxValueBytes+1)},
		"journal.maxFileSize":      {"256", "1,5GiB", "big"},
	} {
		for _, text := range texts {
			_, err := files{}.load(t, nil, key+"="+text)
			wantProblem(t, err, key, "--set")
		}
	}
}

func TestAllProblemsAreReportedTogether(t *testing.T) {
	_, err := files{baseFile: "batchSise=1\nmaxRate=x"}.load(t, []string{"BPRECOVERY_TIMEOUT=0"})
	wantProblem(t, err, "batchSise", "bprecovery.properties:1", "bprecovery.properties:2", "BPRECOVERY_TIMEOUT")
}

func TestUnknownKeysSuggestTheNearest(t *testing.T) {
	for name, advice := range map[string]string{
		"numberOfThread":                "numberOfThreads?",
		"threads":                       "numberOfThreads?",
		"staleAfter":                    "sql.staleAfter?",
		"sql.stale_after":               "sql.staleAfter?",
		"bprecovery.batchSize":          "mean batchSize?",
		"process.a.b.endpoint":          "process.a.b.endpoints?",
		"process.order.batchSize":       "mean batchSize?",
		"proces.order.level":            "process.<name>.level?",
		"process.*.level":               "top level",
		"module.billing.asyncRetryCont": "module.billing.asyncRetryCount?",
	} {
		_, err := files{}.load(t, nil, name+"=1")
		wantProblem(t, err, name, advice)
	}
	for _, stray := range []string{"hunter2hunter2", "postgres://u:hunter2@h/db?sslmode=disable", "=hunter2"} {
		_, err := files{}.load(t, nil, stray)
		wantProblem(t, err, "a key", "--set")
	}
	_, err := files{}.load(t, nil, "sql.where")
	wantProblem(t, err, "sql.where", "has no value")
}

func TestWhatOnlyWarns(t *testing.T) {
	c := files{baseFile: "auto_terminate_state3=&STATE;", overridesFile: "bprecovery.nodeCheckIn=60"}.mustLoad(t,
		[]string{"BPRECOVERY_BATCH_SISE=hunter2", "BPRECOVERY_PROCESS_ORDER_ASYNC_RETRY_COUNT=1", "BPRECOVERY_TEST_LONG=1", "PATH=/bin"})
	equal(t, len(c.Warnings), 4)
	equal(t, c.Warnings[2], `"BPRECOVERY_BATCH_SISE" (environment) is not a setting, and is ignored: did you mean BPRECOVERY_BATCH_SIZE?`)
	equal(t, c.Settings, process.Settings{})
}

func TestVariablesReachTypesHoweverTheyAreSpelled(t *testing.T) {
	environ := []string{"BPRECOVERY_PROCESS_ORDER_ITEM_RETRY_COUNT=7"}
	equal(t, files{}.mustLoad(t, environ).Settings.Policy("order_item").Retry.Count, 7)
	for _, name := range []string{"order-item", "OrderItem", "Order.Item", "Order Item", "order:item"} {
		s := files{baseFile: "process." + name + ".retryCount = 1"}.mustLoad(t, environ).Settings
		equal(t, s.Policy(name).Retry.Count, 7)
		equal(t, len(s.Types), 1)
	}
	_, err := files{baseFile: "process.order-item.level=manual\nprocess.OrderItem.level=manual"}.load(t, environ)
	wantProblem(t, err, "BPRECOVERY_PROCESS_ORDER_ITEM_RETRY_COUNT", "order-item", "orderitem")

	c := files{}.mustLoad(t, []string{"BPRECOVERY_MODULE_BILLING_EU_ASYNC_RETRY_COUNT=4", "BPRECOVERY_PROCESS_ORDER_MODULE=Billing-EU"})
	equal(t, c.Settings.Policy("order").Retry.Count, 4)
}

func TestTemporalVariablesOfDotenvLieUnderTheEnvironment(t *testing.T) {
	c := files{dotenvFile: "TEMPORAL_ADDRESS=file:1\nTEMPORAL_NAMESPACE=shop\nOTHER=x"}.mustLoad(t, []string{"TEMPORAL_ADDRESS=real:2", "HOME=/h"})
	equal(t, c.TemporalEnv.Environ(), []string{"TEMPORAL_ADDRESS=real:2", "TEMPORAL_NAMESPACE=shop"})
	options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{DisableFile: true, EnvLookup: c.TemporalEnv})
	equal(t, err, nil)
	equal(t, []string{options.HostPort, options.Namespace}, []string{"real:2", "shop"})
}

func TestAMissingFolderIsAnError(t *testing.T) {
	_, err := Load(Inputs{Dir: filepath.Join(t.TempDir(), "absent")})
	wantProblem(t, err, "--config", "absent")
}

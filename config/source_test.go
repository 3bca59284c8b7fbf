package config

import (
	"strings"
	"testing"
)

const table = "sql.url=sqlite:a.db sql.table=t sql.unfinishedStates=new sql.staleAfter=10m "

func TestTargetsAreCompletedFromTheTopLevel(t *testing.T) {
	c := files{}.mustLoad(t, nil, strings.Fields(`endpoints=http://top token=top workflowTaskQueue=q
		process.A.endpoints=http://a process.b.token=b process.c.workflow=W process.d.statement=S process.d.token=unused
		process.e.endpoints=http://e process.e.token= process.f.retryCount=1`)...)
	equal(t, c.DefaultTarget, Target{Endpoints: URLs{"http://top"}, Token: "top"})
	equal(t, c.Targets, map[string]Target{
		"a": {Endpoints: URLs{"http://a"}, Token: "top"},
		"b": {Endpoints: URLs{"http://top"}, Token: "b"},
		"c": {Workflow: "W", WorkflowTaskQueue: "q"},
		"d": {Statement: "S"},
		"e": {Endpoints: URLs{"http://e"}},
	})
	equal(t, c.Warnings, []string{"process.d.token (--set) is ignored, since that type has no endpoints"})
}

func TestATypeHasOneTarget(t *testing.T) {
	f := files{baseFile: "process.a.endpoints=http://a"}
	_, err := f.load(t, nil, "process.a.statement=S")
	wantProblem(t, err, "process.a.statement", "process.a.endpoints", "bprecovery.properties:1")
	equal(t, f.mustLoad(t, nil, "process.a.statement=S", "process.a.endpoints=").Targets["a"], Target{Statement: "S"})
}

func TestCheckSource(t *testing.T) {
	for set, source := range map[string]Source{
		table: SourceSQL,
		table + "level=restart process.a.statement=S": SourceSQL,
		table + "source=journal journal.dir=j":        SourceJournal,
		"temporal.query=q level=restart":              SourceTemporal,
	} {
		c := files{}.mustLoad(t, nil, strings.Fields(set)...)
		equal(t, c.Source, source)
		equal(t, c.CheckSource(), nil)
		equal(t, c.CheckLevels(), nil)
	}
	for set, want := range map[string][]string{
		"":                                    {"source", "sql, journal or temporal"},
		table + "journal.dir=j":               {"source", "journal and sql"},
		"source=sql":                          {"sql.url", "sql.table", "sql.unfinishedStates", "slowest step"},
		table + "process.a.workflow=W":        {"process.a.workflowTaskQueue"},
		"journal.dir=j process.a.statement=S": {"process.a.statement", "source=sql"},
		"temporal.query=q endpoints=http://a": {"endpoints", "source=temporal"},
	} {
		wantProblem(t, files{}.mustLoad(t, nil, strings.Fields(set)...).CheckSource(), want[0], want[1:]...)
	}
}

// The target may be in the application's code, so only a program that calls targets refuses these.
func TestALevelWithNoTarget(t *testing.T) {
	for set, want := range map[string][]string{
		"level=resume":            {"level", "no target"},
		"process.a.level=restart": {"process.a.level", "process.a.endpoints"},
	} {
		c := files{}.mustLoad(t, nil, strings.Fields(table+set)...)
		equal(t, c.CheckSource(), nil)
		wantProblem(t, c.CheckLevels(), want[0], want[1:]...)
	}
}

package journalsource_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/journalsource"
)

var continuing = process.Settings{Defaults: process.TypeSettings{ContinueOnError: new(true)}}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// application holds a log and its source, as a user's program does.
type application struct {
	t      testing.TB
	dir    string
	log    *journal.Log
	source process.Source
}

func newApplication(t testing.TB) *application {
	t.Helper()
	a := &application{t: t, dir: t.TempDir()}
	a.start()
	return a
}

func (a *application) start() {
	log, err := journal.Open(a.dir, journal.Options{})
	must(a.t, err)
	a.t.Cleanup(func() { _ = log.Close() })
	a.log, a.source = log, journalsource.New(log)
}

// crash starts again on the files as a kill would leave them.
func (a *application) crash() {
	wreck := filepath.Join(a.t.TempDir(), "log")
	must(a.t, os.CopyFS(wreck, os.DirFS(a.dir)))
	must(a.t, a.log.Close())
	a.dir = wreck
	a.start()
}

func (a *application) begin(typ, key string, steps ...string) string {
	id, err := a.log.Begin(journal.Start{Type: typ, SequenceKey: key, Document: []byte("document of " + typ)})
	must(a.t, err)
	a.step(string(id), steps...)
	return string(id)
}

func (a *application) step(id string, steps ...string) {
	for _, step := range steps {
		must(a.t, a.log.Step(journal.ID(id), step))
	}
}

func (a *application) update(ids []string, decide func(process.Entry) *process.Change) {
	must(a.t, a.source.Update(a.t.Context(), process.Update{IDs: ids, Settings: continuing, Decide: decide}))
}

func (a *application) change(id string, decide func(process.Entry) *process.Change) {
	a.update([]string{id}, decide)
}

func (a *application) entry(id string) (entry process.Entry) {
	a.change(id, func(e process.Entry) *process.Change { entry = e; return nil })
	return entry
}

func (a *application) prepare(id string, action process.Action) process.Call {
	call, err := a.source.Prepare(a.t.Context(), process.Call{ID: id, Type: "order", Action: action})
	must(a.t, err)
	return call
}

func orphans(t testing.TB, source process.Source) []process.Entry {
	t.Helper()
	page, err := source.Scan(t.Context(), process.Scan{Limit: 1000})
	must(t, err)
	return page.Entries
}

func claim(e process.Entry) *process.Change {
	record := e.Current()
	record.Phase, record.Progress, record.Token, record.Until = process.PhaseCalling, e.Progress, "token", e.Now.Add(process.Lease)
	if record.IdempotencyKey == "" {
		record.IdempotencyKey = "key at " + e.Progress.Step
	}
	return &process.Change{Record: record}
}

func fault(e process.Entry) *process.Change {
	record := claim(e).Record
	record.Phase, record.Until = process.PhaseWaiting, e.Now
	record.Faults++
	return &process.Change{Record: record}
}

func failure(e process.Entry) *process.Change {
	return &process.Change{Record: process.Record{Phase: process.PhaseFailed, Progress: e.Progress}, Mark: process.MarkFailed}
}

func success(e process.Entry) *process.Change {
	return &process.Change{Record: process.Record{Phase: process.PhaseRecovered, Progress: e.Progress}, Mark: process.MarkRecovered}
}

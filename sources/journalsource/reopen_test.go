package journalsource

import (
	"testing"

	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
)

func TestDirOpensALogAgainThatHasStoppedWorking(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := Dir(t.TempDir(), journal.Options{})
	log, err := journal.Open(dir.dir, journal.Options{})
	must(err)
	_, err = log.Begin(journal.Start{Type: "order"})
	must(err)
	must(log.Close())

	_, err = dir.Open(t.Context(), process.ReadWrite)
	must(err)
	must(dir.opened.log.Close())
	page, err := dir.Scan(t.Context(), process.Scan{Limit: 10})
	must(err)
	if len(page.Entries) != 1 {
		t.Errorf("found %+v", page.Entries)
	}
	must(dir.Close())
}

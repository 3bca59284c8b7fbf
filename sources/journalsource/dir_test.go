package journalsource_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/journalsource"
)

func wantSettingError(t *testing.T, err error, words string) {
	t.Helper()
	if setting, ok := errors.AsType[*process.SettingError](err); !ok || setting.Key != "journal.dir" || !strings.Contains(setting.Problem, words) {
		t.Errorf("got %v, want a setting error with %q", err, words)
	}
}

func TestDirBesideAndAfterTheApplication(t *testing.T) {
	a := newApplication(t)
	orphan := a.begin("order", "")
	a.crash()
	a.change(orphan, claim)
	a.begin("order", "")
	identity, err := a.source.Open(t.Context(), process.ReadWrite)
	must(t, err)
	if other, _ := newApplication(t).source.Open(t.Context(), process.ReadWrite); other == identity {
		t.Errorf("two logs share the identity %q", other)
	}

	dir := journalsource.Dir(a.dir, journal.Options{})
	if _, err := dir.Open(t.Context(), process.ReadWrite); !errors.Is(err, process.ErrInUse) {
		t.Fatalf("got %v", err)
	}
	if got, err := dir.Open(t.Context(), process.ReadOnly); got != identity || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
	if got := orphans(t, dir); len(got) != 1 || !got[0].Claimed() {
		t.Errorf("while the application runs: %+v", got)
	}
	wantSettingError(t, dir.Update(t.Context(), process.Update{}), "not open for writing")

	must(t, a.log.Close())
	if got := orphans(t, dir); len(got) != 2 || got[0].Claimed() {
		t.Errorf("once it has stopped: %+v", got)
	}
	if got, err := dir.Open(t.Context(), process.ReadWrite); got != identity || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
	if opening, held := dir.Opening(); !held || !opening.Orderly || opening.Live != 2 {
		t.Errorf("opening: %+v", opening)
	}
	must(t, dir.Update(t.Context(), process.Update{IDs: []string{orphan}, Decide: success}))
	must(t, dir.Close())
	a.start()
	if got := orphans(t, a.source); len(got) != 1 {
		t.Errorf("after recovery: %+v", got)
	}
}

func TestDirNeverCreatesALogNorWaitsForADamagedOne(t *testing.T) {
	empty, damaged := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(damaged, "recoverylog1.bin"), []byte("something else"), 0o600))
	for dir, words := range map[string]string{
		empty: "no recovery log", filepath.Join(empty, "absent"): "no recovery log",
		"": "needs a directory", damaged: "recoverylog1.bin, offset 0",
	} {
		for _, access := range []process.Access{process.ReadOnly, process.ReadWrite} {
			_, err := journalsource.Dir(dir, journal.Options{}).Open(t.Context(), access)
			wantSettingError(t, err, words)
		}
	}
	if left, _ := os.ReadDir(empty); len(left) != 0 {
		t.Errorf("left %v", left)
	}
}

func TestStoppedLogIsNoOutage(t *testing.T) {
	a := newApplication(t)
	must(t, a.log.Close())
	_, err := a.source.Scan(t.Context(), process.Scan{Limit: 1})
	wantSettingError(t, err, "closed")
	wantSettingError(t, a.source.Update(t.Context(), process.Update{}), "closed")
}

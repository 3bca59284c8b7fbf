package journal

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// contents leaves out the lock file, which holds nothing.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files, err := os.ReadDir(dir)
	must(t, err)
	all := map[string]string{}
	for _, f := range files {
		content, err := os.ReadFile(filepath.Join(dir, f.Name()))
		must(t, err)
		if f.Name() != lockName || len(files) == 1 {
			all[f.Name()] = string(content)
		}
	}
	return all
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(content), 0o600))
}

func flip(offset int64) func([]byte) []byte {
	return func(b []byte) []byte { b[offset] ^= 0x10; return b }
}

// wreck is a crashed log: one process in the syncpoint of file 2, and then two more, a frame each.
type wreck struct {
	dir, active, spare string
	// frames holds the offsets of the two frames, and of their end.
	frames [3]int64
}

func newWreck(t *testing.T) wreck {
	t.Helper()
	dir := t.TempDir()
	l := openLog(t, dir, Options{MaxFileSize: 16 << 10})
	begin(t, l, "one")
	must(t, l.Syncpoint())
	var w wreck
	w.frames[0] = l.active.end
	begin(t, l, "two")
	w.frames[1] = l.active.end
	begin(t, l, "three")
	w.frames[2] = l.active.end
	return w.in(crashedCopy(t, dir))
}

func (w wreck) in(dir string) wreck {
	w.dir, w.spare, w.active = dir, filepath.Join(dir, fileNames[0]), filepath.Join(dir, fileNames[1])
	return w
}

func wantDamage(t *testing.T, dir, path string, offset int64, words string) {
	t.Helper()
	before := contents(t, dir)
	_, verifyErr := Verify(dir)
	_, openErr := Open(dir, Options{})
	for _, err := range []error{verifyErr, openErr} {
		damage, ok := errors.AsType[*DamageError](err)
		if !ok || damage.File != path || damage.Offset != offset || !strings.Contains(damage.Problem, words) {
			t.Fatalf("got %v, want %q at offset %d of %s", err, words, offset, path)
		}
	}
	if !maps.Equal(before, contents(t, dir)) {
		t.Fatal("the files were changed")
	}
}

func TestEveryCorruptByteBeforeTheLastFrameIsDamage(t *testing.T) {
	w := newWreck(t)
	for offset := range w.frames[1] {
		at, words := int64(0), "header is corrupt"
		switch {
		case offset < 8:
			words = "not a recovery log"
		case offset < 12:
			at, words = 8, "this program reads version 1"
		case offset >= w.frames[0]:
			at, words = w.frames[0], "acknowledged records are corrupt"
		case offset >= firstFrame:
			at, words = firstFrame, "syncpoint is corrupt"
		case offset >= headerSize:
			continue
		}
		edit(t, w.active, flip(offset))
		wantDamage(t, w.dir, w.active, at, words)
		edit(t, w.active, flip(offset))
	}
}

func TestWrongFiles(t *testing.T) {
	original := newWreck(t)
	replace := func(content string) func([]byte) []byte { return func([]byte) []byte { return []byte(content) } }
	for name, spoil := range map[string]func(*testing.T, wreck) (string, int64, string){
		"missing": func(t *testing.T, w wreck) (string, int64, string) {
			must(t, os.Remove(w.active))
			return w.active, 0, "missing"
		},
		"empty": func(t *testing.T, w wreck) (string, int64, string) {
			edit(t, w.active, replace(""))
			return w.active, 0, "not a recovery log"
		},
		"someone else's in the spare's place": func(t *testing.T, w wreck) (string, int64, string) {
			edit(t, w.spare, replace("another product uses this name too"))
			return w.spare, 0, "not a recovery log"
		},
		"cut in the header's block": func(t *testing.T, w wreck) (string, int64, string) {
			must(t, os.Truncate(w.active, 500))
			return w.active, 500, "cut short"
		},
		"cut before the syncpoint": func(t *testing.T, w wreck) (string, int64, string) {
			must(t, os.Truncate(w.active, firstFrame))
			return w.active, firstFrame, "cut short"
		},
		"of another log": func(t *testing.T, w wreck) (string, int64, string) {
			edit(t, w.spare, replace(contents(t, newWreck(t).dir)[fileNames[0]]))
			return w.active, 16, "different logs"
		},
		"from an old backup": func(t *testing.T, w wreck) (string, int64, string) {
			old := contents(t, w.dir)[fileNames[1]]
			l := openLog(t, w.dir, Options{})
			must(t, l.Syncpoint())
			must(t, l.Close())
			edit(t, w.active, replace(old))
			return w.active, 32, "old copy"
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := original.in(crashedCopy(t, original.dir))
			path, offset, words := spoil(t, w)
			wantDamage(t, w.dir, path, offset, words)
		})
	}
}

func TestSpareFileIsNotNeeded(t *testing.T) {
	w := newWreck(t)
	must(t, os.Remove(w.spare))
	report, err := Verify(w.dir)
	must(t, err)
	if report.Files[0].State != FileMissing || report.Files[1].State != FileActive {
		t.Errorf("files: %+v", report.Files)
	}
	l := openLog(t, w.dir, Options{})
	must(t, l.Close())
	if live := openLog(t, w.dir, Options{}).Opening().Live; live != 3 {
		t.Errorf("%d open, want 3", live)
	}
}

func TestTornTailIsTrimmedAndReported(t *testing.T) {
	w := newWreck(t)
	edit(t, w.active, func(b []byte) []byte { clear(b[w.frames[1]+21:]); return b })
	l := openLog(t, w.dir, Options{})
	if o := l.Opening(); o.Live != 2 || o.Bytes != w.frames[1] || o.TornBytes != 21 || !strings.Contains(o.String(), "trimmed 21 bytes") {
		t.Errorf("%v", o)
	}
	report, err := Verify(w.dir)
	must(t, err)
	if report.TornBytes != 0 {
		t.Errorf("%d torn bytes are left", report.TornBytes)
	}
}

func TestLogQuotedInATornDocumentIsNoFrame(t *testing.T) {
	dir := t.TempDir()
	l := openLog(t, dir, Options{MaxFileSize: 64 << 10})
	begin(t, l, "one")
	torn := l.active.end
	begin(t, l, string(bytes.TrimRight([]byte(contents(t, crashedCopy(t, dir))[fileNames[0]]), "\x00")))
	crashed := crashedCopy(t, dir)
	edit(t, filepath.Join(crashed, fileNames[0]), flip(torn))
	if o := openLog(t, crashed, Options{}).Opening(); o.Live != 1 || o.TornBytes == 0 {
		t.Errorf("%v", o)
	}
}

func TestCuttingAtTheDamageKeepsWhatInspectShows(t *testing.T) {
	w := newWreck(t)
	edit(t, w.active, flip(w.frames[0]+30))
	inspection, err := Inspect(w.dir)
	damage, ok := errors.AsType[*DamageError](err)
	if !ok || len(inspection.Processes) != 1 {
		t.Fatalf("%+v, %v", inspection, err)
	}
	must(t, os.Truncate(damage.File, damage.Offset))
	if state := stateOfLog(t, openLog(t, w.dir, Options{})); len(state) != 1 || state[0].document != "one" {
		t.Errorf("found %v", state)
	}
}

func TestFrameOfAnEarlierGenerationIsNotReplayed(t *testing.T) {
	dir := t.TempDir()
	l := openLog(t, dir, Options{})
	must(t, l.Syncpoint())
	id := begin(t, l, "ended long ago")
	old := contents(t, crashedCopy(t, dir))[fileNames[1]][firstFrame:]
	must(t, l.End(id))
	must(t, l.Syncpoint())
	must(t, l.Syncpoint())
	crashed := crashedCopy(t, dir)
	edit(t, filepath.Join(crashed, fileNames[1]), func(b []byte) []byte { return append(b[:firstFrame], old...) })
	if o := openLog(t, crashed, Options{}).Opening(); o.Live != 0 || o.File != fileNames[1] {
		t.Errorf("%+v", o)
	}
}

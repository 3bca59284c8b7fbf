package journal

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// The logs in testdata/v1 were written by version 1 of the format, and hold every
// kind of record. They are never written again: later releases must read them as they are.
func TestVersion1(t *testing.T) {
	want := []modelProcess{
		{first: "1", id: "1", typ: "order", key: "customer-7", document: `{"total":12}`, step: "charged", attachment: "note"},
		{first: "3", id: "5", typ: "refund", document: "\x00\xff"},
		{first: "4", id: "4", typ: "order"},
	}
	for name, c := range map[string]struct {
		orderly  bool
		replayed int
		torn     int64
	}{"orderly": {true, 0, 0}, "crashed": {false, 6, 0}, "torn": {false, 6, 21}} {
		l := openLog(t, crashedCopy(t, filepath.Join("testdata", "v1", name)), Options{MustExist: true})
		if got := stateOfLog(t, l); !slices.Equal(got, want) {
			t.Errorf("%s: found %v", name, got)
		}
		if o := l.Opening(); o.Orderly != c.orderly || o.Replayed != c.replayed || o.TornBytes != c.torn {
			t.Errorf("%s: %+v", name, o)
		}
		if id := begin(t, l, ""); id != "6" {
			t.Errorf("%s: the next id is %s", name, id)
		}
	}
}

func sample(t testing.TB, name string, i int) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", "v1", name, fileNames[i]))
	must(t, err)
	return content
}

// checkOpening wants either damage, or a state that is the same after Close and another opening.
func checkOpening(t *testing.T, first, second []byte) {
	t.Helper()
	disk := newMemDisk()
	for i, content := range [][]byte{first, second} {
		disk.names[filepath.Join("log", fileNames[i])] = &memFile{disk: disk, cached: slices.Clone(content)}
	}
	l, err := open(disk, "log", quietOptions)
	if _, damaged := errors.AsType[*DamageError](err); damaged {
		return
	}
	must(t, err)
	state := stateOfLog(t, l)
	if len(state) != l.Opening().Live {
		t.Errorf("%d processes, and %d counted", len(state), l.Opening().Live)
	}
	must(t, l.Close())
	l, err = open(disk, "log", quietOptions)
	must(t, err)
	defer l.Close()
	if again := stateOfLog(t, l); !slices.Equal(again, state) {
		t.Errorf("%v became %v", state, again)
	}
}

// FuzzFile varies a file's header and frames, and leaves out the padding between them.
func FuzzFile(f *testing.F) {
	spare := sample(f, "crashed", 0)
	for _, name := range []string{"crashed", "torn"} {
		active := sample(f, name, 1)
		f.Add(active[:headerSize], active[firstFrame:])
	}
	f.Fuzz(func(t *testing.T, head, frames []byte) {
		block := make([]byte, firstFrame)
		copy(block, head)
		checkOpening(t, spare, append(block, frames...))
	})
}

// FuzzRecords gives its input a good checksum, so that it reaches the decoder of records.
func FuzzRecords(f *testing.F) {
	spare, active := sample(f, "orderly", 1), sample(f, "orderly", 0)
	h, err := readHeader(&memFile{cached: active}, "")
	must(f, err)
	f.Add(active[firstFrame+frameHeaderSize:])
	f.Add(appendRecord(appendRecord(nil, kindEnd, 1, nil), kindOpened, 9, nil))
	f.Add(appendRecord(nil, kindStep, 4, appendProgress(nil, 1, 1, 1, "s")))
	f.Add(appendRecord(nil, kindAttach, 3, []byte("note")))
	f.Fuzz(func(t *testing.T, records []byte) {
		frame := append(newFrame(nil), records...)
		sealFrame(frame, h.Salt, h.Synced)
		checkOpening(t, slices.Concat(active, frame), spare)
	})
}

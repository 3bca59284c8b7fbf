package journal

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func openLog(t testing.TB, dir string, options Options) *Log {
	t.Helper()
	l, err := Open(dir, options)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func begin(t testing.TB, l *Log, document string) ID {
	t.Helper()
	id, err := l.Begin(Start{Type: "order", Document: []byte(document)})
	must(t, err)
	return id
}

// crashedCopy returns the files as a kill would leave them now.
func crashedCopy(t testing.TB, dir string) string {
	t.Helper()
	copied := t.TempDir()
	for _, name := range fileNames {
		content, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(copied, name), content, 0o600))
	}
	return copied
}

func TestOpeningSaysWhatItFound(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "made", "too")
	l := openLog(t, dir, Options{})
	if !l.Opening().Created {
		t.Fatal("a new log is not reported as created")
	}
	first, second := begin(t, l, "a"), begin(t, l, "b")
	must(t, l.Syncpoint())
	must(t, l.Step(first, "reserved"))
	must(t, l.End(second))
	crashed := crashedCopy(t, dir)
	must(t, l.Close())

	var read, total int64
	o := openLog(t, crashed, Options{Progress: func(r, n int64) { read, total = r, n }}).Opening()
	if o.Orderly || o.Created || o.SyncpointProcesses != 2 || o.Replayed != 2 || o.Live != 1 || o.TornBytes != 0 || total == 0 || read != total {
		t.Errorf("after a crash: %+v, progress %d of %d", o, read, total)
	}
	l = openLog(t, dir, Options{})
	if o := l.Opening(); !o.Orderly || o.SyncpointProcesses != 1 || o.Replayed != 0 {
		t.Errorf("after Close: %+v", o)
	}
	if o := openLog(t, crashedCopy(t, dir), Options{}).Opening(); o.Orderly || o.Replayed != 0 {
		t.Errorf("after a crash that followed no record: %+v", o)
	}
	if id := begin(t, l, "c"); id == second {
		t.Errorf("the id %s was given out twice", id)
	}
	orphans, err := l.Orphans()
	must(t, err)
	if len(orphans) != 1 || orphans[0].ID != first || orphans[0].Step != "reserved" || string(orphans[0].Document()) != "a" {
		t.Errorf("orphans: %+v", orphans)
	}
}

func TestFailedTransactionLeavesNothing(t *testing.T) {
	disk, random := newMemDisk(), rand.New(rand.NewPCG(1, 1))
	l, err := open(disk, "log", Options{})
	must(t, err)
	defer l.Close()
	errNo := errors.New("no")
	var state []modelProcess
	for i := range 600 {
		next := state
		func() {
			defer func() { _ = recover() }()
			err = l.Transact(func(tx *Tx) (err error) {
				for range 4 {
					next, err = randomChange(tx, next, random)
					must(t, err)
				}
				if i%3 == 2 {
					err = errNo
					panic(err)
				}
				return []error{nil, errNo}[i%3]
			})
		}()
		if i%3 == 0 {
			must(t, err)
			state = next
		}
		if got := stateOfLog(t, l); !slices.Equal(got, state) {
			t.Fatalf("transaction %d left\n%v\nwant\n%v", i, got, state)
		}
	}
	(&workload{states: [][]modelProcess{state}}).reopen(t, disk.crash(dropped, random), random)
}

func TestRefusals(t *testing.T) {
	l := openLog(t, t.TempDir(), Options{})
	id, ended, old := begin(t, l, ""), begin(t, l, ""), begin(t, l, "")
	must(t, l.End(ended))
	must(t, l.Transact(func(tx *Tx) error { _, err := tx.Restart(old, "order"); return err }))
	before := stateOfLog(t, l)
	start := func(s Start) error { _, err := l.Begin(s); return err }
	long := strings.Repeat("x", MaxNameBytes+1)
	for name, c := range map[string]struct{ got, want error }{
		"no type":        {start(Start{}), errNoType},
		"long type":      {start(Start{Type: long[:MaxTypeBytes+1]}), ErrTooLarge},
		"long key":       {start(Start{Type: "t", SequenceKey: long}), ErrTooLarge},
		"large document": {start(Start{Type: "t", Document: make([]byte, MaxDocumentBytes+1)}), ErrTooLarge},
		"attachment":     {l.Transact(func(tx *Tx) error { return tx.Attach(id, make([]byte, MaxAttachmentBytes+1)) }), ErrTooLarge},
		"no step":        {l.Step(id, ""), errNoStep},
		"long step":      {l.Step(id, long), ErrTooLarge},
		"ended":          {l.End(ended), ErrNotOpen},
		"restarted":      {l.Step(old, "s"), ErrNotOpen},
		"unknown":        {l.Step("99", "s"), ErrNotOpen},
		"empty id":       {l.Step("", "s"), ErrNotOpen},
		"padded id":      {l.Step("0"+id, "s"), ErrNotOpen},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
	if after := stateOfLog(t, l); !slices.Equal(after, before) {
		t.Errorf("refused calls changed %v to %v", before, after)
	}
	must(t, start(Start{Type: "t", Document: make([]byte, MaxDocumentBytes)}))
	must(t, l.Close())
	if err := l.Step(id, "s"); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestSecondOpenerIsRefused(t *testing.T) {
	dir := t.TempDir()
	l := openLog(t, dir, Options{})
	for range 2 {
		if _, err := Open(dir, Options{}); !errors.Is(err, ErrInUse) {
			t.Fatalf("got %v", err)
		}
		_ = os.Remove(filepath.Join(dir, lockName)) // Windows does not allow it, which is as good
	}
	must(t, l.Close())
	openLog(t, dir, Options{})
}

func TestMustExistCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Join(dir, "absent")} {
		if _, err := Open(path, Options{MustExist: true}); !errors.Is(err, ErrNoLog) {
			t.Errorf("got %v", err)
		}
	}
	if left := contents(t, dir); len(left) != 0 {
		t.Errorf("left %v", left)
	}
}

func TestWaitingCallsShareOneSync(t *testing.T) {
	disk := newMemDisk()
	l, err := open(disk, "log", Options{})
	must(t, err)
	defer l.Close()
	begin(t, l, "preallocates")
	calls := 0
	disk.before = func() error { calls++; return nil }

	var joined, done sync.WaitGroup
	l.disk.Lock()
	for range 50 {
		joined.Add(1)
		done.Go(func() {
			if err := l.Transact(func(tx *Tx) error { defer joined.Done(); return tx.Step("1", "s") }); err != nil {
				t.Error(err)
			}
		})
	}
	joined.Wait()
	l.disk.Unlock()
	done.Wait()
	if calls != 2 {
		t.Errorf("50 calls made %d writes and syncs, want one of each", calls)
	}
}

func TestSyncpointsComeAtTheIntervalUnlessIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, err := open(newMemDisk(), "log", Options{})
		must(t, err)
		defer l.Close()
		begin(t, l, "a")
		for _, c := range []struct {
			wait time.Duration
			want uint64
		}{{29 * time.Second, 1}, {2 * time.Second, 2}, {time.Hour, 2}} {
			time.Sleep(c.wait)
			synctest.Wait()
			l.disk.Lock()
			got := l.active.header.Generation
			l.disk.Unlock()
			if got != c.want {
				t.Fatalf("generation %d after a further %v, want %d", got, c.wait, c.want)
			}
		}
	})
}

func TestLiveStateMayOutgrowMaxFileSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, err := open(newMemDisk(), "log", Options{MaxFileSize: 8 << 10})
		must(t, err)
		for range 1000 {
			begin(t, l, strings.Repeat("x", 1000))
			synctest.Wait()
		}
		must(t, l.Close())
		// From 8 KiB to 1 MB is seven doublings, and Close changes file once more.
		if changes := l.active.header.Generation - 1; changes < 7 || changes > 9 {
			t.Errorf("%d changes of file", changes)
		}
	})
}

func TestReadingBesideWritersSeesAllThatWasAcknowledged(t *testing.T) {
	dir := t.TempDir()
	l := openLog(t, dir, Options{MaxFileSize: 64 << 10})
	var acknowledged [victimWriters]atomic.Int64
	var writers sync.WaitGroup
	for writer := range victimWriters {
		writers.Go(func() {
			var id ID
			var err error
			for n := 1; ; n++ {
				if id, err = count(l, writer, id, n); err != nil {
					if !errors.Is(err, ErrClosed) {
						t.Error(err)
					}
					return
				}
				acknowledged[writer].Store(int64(n))
			}
		})
	}
	for generation := uint64(0); generation < 20 && !t.Failed(); {
		before := acknowledged[0].Load()
		snapshot, err := ReadSnapshot(dir)
		must(t, err)
		c, err := readCounters(snapshot.View)
		must(t, err)
		if int64(c.counts[0]) < before || !snapshot.InUse {
			t.Fatalf("read %d after %d was acknowledged; %+v", c.counts[0], before, snapshot.Report)
		}
		generation = snapshot.Generation
	}
	must(t, l.Close())
	writers.Wait()
	snapshot, err := ReadSnapshot(dir)
	must(t, err)
	c, err := readCounters(snapshot.View)
	must(t, err)
	for writer, n := range c.counts {
		if want := acknowledged[writer].Load(); int64(n) != want || !snapshot.Orderly {
			t.Errorf("Close left writer %d at %d, want %d; %+v", writer, n, want, snapshot.Report)
		}
	}
}

func TestLargeStateSurvivesAndReportsProgress(t *testing.T) {
	dir := t.TempDir()
	l := openLog(t, dir, Options{})
	for i := range 60 {
		begin(t, l, strings.Repeat(string(rune('A'+i)), 300_000+i))
	}
	want := stateOfLog(t, l)
	must(t, l.Close())
	var reports []int64
	l = openLog(t, dir, Options{Progress: func(read, _ int64) { reports = append(reports, read) }})
	if !slices.Equal(stateOfLog(t, l), want) {
		t.Error("the state changed")
	}
	if len(reports) < 3 || !slices.IsSorted(reports) {
		t.Errorf("progress: %v", reports)
	}
}

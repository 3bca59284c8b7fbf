package journal

import (
	"errors"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"
)

// Syncpoints happen only where a workload asks, so that a seed repeats its order of writes.
var quietOptions = Options{SyncpointInterval: time.Hour, MaxFileSize: 64 << 10}

// workload runs transactions, syncpoints and reopenings on a memDisk.
type workload struct {
	disk   *memDisk
	log    *Log
	random *rand.Rand
	// states holds the last acknowledged state, and then each that is under way.
	states [][]modelProcess
	// inSyncpoint lets interleave write. waiting is a transaction that it left queued for the disk.
	inSyncpoint     bool
	waiting         *batch
	carried, queued int
}

func newWorkload(seed uint64) *workload {
	return &workload{disk: newMemDisk(), random: rand.New(rand.NewPCG(seed, 1)), states: [][]modelProcess{nil}}
}

func (w *workload) change(tx *Tx) (err error) {
	state := w.states[len(w.states)-1]
	for range 1 + w.random.IntN(3) {
		if state, err = randomChange(tx, state, w.random); err != nil {
			return err
		}
	}
	w.states = append(w.states, state)
	return nil
}

func (w *workload) acknowledge(err error) error {
	if err == nil {
		w.states = w.states[len(w.states)-1:]
	}
	return err
}

// interleave plays a writer that runs beside a syncpoint.
func (w *workload) interleave() {
	if !w.inSyncpoint || w.waiting != nil {
		return
	}
	w.inSyncpoint = false
	defer func() { w.inSyncpoint = true }()
	free := w.log.disk.TryLock()
	if free {
		w.log.disk.Unlock()
	}
	if w.random.IntN(6) == 0 {
		w.waiting, _, _ = w.log.join(w.change)
		w.queued++
	} else if free && w.acknowledge(w.log.Transact(w.change)) == nil {
		w.carried++
	}
}

func (w *workload) syncpoint() error {
	w.inSyncpoint = true
	err := w.log.Syncpoint()
	w.inSyncpoint = false
	if b := w.waiting; b != nil {
		w.waiting = nil
		err = errors.Join(err, w.acknowledge(w.log.await(b, true)))
	}
	return err
}

// run stops at the first error, and leaves the log open then.
func (w *workload) run() (err error) {
	for range 2 {
		if w.log, err = open(w.disk, "log", quietOptions); err != nil {
			return err
		}
		for i := range 20 {
			if i%5 == 4 {
				err = w.syncpoint()
			} else {
				err = w.acknowledge(w.log.Transact(w.change))
			}
			if err != nil {
				return err
			}
		}
		if err := w.log.Close(); err != nil {
			return err
		}
	}
	return nil
}

// reopen checks that the disk holds all that was acknowledged and nothing
// invented, and that the log takes a record, which survives a further crash.
func (w *workload) reopen(t *testing.T, disk *memDisk, random *rand.Rand) {
	t.Helper()
	l, err := open(disk, "log", quietOptions)
	must(t, err)
	defer l.Close()
	disk.before = nil
	state := stateOfLog(t, l)
	if !slices.ContainsFunc(w.states, func(s []modelProcess) bool { return slices.Equal(s, state) }) {
		t.Fatalf("found\n%v\nwant one of\n%v", state, w.states)
	}
	must(t, l.Transact(func(tx *Tx) (err error) {
		state, err = randomChange(tx, state, random)
		return err
	}))
	again, err := open(disk.crash(dropped, random), "log", quietOptions)
	must(t, err)
	defer again.Close()
	if got := stateOfLog(t, again); !slices.Equal(got, state) {
		t.Fatalf("after a second crash, found\n%v\nwant\n%v", got, state)
	}
}

func TestCrashAtEveryWriteAndSync(t *testing.T) {
	crashes, carried, queued := 0, 0, 0
	for seed := range uint64(4) {
		w, random := newWorkload(seed), rand.New(rand.NewPCG(seed, 2))
		w.disk.before = func() error {
			w.interleave()
			for _, f := range fates {
				disk := w.disk.crash(f, random)
				disk.before = func() error { // the opening may crash too
					if random.IntN(8) == 0 {
						w.reopen(t, disk.crash(fates[random.IntN(len(fates))], random), random)
					}
					return nil
				}
				w.reopen(t, disk, random)
				crashes++
			}
			return nil
		}
		must(t, w.run())
		if generation := w.log.active.header.Generation; generation != 11 {
			t.Fatalf("generation %d, want ten changes of file", generation)
		}
		carried, queued = carried+w.carried, queued+w.queued
	}
	if carried == 0 || queued == 0 {
		t.Fatalf("%d transactions ran during a syncpoint and %d waited for one, want both", carried, queued)
	}
	t.Logf("%d crashes", crashes)
}

func TestFailureOfEveryWriteAndSync(t *testing.T) {
	for failAt := 1; ; failAt++ {
		w, calls := newWorkload(7), 0
		w.disk.before = func() error {
			w.interleave()
			if calls++; calls == failAt {
				return syscall.ENOSPC
			}
			return nil
		}
		err := w.run()
		if calls < failAt {
			must(t, err)
			return
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("failure %d gave %v", failAt, err)
		}
		if w.log != nil {
			if _, err := w.log.Begin(Start{Type: "late"}); !errors.Is(err, ErrFailed) && !errors.Is(err, ErrClosed) {
				t.Fatalf("after failure %d a call gave %v", failAt, err)
			}
			if w.log.Close() == nil {
				t.Fatalf("after failure %d Close reported an orderly stop", failAt)
			}
		}
		w.disk.before = nil
		for _, f := range fates {
			w.reopen(t, w.disk.crash(f, w.random), w.random)
		}
		w.reopen(t, w.disk, w.random) // the program starts again, and the machine does not
	}
}

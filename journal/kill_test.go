package journal

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const (
	victimVariable = "JOURNAL_TEST_VICTIM"
	victimWriters  = 8
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimVariable); dir != "" {
		beVictim(dir)
	}
	goleak.VerifyTestMain(m)
}

func countDocument(n int) []byte { return bytes.Repeat([]byte(strconv.Itoa(n)+" "), 50) }

// count replaces a writer's one process by its successor. A transaction that is
// lost, repeated or half applied therefore shows in the state.
func count(l *Log, writer int, previous ID, n int) (id ID, err error) {
	err = l.Transact(func(tx *Tx) error {
		if previous != "" {
			if err := tx.End(previous); err != nil {
				return err
			}
		}
		if id, err = tx.Begin(Start{Type: strconv.Itoa(writer), Document: countDocument(n)}); err != nil {
			return err
		}
		return tx.Step(id, strconv.Itoa(n))
	})
	return id, err
}

type counters struct {
	ids    [victimWriters]ID
	counts [victimWriters]int
}

func readCounters(v View) (c counters, err error) {
	for p := range v.After("") {
		writer, _ := strconv.Atoi(p.Type)
		n, _ := strconv.Atoi(p.Step)
		if c.ids[writer] != "" || n == 0 || !bytes.Equal(p.Document(), countDocument(n)) {
			return c, fmt.Errorf("no writer left %+v", p)
		}
		c.ids[writer], c.counts[writer] = p.ID, n
	}
	return c, nil
}

// beVictim counts until it is killed, and prints each count once it is acknowledged.
func beVictim(dir string) {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	l, err := Open(dir, Options{MaxFileSize: 32 << 10})
	check(err)
	var c counters
	check(l.Read(func(v View) { c, err = readCounters(v) }))
	check(err)
	for writer := range victimWriters {
		go func() {
			for id, n := c.ids[writer], c.counts[writer]+1; ; n++ {
				next, err := count(l, writer, id, n)
				check(err)
				id = next
				fmt.Println(writer, n)
			}
		}()
	}
	time.Sleep(time.Minute)
	panic("nobody killed this program")
}

// killVictim kills after so many acknowledgements, and notes all that were printed.
func killVictim(t *testing.T, dir string, after int, acknowledged *[victimWriters]int) {
	t.Helper()
	victim := exec.CommandContext(t.Context(), os.Args[0])
	victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+dir), os.Stderr
	out, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	seen := 0
	for lines := bufio.NewScanner(out); lines.Scan(); {
		var writer, n int
		_, err := fmt.Sscan(lines.Text(), &writer, &n)
		must(t, err)
		acknowledged[writer] = n
		if seen++; seen == after {
			must(t, victim.Process.Kill())
		}
	}
	if err := victim.Wait(); seen < after {
		t.Fatalf("the victim stopped by itself: %v", err)
	}
}

func TestHundredKills(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	var acknowledged [victimWriters]int
	var snapshot Snapshot
	for kill := range 100 {
		killVictim(t, dir, 1+random.IntN(400), &acknowledged)
		var err error
		snapshot, err = ReadSnapshot(dir) // this leaves the wreck for the next victim to open
		must(t, err)
		c, err := readCounters(snapshot.View)
		must(t, err)
		for writer, n := range c.counts {
			if n != acknowledged[writer] && n != acknowledged[writer]+1 {
				t.Fatalf("kill %d: writer %d is at %d, and %d was acknowledged", kill, writer, n, acknowledged[writer])
			}
		}
		if snapshot.Orderly || snapshot.InUse {
			t.Fatalf("kill %d: %+v", kill, snapshot.Report)
		}
		acknowledged = c.counts
	}
	if snapshot.Generation < 10 {
		t.Fatalf("only %d changes of file", snapshot.Generation-1)
	}
}

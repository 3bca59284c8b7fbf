package bench

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

const usage = `Usage: scripts/bench [--quick] [--long] [--runs N] [--list] [ROW-PATTERN...]

Measures bprecovery beside its peers and its limits, and prints one table. A
pattern is a regular expression that part of a row's name must match. The exit
status is 1 if a process was not recovered exactly once, and 0 if a goal is
only missed.

Example: scripts/bench --runs 5 ^peers/ handler/10ms

`

var (
	asked = flag.Bool("table", false, "measure and print the table, as scripts/bench does")

	options = pflag.NewFlagSet("scripts/bench", pflag.ContinueOnError)
	quick   = options.Bool("quick", false, "use a tenth of each size: the goals are not meant for that")
	long    = options.Bool("long", false, "also run the rows that take over a minute; a pattern does so too")
	runs    = options.Int("runs", 3, "how often each row is measured")
	list    = options.Bool("list", false, "print the rows' names, and measure nothing")

	chosen []row
)

func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	switch {
	case *peerName != "":
		err = bePeer()
	case *asked:
		if err = choose(flag.Args()); err == nil && !*list {
			_ = flag.Set("test.run", "^TestEveryChosenRow$")
			os.Exit(testbed.Main(m))
		}
		for _, r := range chosen {
			fmt.Println(r.listed())
		}
	default:
		os.Exit(testbed.Main(m))
	}
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
}

func choose(arguments []string) error {
	options.Usage = func() { fmt.Print(usage, options.FlagUsages()) }
	if err := options.Parse(arguments); err != nil {
		return err
	}
	if *runs < 1 {
		return errors.New("--runs must be at least 1")
	}
	all := rows()
	for _, text := range options.Args() {
		pattern, err := regexp.Compile(text)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(all, func(r row) bool { return pattern.MatchString(r.name) }) {
			return fmt.Errorf("no row matches %q: --list names them", text)
		}
	}
	patterns := regexp.MustCompile(strings.Join(options.Args(), "|"))
	chosen = slices.DeleteFunc(all, func(r row) bool {
		return !patterns.MatchString(r.name) || r.long() && !*long && !*list && options.NArg() == 0
	})
	return nil
}

// TestEveryChosenRow makes each trial once before it makes any again, so that a
// machine whose speed drifts treats both sides of a row alike.
func TestEveryChosenRow(t *testing.T) {
	if !*asked {
		t.Skip("scripts/bench runs this")
	}
	var trials []*trial
	for _, r := range chosen {
		for _, side := range []figure{r.ours, r.other} {
			if side.trial != nil && !slices.Contains(trials, side.trial) {
				trials = append(trials, side.trial)
			}
		}
	}
	fmt.Fprintln(os.Stderr, "Building. The first time, the Temporal server takes some minutes.")
	for run := range *runs {
		for _, tr := range trials {
			if tr.failed {
				continue
			}
			began := time.Now()
			tr.failed = !t.Run(tr.name, func(t *testing.T) { tr.results = append(tr.results, tr.run(t)) })
			fmt.Fprintf(os.Stderr, "run %d of %d: %s, %.1f s with its set-up\n", run+1, *runs, tr.name, time.Since(began).Seconds())
		}
	}
	check(t, printTable(os.Stdout, chosen))
}

// sized returns n, or a tenth of it under --quick.
func sized(n int) int {
	if *quick {
		return max(n/10, min(n, 10))
	}
	return n
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("%s: %v, want %v", what, got, wanted)
	}
}

// patience is how long anything is waited for.
const patience = 5 * time.Minute

// await is for what gives no event, and is never inside a timing.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

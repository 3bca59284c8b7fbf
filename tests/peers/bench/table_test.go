package bench

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
)

// metric names one of a trial's figures, as SUBJECT:UNIT.
type metric string

const (
	elapsed    metric = "elapsed:s"
	passTime   metric = "pass:s"
	perProcess metric = "elapsed:µs/process"
)

func (m metric) subject() string { return string(m[:strings.Index(string(m), ":")]) }
func (m metric) unit() string    { return string(m[len(m.subject())+1:]) }

type figures map[metric]float64

// timed gives the figures of work on n processes.
func timed(seconds float64, n int) figures {
	return figures{elapsed: seconds, perProcess: seconds * 1e6 / float64(n)}
}

// trial is one piece of work, which fails the test unless it was done right.
// Rows that name the same trial share its runs.
type trial struct {
	name string
	run  func(*testing.T) figures
	long bool

	results []figures
	failed  bool
}

// figure is one side of a row: a trial's metric or, with no trial, a fixed limit.
type figure struct {
	label  string
	trial  *trial
	metric metric
	limit  float64
}

func (tr *trial) of(m metric) figure { return figure{label: tr.name, trial: tr, metric: m} }

func limit(value float64) figure { return figure{label: "limit", limit: value} }

func (f figure) called(label string) figure {
	f.label = label
	return f
}

// samples are sorted.
func (f figure) samples() ([]float64, error) {
	if f.trial == nil {
		return []float64{f.limit}, nil
	}
	var values []float64
	for _, result := range f.trial.results {
		value, ok := result[f.metric]
		if !ok {
			return nil, fmt.Errorf("%s gave no figure %q", f.trial.name, f.metric)
		}
		values = append(values, value)
	}
	slices.Sort(values)
	return values, nil
}

// goal says which way a row's ratio is taken, and what it should be. The zero
// goal shows ours divided by the other, and asks for nothing.
type goal struct {
	// inverse divides the other by ours: how many times as fast we are.
	inverse     bool
	least, most float64
}

func timesAsFast(least float64) goal { return goal{inverse: true, least: least} }
func atLeast(least float64) goal     { return goal{least: least} }
func within(most float64) goal       { return goal{most: most} }

// judge returns the ratio, the goal and the verdict.
func (g goal) judge(ours, other float64) []string {
	ratio, suffix := ours/other, "x"
	if g.inverse {
		ratio, suffix = other/ours, "x as fast"
	}
	shown := fmt.Sprintf("%.2f%s", ratio, suffix)
	if other == 0 {
		shown = ""
	}
	verdict := map[bool]string{true: "met", false: "MISSED"}
	switch {
	case g.least > 0:
		return []string{shown, fmt.Sprintf(">= %gx", g.least), verdict[ratio >= g.least]}
	case g.most > 0:
		return []string{shown, fmt.Sprintf("<= %gx", g.most), verdict[ours <= g.most*other]}
	}
	return []string{shown, "", ""}
}

type row struct {
	name        string
	ours, other figure
	goal        goal
}

func (r row) some(is func(*trial) bool) bool {
	return is(r.ours.trial) || r.other.trial != nil && is(r.other.trial)
}

func (r row) long() bool { return r.some(func(tr *trial) bool { return tr.long }) }

func (r row) listed() string {
	if r.long() {
		return r.name + " (long)"
	}
	return r.name
}

func (r row) cells() ([]string, error) {
	switch {
	case r.some(func(tr *trial) bool { return tr.failed }):
		return []string{r.name, "FAILED"}, nil
	case r.some(func(tr *trial) bool { return len(tr.results) == 0 }):
		return []string{r.name, "not installed"}, nil
	}
	ours, err := r.ours.samples()
	if err != nil {
		return nil, err
	}
	unit := " " + r.ours.metric.unit()
	cells := []string{r.name, rounded(median(ours)) + unit, spread(ours)}
	if r.other.label == "" {
		return cells, nil
	}
	other, err := r.other.samples()
	if err != nil {
		return nil, err
	}
	cells = append(cells, r.other.label, rounded(median(other))+unit, spread(other))
	return append(cells, r.goal.judge(median(ours), median(other))...), nil
}

func median(sorted []float64) float64 {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// spread is half the distance from the least to the greatest, as a share of the median.
func spread(sorted []float64) string {
	if len(sorted) < 2 || median(sorted) == 0 {
		return ""
	}
	return fmt.Sprintf("±%.0f%%", 50*(sorted[len(sorted)-1]-sorted[0])/median(sorted))
}

// rounded keeps three digits, and all of a whole number's.
func rounded(value float64) string {
	if value >= 100 {
		return strconv.Itoa(int(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func printTable(out io.Writer, rows []row) error {
	header := []string{"ROW", "MEDIAN", "SPREAD", "AGAINST", "MEDIAN", "SPREAD", "RATIO", "GOAL", "VERDICT"}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(header, "\t"))
	for _, r := range rows {
		cells, err := r.cells()
		if err != nil {
			return err
		}
		fmt.Fprintln(table, strings.Join(cells, "\t")+strings.Repeat("\t", len(header)-len(cells)))
	}
	fmt.Fprintf(table, "\nRuns: %d. Cores: %d. %s, %s/%s. The spread is half the range of the runs.\n", *runs, runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	if *quick {
		fmt.Fprintln(table, "Each size was a tenth of what the rows' names and goals suppose.")
	}
	return table.Flush()
}

func TestARowIsJudgedByItsMedians(t *testing.T) {
	took := func(seconds ...float64) figure {
		tr := &trial{name: "peer"}
		for _, s := range seconds {
			tr.results = append(tr.results, timed(s, 1))
		}
		return tr.of(elapsed)
	}
	for wanted, r := range map[string]row{
		"|2 s|±200%|peer|4 s|±25%|2.00x as fast|>= 2x|met": {"", took(9, 1, 2), took(5, 3), timesAsFast(2)},
		"|2 s||peer|3 s||1.50x as fast|>= 2x|MISSED":       {"", took(2), took(3), timesAsFast(2)},
		"|0.6 s||limit|0.5 s||1.20x|<= 1x|MISSED":          {"", took(0.6), limit(0.5), within(1)},
		"|0 s||limit|0 s|||<= 1x|met":                      {"", took(0), limit(0), within(1)},
		"|FAILED":                                          {"", took(1), (&trial{failed: true}).of(elapsed), within(1)},
	} {
		cells, err := r.cells()
		check(t, err)
		want(t, "the row", strings.Join(cells, "|"), wanted)
	}
}

package temporalsource

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/bprecovery/bprecovery/process"
)

var record = flag.Bool("record", false, "have TestRecord write the histories in testdata")

func historyFile(name string) string { return filepath.Join("testdata", name+".jsonl") }

func recorded(t *testing.T, name string) *timeline {
	t.Helper()
	text, err := os.ReadFile(historyFile(name))
	check(t, err)
	line, err := readTimeline(func(yield func(*historypb.HistoryEvent, error) bool) {
		for line := range bytes.Lines(text) {
			event := &historypb.HistoryEvent{}
			if !yield(event, protojson.Unmarshal(line, event)) {
				return
			}
		}
	})
	check(t, err)
	return line
}

func (sc scenario) checkWords(t *testing.T, reason, caution string) {
	t.Helper()
	if reason != sc.reason {
		t.Errorf("reason\n got %s\nwant %s", reason, sc.reason)
	}
	if !strings.Contains(caution, sc.caution) || (caution == "") != (sc.caution == "") {
		t.Errorf("caution is %q, want %q", caution, sc.caution)
	}
}

func TestPlanOfRecordedHistories(t *testing.T) {
	for _, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			line := recorded(t, sc.name)
			p := line.plan()
			if p.point != sc.point || line.hasSuccessor {
				t.Errorf("the point is %d and hasSuccessor %t, want %d and false", p.point, line.hasSuccessor, sc.point)
			}
			sc.checkWords(t, reason(line, p, sc.inChild), caution(line, p, sc.inChild, false))
			always := sc.name == "child-pending" || sc.name == "asked-to-cancel" || sc.name == "signaled-before-any-task"
			if got := caution(line, p, sc.inChild, true); (got != "") != always {
				t.Errorf("with allowRepeat the caution is %q", got)
			}
		})
	}
}

func TestRunsWithASuccessor(t *testing.T) {
	for _, name := range []string{"continued-as-new-first", "retried-first", "cron-first"} {
		if !recorded(t, name).hasSuccessor {
			t.Errorf("%s has no successor", name)
		}
	}
}

func TestCauseLeavesOutWhatDiffersBetweenWorkflows(t *testing.T) {
	for name, want := range map[string]string{
		"activity":  "activity Charge failed: gateway # is down: HTTP 503",
		"wrapped":   "activity Charge failed: gateway # is down: HTTP 503",
		"own-error": "the workflow failed: no price for order #",
	} {
		line := recorded(t, name)
		if got := cause(line, line.plan()); got != want {
			t.Errorf("%s: the cause is %q, want %q", name, got, want)
		}
	}
}

func TestMatchCause(t *testing.T) {
	for _, c := range []struct {
		history, text string
		want          process.Standing
	}{
		{"activity", "IS DOWN", process.Orphan},
		{"activity", "declined", process.Gone},
		{"saga-with-its-own-error", "is down", process.Orphan},
		{"saga-with-its-own-error", "called off", process.Orphan},
		{"encrypted", "GatewayDown", process.Orphan},
		{"encrypted", "Charge", process.Orphan},
		{"encrypted", "is down", process.Unjudged},
	} {
		line := recorded(t, c.history)
		if got, _ := matchCause(line, line.plan(), c.text); got != c.want {
			t.Errorf("%q in %s gives standing %d, want %d", c.text, c.history, got, c.want)
		}
	}
}

func TestFailureTextStaysOnOneLine(t *testing.T) {
	if got, want := said("a\x1b[2J\r\nb\u202ec").String(), "a [2J b c"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzStamp(f *testing.F) {
	f.Add(stamp{recoveries: 2, steps: 7}.text("pass x"))
	f.Add("bprecovery: recovery -1 after 0 completed steps,")
	f.Fuzz(func(t *testing.T, text string) {
		if s, ok := parseStamp(text); ok {
			if again, _ := parseStamp(s.text(text)); again != s || s.recoveries < 1 {
				t.Errorf("%q reads as %+v, and that as %+v", text, s, again)
			}
		}
	})
}

// play runs the scenario to its bad end, and returns the workflow's id and its first and last runs.
func (sc scenario) play(t *testing.T) (a *app, id, first, last string) {
	var options client.Options
	if sc.encrypted {
		options = withCodec
	}
	a = newApp(t, options)
	if !sc.noWorker {
		a.serve(sc.order, sc.child)
	}
	id = a.start("1", sc.start)
	if sc.drive != nil {
		sc.drive(a, id)
	}
	last, _ = a.end(id)
	return a, id, a.firstRun(id), last
}

func (a *app) firstRun(id string) string {
	described, err := a.client.DescribeWorkflowExecution(a.t.Context(), id, "")
	check(a.t, err)
	return described.GetWorkflowExecutionInfo().GetFirstRunId()
}

// eachScenario runs them all at once, however few cores there are: most of their time is waiting.
func eachScenario(t *testing.T, test func(*testing.T, scenario)) {
	var all sync.WaitGroup
	for _, sc := range scenarios {
		all.Go(func() { t.Run(sc.name, func(t *testing.T) { test(t, sc) }) })
	}
	all.Wait()
}

// The recorded histories show the plan. This shows that the server and the SDK do what the plan says.
func TestScenariosOnARealServer(t *testing.T) {
	eachScenario(t, func(t *testing.T, sc scenario) {
		a, id, _, _ := sc.play(t)
		s := a.source(Options{Query: "AND ExecutionStatus IN ('Failed', 'TimedOut', 'Terminated')"})
		e := only(t, s)
		sc.checkWords(t, e.Reason, e.Caution)
		if sc.after == nil {
			return
		}
		a.mend()
		if sc.noWorker {
			a.serve(sc.order, sc.child)
		}
		bringBack(t, s, id, process.ActionResume)
		a.wantEnd(id, enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED)
		a.wantCompletions(sc.after)
	})
}

func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("run with -record to write testdata")
	}
	eachScenario(t, func(t *testing.T, sc scenario) {
		a, id, first, last := sc.play(t)
		a.save(sc.name, id, last)
		if first != last {
			a.save(sc.name+"-first", id, first)
		}
	})
	a := newApp(t, client.Options{})
	a.serve(threeSteps, nil)
	id := a.start("1", client.StartWorkflowOptions{CronSchedule: "@every 1s"})
	a.save("cron-first", id, a.firstRun(id))
	check(t, a.client.TerminateWorkflow(t.Context(), id, "", ""))
}

// save writes a run's history, an event to a line, once the run has closed.
func (a *app) save(name, id, runID string) {
	host, err := os.Hostname()
	check(a.t, err)
	var text []byte
	for events := a.client.GetWorkflowHistory(a.t.Context(), id, runID, true, 0); events.HasNext(); {
		event, err := events.Next()
		check(a.t, err)
		event.EventTime, event.TaskId = nil, 0
		line, err := protojson.Marshal(event)
		check(a.t, err)
		text = append(append(text, bytes.ReplaceAll(line, []byte(`"`+host+":"), []byte(`"host:`))...), '\n')
	}
	check(a.t, os.MkdirAll("testdata", 0o750))
	check(a.t, os.WriteFile(historyFile(name), text, 0o600))
}

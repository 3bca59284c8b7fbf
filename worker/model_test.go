package worker_test

import (
	"context"
	"flag"
	"fmt"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

// modelType and modelProcess are a case for the model, which knows nothing of batches, pages or passes.
type modelType struct {
	Level, RetryOn, Transaction string
	RetryCount                  int
	InModule, ContinueOnError   bool
}

type modelProcess struct {
	Type int
	// Key is -1 for none.
	Key int
	// Faults are its first answers: true for a modeled one. The next is a success.
	Faults []bool
}

const modelAsyncCount, modelModuleCount = 1, 2

func (t modelType) settings(name string) []string {
	prefix := "process." + name + "."
	settings := []string{prefix + "level=" + t.Level, prefix + "transaction=" + t.Transaction, fmt.Sprint(prefix, "continueOnError=", t.ContinueOnError)}
	if t.InModule {
		settings = append(settings, prefix+"module=m")
	}
	if t.RetryOn != "" {
		settings = append(settings, prefix+"retryOn="+t.RetryOn, fmt.Sprint(prefix, "retryCount=", t.RetryCount), prefix+"retryDelay=10ms")
	}
	return settings
}

// run returns how often a process of the type is called, and how it ends.
func (t modelType) run(faults []bool) (int, process.Outcome) {
	switch t.Level {
	case "manual":
		return 0, process.Manual
	case "terminate":
		return 0, process.Terminated
	}
	on, count := t.RetryOn, t.RetryCount
	if on == "" {
		on, count = "unmodeled", modelAsyncCount
		if t.InModule {
			count = modelModuleCount
		}
	}
	for i, modeled := range faults {
		if i >= count || on == "never" || on == "modeled" && !modeled || on == "unmodeled" && modeled {
			return i + 1, process.Failed
		}
	}
	if t.Level == "restart" {
		return len(faults) + 1, process.Restarted
	}
	return len(faults) + 1, process.Resumed
}

func TestCallsAndOutcomesFollowTheModel(t *testing.T) {
	checks := 15
	if testbed.Long() {
		checks = 500
	}
	for name, value := range map[string]string{"rapid.seed": "20270104", "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(r *rapid.T) {
		types := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) modelType {
			kind := modelType{
				Level:       rapid.SampledFrom([]string{"resume", "resume", "resume", "restart", "manual", "terminate"}).Draw(r, "level"),
				RetryOn:     rapid.SampledFrom([]string{"", "any", "modeled", "unmodeled", "never"}).Draw(r, "retryOn"),
				Transaction: rapid.SampledFrom([]string{"participates", "requiresOwn", "commitBefore", "commitAfter"}).Draw(r, "transaction"),
				InModule:    rapid.Bool().Draw(r, "module"), ContinueOnError: rapid.Bool().Draw(r, "continueOnError"),
			}
			if kind.RetryOn != "never" {
				kind.RetryCount = rapid.IntRange(0, 3).Draw(r, "retryCount")
			}
			return kind
		}), 3, 3).Draw(r, "types")
		processes := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) modelProcess {
			return modelProcess{rapid.IntRange(0, 2).Draw(r, "type"), rapid.IntRange(-1, 4).Draw(r, "key"), rapid.SliceOfN(rapid.Bool(), 0, 3).Draw(r, "faults")}
		}), 20, 60).Draw(r, "processes")

		f := newFixture(t, "sql.sequenceColumn=account", "storeAfter=0", "asyncRetryDelay=10ms",
			fmt.Sprint("asyncRetryCount=", modelAsyncCount), fmt.Sprint("module.m.asyncRetryCount=", modelModuleCount),
			fmt.Sprint("numberOfThreads=", rapid.IntRange(1, 5).Draw(r, "threads")), fmt.Sprint("batchSize=", rapid.IntRange(1, 12).Draw(r, "batchSize")),
			fmt.Sprint("maxAutorecoveryCount=", rapid.IntRange(5, 60).Draw(r, "cap")))
		for i, kind := range types {
			f.settings = append(f.settings, kind.settings(fmt.Sprint("t", i))...)
		}
		f.seed(len(processes))
		for i, p := range processes {
			f.exec("UPDATE orders SET kind = 't%d', account = nullif(%d, -1) WHERE id = %d", p.Type, p.Key, i+1)
		}
		f.answer = func(_ context.Context, c process.Call) error {
			switch faults := processes[number(c)-1].Faults; {
			case c.Attempt > len(faults):
				return nil
			case faults[c.Attempt-1]:
				return process.Modeled(errBroken)
			}
			return errBroken
		}
		report := f.drain()

		var want process.Counts
		blocked := map[int]bool{}
		for i, p := range processes {
			calls, outcome := types[p.Type].run(p.Faults)
			if blocked[p.Key] {
				calls, outcome = 0, process.Blocked
			}
			if p.Key >= 0 && (outcome == process.Failed || outcome == process.Manual) && !types[p.Type].ContinueOnError {
				blocked[p.Key] = true
			}
			want.Add(outcome, 1)
			if got := len(f.callsOf(i + 1)); got != calls {
				r.Fatalf("process %d got %d calls, want %d; the report is %s", i+1, got, calls, report.Summary())
			}
		}
		if report.Counts != want {
			r.Fatalf("the report is %s, want %s", report.Summary(), want.Summary())
		}
		f.checkOrder(func(id int) int { return processes[id-1].Key })
	})
}

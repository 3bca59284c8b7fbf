package journalsource_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/journalsource"
	"github.com/bprecovery/bprecovery/worker"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

// deployment is an application with its plugin, and an operator who has only its directory.
type deployment struct {
	*application
	operator *worker.Client

	mu    sync.Mutex
	calls []process.Call
}

// deploy returns once the first pass and one more have ended.
func deploy(t *testing.T, a *application, types map[string]process.TypeSettings, target func(process.Call) error) *deployment {
	t.Helper()
	d, c := &deployment{application: a}, testbed.Temporal(t).Client
	options := worker.Options{
		Source: a.source, Logger: zap.NewNop(), Settings: process.Settings{Types: types},
		Target: process.Func(func(_ context.Context, call process.Call) error {
			d.mu.Lock()
			d.calls = append(d.calls, call)
			d.mu.Unlock()
			return target(call)
		}),
	}
	plugin, stopped := worker.New(c, options), make(chan error)
	go func() { stopped <- plugin.Run(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })

	options.Source = journalsource.Dir(a.dir, journal.Options{})
	d.operator = worker.NewClient(c, options)
	d.pass()
	return d
}

// pass returns once a pass that began after the call has ended.
func (d *deployment) pass() {
	ctx, cancel := context.WithTimeout(d.t.Context(), time.Minute)
	defer cancel()
	id, err := d.operator.Trigger(ctx)
	for errors.Is(err, worker.ErrNoWorker) && ctx.Err() == nil {
		id, err = d.operator.Trigger(ctx) // the plugin is still starting
	}
	must(d.t, err)
	_, err = d.operator.Wait(ctx, id, nil)
	must(d.t, err)
}

func (d *deployment) callsOf(types ...string) []process.Call {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.calls), func(call process.Call) bool { return !slices.Contains(types, call.Type) })
}

func (d *deployment) wantCalls(types string, want ...string) []process.Call {
	d.t.Helper()
	calls := d.callsOf(strings.Fields(types)...)
	var got []string
	for _, call := range calls {
		got = append(got, fmt.Sprintf("%s %s %q #%d", call.Action, call.Type, call.Step, call.Attempt))
	}
	if !slices.Equal(got, want) {
		d.t.Fatalf("calls: %q, want %q", got, want)
	}
	return calls
}

func (d *deployment) want(open, failed []string) {
	d.t.Helper()
	inspection, err := journal.Inspect(d.dir)
	must(d.t, err)
	var gotOpen, gotFailed []string
	for _, p := range inspection.Processes {
		gotOpen = append(gotOpen, string(p.FirstID))
	}
	for event, err := range d.operator.FailedEvents(d.t.Context(), worker.Filter{}) {
		must(d.t, err)
		gotFailed = append(gotFailed, event.ID)
	}
	if !slices.Equal(gotOpen, open) || !slices.Equal(gotFailed, failed) {
		d.t.Fatalf("open %v and failed %v, want %v and %v", gotOpen, gotFailed, open, failed)
	}
}

func TestLevelsThroughThePlugin(t *testing.T) {
	a := newApplication(t)
	a.begin("resumed", "", "reserved")
	restarted := a.begin("restarted", "", "reserved")
	a.begin("terminated", "")
	manual := a.begin("manual", "")
	a.crash()
	live := a.begin("resumed", "")
	d := deploy(t, a, map[string]process.TypeSettings{
		"restarted": {Level: process.LevelRestart}, "terminated": {Level: process.LevelTerminate}, "manual": {Level: process.LevelManual},
	}, func(call process.Call) error {
		if call.Action == process.ActionRestart {
			return a.log.End(journal.ID(call.ID))
		}
		return nil
	})
	d.wantCalls("resumed terminated manual", `resume resumed "reserved" #1`)
	if call := d.wantCalls("restarted", `restart restarted "" #1`)[0]; call.ID == restarted || string(call.Document) != "document of restarted" {
		t.Errorf("restart: %+v", call)
	}
	d.want([]string{manual, live}, []string{manual})

	_, err := d.operator.Delete(t.Context(), []string{manual})
	must(t, err)
	d.want([]string{live}, nil)
}

func TestRetriesThroughThePlugin(t *testing.T) {
	a := newApplication(t)
	a.begin("advancing", "", "reserved")
	hopeless := a.begin("hopeless", "", "reserved")
	a.crash()
	retried := process.TypeSettings{RetryCount: new(2), RetryDelay: new(time.Millisecond)}
	restarted := retried
	restarted.Level = process.LevelRestart
	d := deploy(t, a, map[string]process.TypeSettings{"advancing": retried, "hopeless": restarted}, func(call process.Call) error {
		if call.Step == "charged" {
			return nil
		}
		return errors.Join(a.log.Step(journal.ID(call.ID), "charged"), errors.New("the warehouse is on fire"))
	})
	calls := d.wantCalls("advancing", `resume advancing "reserved" #1`, `resume advancing "charged" #2`)
	if calls[0].IdempotencyKey == calls[1].IdempotencyKey {
		t.Error("progress did not change the idempotency key")
	}
	calls = d.wantCalls("hopeless", `restart hopeless "" #1`, `restart hopeless "" #2`, `restart hopeless "" #3`)
	if calls[0].IdempotencyKey != calls[2].IdempotencyKey {
		t.Error("a restart's retry changed the idempotency key")
	}
	d.want([]string{hopeless}, []string{hopeless})
}

func TestFailedEventHoldsItsSequenceUntilResubmitted(t *testing.T) {
	a := newApplication(t)
	ids := []string{a.begin("first", "k"), a.begin("second", "k"), a.begin("third", "k")}
	a.begin("unrelated", "other")
	a.crash()
	d := deploy(t, a, nil, func(call process.Call) error {
		if call.Type == "first" {
			return errors.New("no such customer")
		}
		return nil
	})
	const sequence = "first mended second third"
	d.wantCalls(sequence, `resume first "" #1`)
	d.want(ids, ids[:1])

	resubmitted, err := d.operator.Resubmit(t.Context(), ids, process.Resubmission{Restart: true, As: "mended"})
	if err != nil || !slices.Equal(resubmitted, ids[:1]) {
		t.Fatalf("resubmitted %v, %v", resubmitted, err)
	}
	d.pass()
	d.wantCalls(sequence, `resume first "" #1`, `restart mended "" #1`, `resume second "" #1`, `resume third "" #1`)
	d.want(nil, nil)
}

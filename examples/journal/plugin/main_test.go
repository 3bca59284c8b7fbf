package main

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/sources/journalsource"
	bprecovery "github.com/bprecovery/bprecovery/worker"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func TestWorkerFinishesAnOpenOrder(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, c := t.TempDir(), testbed.Temporal(t).Client
	orders, err := journal.Open(dir, journal.Options{})
	must(err)
	id, err := orders.Begin(journal.Start{Type: "order", Document: []byte("toaster")})
	must(errors.Join(err, orders.Step(id, "reserved"), orders.Close()))

	orders, err = journal.Open(dir, journal.Options{})
	must(err)
	defer orders.Close()
	w := newWorker(c, orders)
	must(w.Start())
	defer w.Stop()

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	operator := bprecovery.NewClient(c, bprecovery.Options{Source: journalsource.New(orders)})
	pass, err := operator.Trigger(ctx)
	must(err)
	_, err = operator.Wait(ctx, pass, nil)
	must(err)

	// The two steps that were left, the end, and recovery's claim.
	report, err := journal.Verify(dir)
	must(err)
	if report.Live != 0 || report.Replayed < 4 {
		t.Errorf("%+v", report)
	}
}

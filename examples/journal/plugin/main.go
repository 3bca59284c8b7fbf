// Command plugin is a Temporal worker that also recovers the orders in its own
// recovery log, ./orders-log. It reads the usual TEMPORAL_* variables.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/worker"

	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/journalsource"
	bprecovery "github.com/bprecovery/bprecovery/worker"
)

var steps = []string{"reserved", "charged", "shipped"}

func main() {
	c, err := client.Dial(envconfig.MustLoadDefaultClientOptions())
	if err != nil {
		log.Fatal(err)
	}
	orders, err := journal.Open("orders-log", journal.Options{})
	if err != nil {
		log.Fatal(err)
	}
	log.Print(orders.Opening())
	if err := errors.Join(newWorker(c, orders).Run(worker.InterruptCh()), orders.Close()); err != nil {
		log.Fatal(err)
	}
}

func newWorker(c client.Client, orders *journal.Log) worker.Worker {
	recovery := bprecovery.New(c, bprecovery.Options{
		Source: journalsource.New(orders),
		Target: process.Func(func(_ context.Context, call process.Call) error {
			return fulfil(orders, journal.ID(call.ID), string(call.Document), call.Step)
		}),
	})
	return worker.New(c, "orders", worker.Options{Plugins: []worker.Plugin{recovery}})
}

// fulfil does the steps after the last completed one. It also serves a new order, after Begin.
func fulfil(orders *journal.Log, id journal.ID, item, completed string) error {
	for _, step := range steps[slices.Index(steps, completed)+1:] {
		fmt.Println(item, step) // the work itself
		if err := orders.Step(id, step); err != nil {
			return err
		}
	}
	return orders.End(id)
}

package main

import (
	"fmt"
	"os"

	"github.com/bprecovery/bprecovery/journal"
)

// The manual quotes recordOrder.
func recordOrder(dir, customer string, body []byte) error {
	log, err := journal.Open(dir, journal.Options{})
	if err != nil {
		return err
	}
	defer log.Close()

	id, err := log.Begin(journal.Start{Type: "order", Document: body, SequenceKey: customer})
	if err != nil {
		return err
	}
	err = log.Step(id, "reserved")
	if err != nil {
		return err
	}
	err = log.Step(id, "charged")
	if err != nil {
		return err
	}
	err = log.End(id)
	return err
}

func Example_recording() {
	dir, err := os.MkdirTemp("", "orders-log")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	fmt.Println(recordOrder(dir, "customer-7", []byte("kettle")))
	report, err := journal.Verify(dir)
	fmt.Println(report.Live, "open, closed in order:", report.Orderly, err)
	// Output:
	// <nil>
	// 0 open, closed in order: true <nil>
}

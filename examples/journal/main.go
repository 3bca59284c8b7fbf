// Command journal shows the recovery log alone, and needs no set-up. It runs a
// small shop twice: the first run is killed in mid-order, and the second finishes that order.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"

	"github.com/bprecovery/bprecovery/journal"
)

var steps = []string{"reserved", "charged", "shipped"}

func main() {
	var err error
	if len(os.Args) == 2 {
		err = shop(os.Args[1])
	} else {
		err = runShopTwice()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// shop takes two orders at its first start, and at later ones finishes what is left.
func shop(dir string) (err error) {
	orders, err := journal.Open(dir, journal.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, orders.Close()) }()
	fmt.Println(orders.Opening())

	orphans, err := orders.Orphans()
	if err != nil {
		return err
	}
	for _, order := range orphans {
		if err := fulfil(orders, order.ID, string(order.Document()), order.Step); err != nil {
			return err
		}
	}
	if !orders.Opening().Created {
		return nil
	}
	for _, item := range []string{"kettle", "toaster"} {
		id, err := orders.Begin(journal.Start{Type: "order", Document: []byte(item)})
		if err != nil {
			return err
		}
		if err := fulfil(orders, id, item, ""); err != nil {
			return err
		}
	}
	return nil
}

// fulfil does the steps after the last completed one, for a new order and an orphan alike.
func fulfil(orders *journal.Log, id journal.ID, item, completed string) error {
	for _, step := range steps[slices.Index(steps, completed)+1:] {
		fmt.Println(item, step) // the work itself
		if err := orders.Step(id, step); err != nil {
			return err
		}
		if item == "toaster" && step == "reserved" {
			die()
		}
	}
	return orders.End(id)
}

// die ends the program as a crash does: nothing is flushed or closed.
func die() {
	self, _ := os.FindProcess(os.Getpid())
	if err := self.Kill(); err != nil {
		log.Fatal(err)
	}
	select {}
}

func runShopTwice() error {
	dir, err := os.MkdirTemp("", "shop")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	run := func() error {
		command := exec.Command(self, dir)
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		return command.Run()
	}
	fmt.Printf("the shop stopped: %v\n\n", run())
	return run()
}

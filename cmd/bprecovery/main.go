// Command bprecovery finds the business processes that a crash left unfinished,
// and brings each one back. With -tags slim it has no embedded Temporal server.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	_ "time/tzdata" // sql.timeZone must work in an image that has no zone files

	sdkworker "go.temporal.io/sdk/worker"

	"github.com/bprecovery/bprecovery/internal/plain"
	"github.com/bprecovery/bprecovery/process"
)

const (
	exitFailure   = 1
	exitUsage     = 2
	exitAttention = 3
)

// errAttention follows a report that has said all there is to say.
var errAttention = errors.New("the pass left processes that need attention")

// usageError is a fault in what the user typed or configured.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	// Without it the SDK hashes the whole executable before its worker starts.
	sdkworker.SetBinaryChecksum("bprecovery " + readVersion().Version)
	a := newApp()
	ctx := interruptible(a.stderr)
	err := a.execute(ctx)
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err != nil && !errors.Is(err, errAttention) {
		lead := "bprecovery: "
		for line := range strings.Lines(err.Error()) {
			if line = strings.TrimSpace(line); line != "" {
				fmt.Fprintln(a.stderr, lead+plain.Terminal(line))
				lead = "  "
			}
		}
	}
	os.Exit(exitStatus(err))
}

func exitStatus(err error) int {
	_, typed := errors.AsType[usageError](err)
	_, setting := errors.AsType[*process.SettingError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errAttention):
		return exitAttention
	case typed, setting:
		return exitUsage
	}
	return exitFailure
}

// interruptible returns a context that the first signal ends. The second ends the program.
func interruptible(stderr *console) context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		fmt.Fprintln(stderr, "bprecovery: ended at once: a later pass takes up any call that was open")
		os.Exit(exitFailure)
	}()
	return ctx
}

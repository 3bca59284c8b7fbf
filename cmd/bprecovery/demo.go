package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/internal/database"
	"github.com/bprecovery/bprecovery/internal/demo"
	"github.com/bprecovery/bprecovery/process"
)

const maxDemoOrders = 100_000

func (a *app) demoCommand() *cobra.Command {
	var orders int
	var exit bool
	command := &cobra.Command{
		Use:   "demo",
		Short: "Crash a small order service, recover its orders and check each",
		Long: `Starts an order service, kills it in mid-work, starts it again, recovers its orders and
checks every one. It reads no settings, and keeps its files in a temporary folder that
it removes. On a terminal it then waits for Ctrl-C, so that the Web UI can be opened.`,
		Example: `  bprecovery demo
  bprecovery demo --count 5000 --exit`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if orders < 1 || orders > maxDemoOrders {
				return usage("--count cannot be %d: use a number from 1 to %d", orders, maxDemoOrders)
			}
			return a.demo(command.Context(), orders, !exit && isTerminal(os.Stdout))
		},
	}
	command.Flags().IntVar(&orders, "count", 400, "the service takes `N` orders before the crash")
	command.Flags().BoolVar(&exit, "exit", false, "end at once, and do not keep the Web UI up")
	return command
}

func (a *app) demo(ctx context.Context, orders int, stay bool) error {
	// Closing the terminal, or the pipe that reads the story, must not leave the folder behind.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "bprecovery-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "shop.db")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		return err
	}
	db, err := openDemoDatabase(file)
	if err != nil {
		return err
	}
	defer db.Close()

	// The full build stays away from whatever server the user has configured.
	options := client.Options{Namespace: client.DefaultNamespace}
	if slim {
		if options, err = temporalOptions(envconfig.EnvLookupOS, config.SourceSQL); err != nil {
			return err
		}
	}
	d := &deployment{settings: &config.Config{DataDir: filepath.Join(dir, "temporal")}}
	defer a.close(d)
	if err := a.connectTemporal(ctx, d, options, needs{}); err != nil {
		return err
	}

	show, endProgress := a.progress()
	tell := func(format string, args ...any) {
		endProgress()
		if a.json {
			a.log.Info(fmt.Sprintf(format, args...))
			return
		}
		a.out.line(format, args...)
		_ = a.out.Flush() // execute reports the error
	}
	report, err := demo.Demo{
		Orders: orders, DB: db, Temporal: d.temporal, Logger: a.log, Tell: tell, Progress: show,
		Service: func(node string, orders int) *exec.Cmd {
			return exec.Command(program, "demo-service", file, node, strconv.Itoa(orders))
		},
	}.Run(ctx)
	endProgress()
	if err != nil {
		return err
	}
	result := struct {
		process.Report
		WebUI string `json:"webUI,omitempty"`
	}{Report: report}
	if d.server == nil {
		tell("The pass is the workflow %s, in your Temporal server's Web UI.", report.WorkflowID)
	} else {
		result.WebUI = d.server.passURL(report)
		tell("The pass, in the Web UI: %s", result.WebUI)
	}
	tell("For your own table, begin with: bprecovery init --set sql.url=...")
	if a.json {
		if err := a.out.json(result); err != nil {
			return err
		}
	}
	switch {
	case d.server == nil:
	case stay:
		tell("The Web UI stays up until Ctrl-C.")
		_ = a.out.Flush()
		<-ctx.Done()
	default:
		tell("The Web UI ends now. On a terminal, and without --exit, it stays up.")
	}
	return nil
}

// openDemoDatabase does not sync: only a process is killed, and the file is thrown away.
func openDemoDatabase(file string) (*sql.DB, error) {
	return database.Open("sqlite:"+file+"?_pragma=synchronous(off)", process.Settings{}.Pool().NumberOfThreads)
}

func demoServiceCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "demo-service FILE NODE ORDERS",
		Short:  "The order service that the demo starts",
		Hidden: true,
		Args:   arguments(3, 3),
		RunE: func(command *cobra.Command, args []string) error {
			orders, err := strconv.Atoi(args[2])
			if err != nil {
				return usageError{err}
			}
			db, err := openDemoDatabase(args[0])
			if err != nil {
				return err
			}
			defer db.Close()
			return demo.Serve(command.Context(), db, args[1], orders, os.Stdin, os.Stdout)
		},
	}
}

// Temporalserver runs the embedded Temporal server for tests, until it is
// interrupted or killed.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/embedded"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	options := embedded.Options{Logger: zap.NewExample()}
	flag.StringVar(&options.DataDir, "data", "", "folder for the server's files")
	flag.IntVar(&options.Port, "port", 0, "port of the frontend")
	flag.IntVar(&options.UIPort, "ui-port", 0, "port of the Web UI")
	ready := flag.String("ready", "", "file to create once the server answers")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server, err := embedded.Start(ctx, options)
	if err != nil {
		return err
	}
	fmt.Println(server.Address, server.UIURL, server.Joined)
	if *ready != "" {
		if err := os.WriteFile(*ready, nil, 0o600); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return server.Stop()
}

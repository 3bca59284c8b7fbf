//go:build !slim

package main

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/embedded"
)

const slim = false

func startEmbedded(ctx context.Context, dataDir string, ports config.Embedded, log *zap.Logger) (*localServer, error) {
	server, err := embedded.Start(ctx, embedded.Options{DataDir: dataDir, Port: ports.Port, UIPort: ports.UIPort, Logger: log})
	if err != nil {
		return nil, embeddedError(err)
	}
	return &localServer{address: server.Address, uiURL: server.UIURL, joined: server.Joined, stop: server.Stop}, nil
}

func checkEmbedded(dataDir string, ports config.Embedded) error {
	return embeddedError(embedded.Check(embedded.Options{DataDir: dataDir, Port: ports.Port, UIPort: ports.UIPort}))
}

func embeddedError(err error) error {
	if _, wrong := errors.AsType[*embedded.OptionError](err); wrong {
		return usageError{err}
	}
	return err
}

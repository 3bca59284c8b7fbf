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
	if _, busy := errors.AsType[*embedded.PortError](err); busy {
		return nil, usageError{err}
	} else if err != nil {
		return nil, err
	}
	return &localServer{address: server.Address, uiURL: server.UIURL, joined: server.Joined, stop: server.Stop}, nil
}

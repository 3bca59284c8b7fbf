//go:build slim

package main

import (
	"context"

	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/config"
)

const slim = true

func startEmbedded(context.Context, string, config.Embedded, *zap.Logger) (*localServer, error) {
	return nil, errNoEmbedded
}

func checkEmbedded(string, config.Embedded) error { return errNoEmbedded }

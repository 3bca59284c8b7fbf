// Package embedded runs the real Temporal server and its Web UI inside this
// process, on SQLite and on loopback only.
//
// Programs that name the same folder share one server. The first runs it and
// later ones join it. When it ends, one that joined takes over on the same
// ports, so that its clients only have to reconnect.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
)

// Options says where the server keeps its files and where it listens.
type Options struct {
	// DataDir is the folder for the server's files. It is required, and is
	// created if need be.
	DataDir string
	// Port is where Temporal's clients connect. The default, 0, takes a free
	// one, which other tools then have to be told. A program that joins gets
	// the running server's ports, whatever it asked for.
	Port int
	// UIPort is where the Web UI listens. The default, 0, takes a free one.
	UIPort int
	// Logger hears of a takeover, and of a fault that ends the server and with
	// it this process. By default only the latter is printed, to standard error.
	Logger *zap.Logger
}

func (o Options) ports() ports { return ports{Frontend: o.Port, UI: o.UIPort} }

// OptionError says that a port or the folder cannot be used, and what to set instead.
type OptionError struct{ error }

func (e *OptionError) Unwrap() error { return e.error }

// Server is a Temporal server that this process runs or has joined. It has the
// namespace "default".
type Server struct {
	// Address is the HOST:PORT for a Temporal client.
	Address string
	// UIURL is the address of the Web UI.
	UIURL string
	// Joined says that another program was running the server at the start.
	Joined bool

	stop func() error
}

const (
	// watchInterval is how often a lock is tried. A takeover is late by at most this.
	watchInterval = 50 * time.Millisecond
	// retryInterval is the wait after a takeover that failed.
	retryInterval = 500 * time.Millisecond
	// joinTimeout is the wait for another program that is starting or stopping the server.
	joinTimeout = time.Minute
)

// Start runs the server of options.DataDir, or joins it, and returns once it
// answers. ctx limits the start only. A port or folder that cannot be had gives an *OptionError.
func Start(ctx context.Context, options Options) (*Server, error) {
	logger := options.Logger
	if logger == nil {
		logger = zap.NewNop()
	}
	dir, err := openDataDir(options.DataDir)
	if err != nil {
		return nil, err
	}
	server, err := startOrJoin(ctx, dir, options.ports(), logger)
	if err != nil {
		return nil, errors.Join(err, dir.close())
	}
	return server, nil
}

// Check returns the *OptionError that Start would, as far as that can be told
// with nothing created. Where a server runs, Start would join it and need no port.
func Check(options Options) error {
	if owned, err := hasOwner(options.DataDir); owned || err != nil {
		return err
	}
	listener, err := options.ports().listenForUI()
	if err != nil {
		return err
	}
	return listener.Close()
}

// Stop ends the server if this process runs it, and gives up the folder.
// Calling it again does nothing.
func (s *Server) Stop() error { return s.stop() }

func startOrJoin(ctx context.Context, dir *dataDir, wanted ports, logger *zap.Logger) (*Server, error) {
	timeout := time.After(joinTimeout)
	for ctx.Err() == nil {
		if owned, err := dir.own(); err != nil {
			return nil, err
		} else if owned {
			return start(ctx, dir, wanted, logger)
		}
		if at, joined, err := dir.join(); err != nil {
			return nil, err
		} else if joined {
			return standBy(dir, at, logger), nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(watchInterval):
		case <-timeout:
			return nil, fmt.Errorf("dataDir %q is locked by a program whose Temporal server does not start: end that program, or choose another dataDir", dir.path)
		}
	}
	return nil, context.Cause(ctx)
}

func start(ctx context.Context, dir *dataDir, wanted ports, logger *zap.Logger) (*Server, error) {
	// Programs that joined an earlier owner go on calling its ports.
	if promised, found, err := dir.promisedPorts(); err != nil {
		return nil, err
	} else if found {
		wanted = promised
	}
	running, err := run(ctx, dir, wanted, logger)
	if err != nil {
		return nil, err
	}
	return newServer(running.ports, false, func() error { return errors.Join(running.stop(), dir.close()) }), nil
}

func standBy(dir *dataDir, at ports, logger *zap.Logger) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	outcome := make(chan *instance, 1)
	go func() { outcome <- takeOver(ctx, dir, at, logger) }()
	return newServer(at, true, func() error {
		cancel()
		if running := <-outcome; running != nil {
			return errors.Join(running.stop(), dir.close())
		}
		return dir.close()
	})
}

// takeOver waits for the owner to go, and runs the server in its place. It
// returns nil if ctx ends first.
func takeOver(ctx context.Context, dir *dataDir, at ports, logger *zap.Logger) *instance {
	var warned bool
	for wait := watchInterval; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
		owned, err := dir.own()
		if owned {
			var running *instance
			if running, err = run(ctx, dir, at, logger); err == nil {
				logger.Info("took over the embedded Temporal server from a command that has ended", zap.String("address", loopback(at.Frontend)))
				return running
			}
			err = errors.Join(err, dir.disown())
		}
		wait = watchInterval
		if err != nil && ctx.Err() == nil {
			if !warned {
				logger.Warn("cannot take over the embedded Temporal server yet, and will keep trying", zap.Error(err))
			}
			warned, wait = true, retryInterval
		}
	}
}

func newServer(at ports, joined bool, stop func() error) *Server {
	return &Server{Address: loopback(at.Frontend), UIURL: "http://" + loopback(at.UI), Joined: joined, stop: sync.OnceValue(stop)}
}

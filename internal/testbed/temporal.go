package testbed

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
)

// TemporalServer is a real Temporal server, with the namespace "default".
type TemporalServer struct {
	// Address is the HOST:PORT of its frontend.
	Address string
	// UIURL is the address of its Web UI.
	UIURL string
	// Client is connected and logs nothing. It is closed when the test ends.
	Client client.Client

	private
}

var sharedTemporal = sync.OnceValues(func() (TemporalServer, error) {
	server, d, err := startTemporal()
	if err == nil {
		share(d)
	}
	return server, err
})

// Temporal returns the server that the tests of this binary share. Each test
// needs workflow ids and task queues of its own.
func Temporal(t testing.TB) *TemporalServer {
	t.Helper()
	server, err := sharedTemporal()
	must(t, err)
	server.connect(t)
	return &server
}

// NewTemporal starts a server for this test alone, which it may Kill and Start.
func NewTemporal(t testing.TB) *TemporalServer {
	t.Helper()
	server, d, err := startTemporal()
	must(t, err)
	server.private = newPrivate(t, d)
	server.connect(t)
	return &server
}

func (s *TemporalServer) connect(t testing.TB) {
	t.Helper()
	c, err := client.Dial(client.Options{
		HostPort: s.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		ConnectionOptions: client.ConnectionOptions{GrpcCompression: &client.GrpcCompressionNone{}},
	})
	must(t, err)
	t.Cleanup(c.Close)
	s.Client = c
}

func startTemporal() (TemporalServer, *daemon, error) {
	binary, err := temporalBinary()
	if err != nil {
		return TemporalServer{}, nil, err
	}
	dir, err := newDir("temporal")
	if err != nil {
		return TemporalServer{}, nil, err
	}
	port, err := freePort()
	if err != nil {
		return TemporalServer{}, nil, err
	}
	uiPort, err := freePort()
	if err != nil {
		return TemporalServer{}, nil, err
	}
	d := &daemon{
		dir:   dir,
		argv:  []string{binary, "-data", "data", "-port", strconv.Itoa(port), "-ui-port", strconv.Itoa(uiPort), "-ready", "ready"},
		crash: syscall.SIGKILL,
		// Removing the file makes the next start wait for its own.
		ready: func(context.Context) error { return os.Remove(filepath.Join(dir, "ready")) },
	}
	return TemporalServer{Address: loopback(port), UIURL: "http://" + loopback(uiPort)}, d, d.start()
}

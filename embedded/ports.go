package embedded

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
)

const loopbackIP = "127.0.0.1"

const (
	portSetting   = "embedded.port"
	uiPortSetting = "embedded.uiPort"
)

// ports are those that users see.
type ports struct {
	Frontend int `json:"port"`
	UI       int `json:"uiPort"`
}

// PortError says that the server cannot listen on a port, most often because
// another program does.
type PortError struct {
	// Setting is "embedded.port" or "embedded.uiPort".
	Setting string
	Port    int
	Err     error
}

func (e *PortError) Error() string {
	problem := "is in use by another program"
	if !errors.Is(e.Err, syscall.EADDRINUSE) {
		problem = fmt.Sprintf("cannot be used (%v)", e.Err)
	}
	return fmt.Sprintf("%s %d %s: set %[1]s to another port (0 takes a free one), or set TEMPORAL_ADDRESS to use a Temporal server that is already running",
		e.Setting, e.Port, problem)
}

func (e *PortError) Unwrap() error { return e.Err }

func loopback(port int) string { return net.JoinHostPort(loopbackIP, strconv.Itoa(port)) }

func listen(setting string, port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return nil, &PortError{Setting: setting, Port: port, Err: err}
	}
	return listener, nil
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

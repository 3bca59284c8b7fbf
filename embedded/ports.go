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

func portError(setting string, port int, err error) error {
	problem := "is in use by another program"
	if !errors.Is(err, syscall.EADDRINUSE) {
		problem = fmt.Sprintf("cannot be used (%v)", err)
	}
	return &OptionError{fmt.Errorf("%s %d %s: set %[1]s to another port (0 takes a free one), or set TEMPORAL_ADDRESS to use a Temporal server that is already running",
		setting, port, problem)}
}

// listenForUI also tries the frontend's port. The server opens that one itself,
// so this only finds out early, before any work is done, whether it can.
func (p ports) listenForUI() (net.Listener, error) {
	if p.Frontend == p.UI && p.UI != 0 {
		return nil, portError(uiPortSetting, p.UI, fmt.Errorf("%s is the same", portSetting))
	}
	trial, err := listen(portSetting, p.Frontend)
	if err != nil {
		return nil, err
	}
	_ = trial.Close()
	return listen(uiPortSetting, p.UI)
}

func loopback(port int) string { return net.JoinHostPort(loopbackIP, strconv.Itoa(port)) }

func listen(setting string, port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return nil, portError(setting, port, err)
	}
	return listener, nil
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

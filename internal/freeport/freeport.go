// Package freeport finds a port for a server that wants a number, and opens its own listener.
package freeport

import (
	"net"
	"runtime"
)

// Find returns a loopback port on which nothing listens. Linux picks ports at
// random, so there it is left in TIME_WAIT: for a minute the kernel then gives
// it to nobody who does not ask for it by number.
func Find() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	if runtime.GOOS != "linux" {
		return port, nil
	}
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return 0, err
	}
	defer client.Close()
	server, err := listener.Accept()
	if err != nil {
		return 0, err
	}
	return port, server.Close()
}

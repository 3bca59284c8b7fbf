package database

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"
)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// hearingAlerts lets a login learn that its client certificate was refused.
// In TLS 1.3 the server says so after the client's handshake is over, and hangs
// up. The client's next write may fail first, which would look like an outage.
func hearingAlerts(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if tcp, ok := conn.(*net.TCPConn); ok {
			return &loginConn{TCPConn: tcp, until: time.Now().Add(connectTimeout)}, nil
		}
		return conn, err
	}
}

// loginConn leaves a failed write, for as long as a login may take, to the read
// that follows it. That gets the server's last words, or else fails too.
type loginConn struct {
	*net.TCPConn
	until time.Time
}

func (c *loginConn) Write(data []byte) (int, error) {
	n, err := c.TCPConn.Write(data)
	if (errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)) && time.Now().Before(c.until) {
		return len(data), nil
	}
	return n, err
}

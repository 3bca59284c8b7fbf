package targets

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

const (
	// connectTimeout covers the name, the connection and the TLS handshake.
	connectTimeout = 5 * time.Second
	// idleTimeout is below that of common servers (2s and up), so that it is we
	// who close a kept connection, and no request crosses the server's closing.
	idleTimeout = time.Second
)

// newTransport speaks HTTP/1.1 only: with one request on a connection at a
// time, the bytes written to it tell whether that request was sent.
func newTransport(config *tls.Config) *http.Transport {
	dialer := &net.Dialer{Timeout: connectTimeout}
	if config = config.Clone(); config != nil {
		config.NextProtos = nil
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &countingConn{Conn: conn}, nil
		},
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    connectTimeout,
		MaxIdleConnsPerHost:    process.MaxThreads,
		IdleConnTimeout:        idleTimeout,
		DisableCompression:     true,
		MaxResponseHeaderBytes: 256 << 10,
		WriteBufferSize:        joinBelow + 4<<10,
	}
}

type countingConn struct {
	net.Conn
	writing sync.Mutex
	written atomic.Int64
	// fresh is set until the first write of a request.
	fresh atomic.Bool
}

func (c *countingConn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	// net/http notices a closed connection only once its reader is scheduled,
	// which on a busy machine is too late.
	if c.fresh.Swap(false) && closedByPeer(c.Conn) {
		_ = c.Close()
	}
	n, err := c.Conn.Write(p)
	c.written.Add(int64(n))
	return n, err
}

// delivery follows one request, to tell whether any byte of it left this machine.
type delivery struct {
	connecting *time.Timer
	conn       *countingConn
	before     int64
	reused     bool
}

func watchDelivery(connectWithin time.Duration, giveUp func()) *delivery {
	return &delivery{connecting: time.AfterFunc(connectWithin, giveUp)}
}

func (d *delivery) trace(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		conn := info.Conn
		for secure, ok := conn.(*tls.Conn); ok; secure, ok = conn.(*tls.Conn) {
			conn = secure.NetConn()
		}
		d.conn, _ = conn.(*countingConn)
		d.before, d.reused = d.conn.written.Load(), info.Reused
		d.conn.fresh.Store(info.Reused)
		if !d.connecting.Stop() {
			_ = d.conn.Close() // too late: the request is being cancelled, and must not slip out
		}
	}})
}

// sent is asked after the request has failed. Once it says no, the request cannot be sent any more.
func (d *delivery) sent() bool {
	if d.conn == nil {
		return false
	}
	if d.conn.written.Load() == d.before {
		_ = d.conn.Close()
		d.conn.writing.Lock()
		defer d.conn.writing.Unlock()
	}
	return d.conn.written.Load() != d.before
}

package testbed

import (
	"net"
	"sync"
	"testing"
)

// TCPProxy stands between a client and a server as a network that can fail.
type TCPProxy struct {
	// Address is the HOST:PORT to connect to in place of the server's.
	Address string

	target  string
	running sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	state   proxyState
	open    map[net.Conn]struct{}
}

type proxyState int

const (
	passing proxyState = iota
	hanging
	cut
)

// Proxy forwards connections to address until the test ends.
func Proxy(t testing.TB, address string) *TCPProxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &TCPProxy{Address: listener.Addr().String(), target: address, open: map[net.Conn]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.running.Wait()
	})
	return p
}

// Hang holds back all data, on old and new connections, and closes none.
func (p *TCPProxy) Hang() { p.set(hanging) }

// Cut closes every connection, and each new one as it arrives.
func (p *TCPProxy) Cut() { p.set(cut) }

// Heal ends a Hang or a Cut. What a Hang held back is delivered.
func (p *TCPProxy) Heal() { p.set(passing) }

func (p *TCPProxy) set(state proxyState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = state
	if state == cut {
		for conn := range p.open {
			_ = conn.Close()
		}
	}
	p.changed.Broadcast()
}

func (p *TCPProxy) serve(client net.Conn) {
	defer p.release(client)
	if !p.admit(client) {
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer p.release(server)
	if !p.admit(server) {
		return
	}
	p.running.Go(func() { p.forward(server, client) })
	p.forward(client, server)
}

func (p *TCPProxy) admit(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open[conn] = struct{}{}
	return p.state != cut
}

func (p *TCPProxy) release(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, conn)
	_ = conn.Close()
}

// forward holds back a close as it does data: a network that hangs tells nobody.
func (p *TCPProxy) forward(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		p.mu.Lock()
		for p.state == hanging {
			p.changed.Wait()
		}
		p.mu.Unlock()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

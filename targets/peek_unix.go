//go:build unix

package targets

import (
	"errors"
	"net"
	"syscall"
)

// closedByPeer looks, without waiting or reading, at a connection on which no
// answer is due. Anything there is the peer's goodbye: the end of the stream,
// a reset, a TLS alert or a 408.
func closedByPeer(conn net.Conn) (closed bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			var first [1]byte
			_, _, err := syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
			closed = !errors.Is(err, syscall.EAGAIN)
		})
	}
	return closed || err != nil
}

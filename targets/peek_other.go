//go:build !unix

package targets

import "net"

// closedByPeer cannot look without waiting here, and leaves it to net/http.
func closedByPeer(net.Conn) bool { return false }

package testbed

import "testing"

// private lets a test break a server that it has to itself.
type private struct {
	t      testing.TB
	daemon *daemon
}

func newPrivate(t testing.TB, d *daemon) private {
	own(t, d)
	return private{t: t, daemon: d}
}

// Kill ends the server as a crash would, and returns once it is gone.
func (p private) Kill() {
	p.mustBeOwn()
	p.daemon.kill()
}

// Start starts a killed server on the same port and files, and returns once it serves.
func (p private) Start() {
	p.mustBeOwn()
	p.t.Helper()
	must(p.t, p.daemon.start())
}

func (p private) mustBeOwn() {
	if p.daemon == nil {
		panic("testbed: only a server from NewTemporal, NewPostgres, NewMySQL or PgBouncer can be killed and started")
	}
}

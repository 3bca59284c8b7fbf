package testbed

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"
)

// startTimeout is generous because test binaries compete for the processors.
const startTimeout = 2 * time.Minute

// daemon is a server process that can be killed and started again.
type daemon struct {
	// dir is its working folder, and holds its log.
	dir  string
	argv []string
	// crash is the signal that ends it, and its children, with no clean-up.
	crash syscall.Signal
	// unprivileged is for a server that refuses to run as root.
	unprivileged bool
	// ready returns nil once it serves.
	ready func(context.Context) error

	mu      sync.Mutex
	process *os.Process
	exited  <-chan struct{}
}

// command prepares a program to run as the daemon's user, in its folder.
func (d *daemon) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = d.dir
	cmd.Env = Environ()
	cmd.SysProcAttr = processAttributes(d.crash, d.unprivileged)
	return cmd
}

// prepare writes files into the daemon's folder and gives it all to its user.
func (d *daemon) prepare(files map[string][]byte) error {
	paths := []string{d.dir}
	for name, content := range files {
		path := filepath.Join(d.dir, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
		paths = append(paths, path)
	}
	if !d.unprivileged || os.Geteuid() != 0 {
		return nil
	}
	for _, path := range paths {
		if err := os.Chown(path, nobody, nobody); err != nil {
			return err
		}
	}
	return nil
}

// run runs a program that sets the daemon up.
func (d *daemon) run(argv ...string) error {
	if output, err := d.command(argv...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", argv[0], err, output)
	}
	return nil
}

// start returns once the daemon serves.
func (d *daemon) start() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.process != nil {
		return fmt.Errorf("%s is already running", d.argv[0])
	}
	log, err := os.Create(filepath.Join(d.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := d.command(d.argv...)
	cmd.Stdout, cmd.Stderr = log, log
	if d.exited, err = launch(cmd); err != nil {
		return err
	}
	d.process = cmd.Process

	if err := d.awaitReady(); err != nil {
		d.killLocked()
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s did not start: %w\n%s", d.argv[0], err, output)
	}
	return nil
}

func (d *daemon) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		err := d.ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-d.exited:
			return err
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// kill returns once the daemon is gone. It does nothing to one that is.
func (d *daemon) kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.killLocked()
}

func (d *daemon) killLocked() {
	if d.process != nil {
		_ = d.process.Signal(d.crash)
		<-d.exited
		d.process = nil
	}
}

// launch starts cmd, and closes the channel when it has exited. Linux sends the
// parent-death signal when the starting thread ends, so that thread is kept.
func launch(cmd *exec.Cmd) (<-chan struct{}, error) {
	started := make(chan error)
	exited := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	return exited, <-started
}

// Start starts cmd so that it outlives neither the test nor the test binary.
// The channel is closed once it has exited and cmd.ProcessState is set; do not
// call cmd.Wait.
func Start(t testing.TB, cmd *exec.Cmd) <-chan struct{} {
	t.Helper()
	cmd.SysProcAttr = processAttributes(syscall.SIGKILL, false)
	exited, err := launch(cmd)
	must(t, err)
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	return exited
}

// FreePort returns a loopback port on which nothing listens.
func FreePort(t testing.TB) int {
	t.Helper()
	port, err := freePort()
	must(t, err)
	return port
}

// freePort leaves the port in TIME_WAIT, so that for a minute the kernel gives
// it to nobody who does not ask for it by number.
func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return 0, err
	}
	defer client.Close()
	server, err := listener.Accept()
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, server.Close()
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// nobody is the user and group of servers that root starts.
const nobody = 65534

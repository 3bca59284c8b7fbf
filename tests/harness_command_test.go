package tests

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/worker"
)

// result is what a command left. Its status is -1 if a signal ended it.
type result struct {
	t              testing.TB
	args           []string
	stdout, stderr string
	status         int
}

// run runs the command to its end.
func (p *project) run(args ...string) result {
	p.t.Helper()
	return p.start(args...).wait()
}

// want is run, and ends the test on another exit status.
func (p *project) want(status int, args ...string) result {
	p.t.Helper()
	return p.run(args...).want(status)
}

func (r result) want(status int) result {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("bprecovery %q: exit status %d, want %d\n%.4000s\n%.8000s", r.args, r.status, status, r.stdout, r.stderr)
	}
	return r
}

// decoded reads the whole standard output as one JSON value.
func decoded[T any](r result) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		r.t.Fatalf("bprecovery %q: %v\n%.4000s\n%.8000s", r.args, err, r.stdout, r.stderr)
	}
	return value
}

// report reads the output of a command that had --json.
func (r result) report() process.Report {
	r.t.Helper()
	return decoded[process.Report](r)
}

// recover runs a pass that must end with this exit status.
func (p *project) recover(status int, args ...string) process.Report {
	p.t.Helper()
	return p.want(status, append([]string{"recover", "--json"}, args...)...).report()
}

func (p *project) status() worker.Status {
	p.t.Helper()
	return decoded[worker.Status](p.want(0, "status", "--json"))
}

func (p *project) failedEvents(filters ...string) []worker.FailedEvent {
	p.t.Helper()
	return decoded[[]worker.FailedEvent](p.want(0, append([]string{"failed", "list", "--json"}, filters...)...))
}

// background is a command that is running. It is killed when the test ends.
type background struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr transcript
	exited         <-chan struct{}
}

func (p *project) start(args ...string) *background {
	p.t.Helper()
	b := &background{t: p.t, cmd: exec.Command(p.binary, args...)}
	b.cmd.Dir, b.cmd.Env = p.dir, slices.Concat(testbed.Environ(), p.env)
	b.cmd.Stdout, b.cmd.Stderr = &b.stdout, &b.stderr
	b.exited = testbed.Start(p.t, b.cmd)
	return b
}

// startWorker returns once the worker is polling and has sent its startup signal.
func (p *project) startWorker(args ...string) *background {
	p.t.Helper()
	b := p.start(append([]string{"worker"}, args...)...)
	b.awaitLog("recovery is running")
	return b
}

// awaitLog waits until standard error holds text.
func (b *background) awaitLog(text string) {
	b.t.Helper()
	b.await(&b.stderr, text)
}

func (b *background) await(stream *transcript, text string) {
	b.t.Helper()
	deadline := time.After(patience)
	for ended := false; !strings.Contains(stream.String(), text); {
		if ended {
			b.t.Fatalf("bprecovery %q did not print %q:\n%s\n%s", b.cmd.Args[1:], text, &b.stdout, &b.stderr)
		}
		select {
		case <-b.exited:
			ended = true
		case <-deadline:
			ended = true
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (b *background) signal(signal os.Signal) {
	b.t.Helper()
	must(b.t, b.cmd.Process.Signal(signal))
}

// stop sends SIGTERM, and wants the exit status 0.
func (b *background) stop() result {
	b.t.Helper()
	b.signal(syscall.SIGTERM)
	return b.wait().want(0)
}

// kill ends it as a crash would, and returns once it is gone.
func (b *background) kill() result {
	b.t.Helper()
	b.signal(os.Kill)
	return b.wait()
}

// wait returns once it has ended.
func (b *background) wait() result {
	b.t.Helper()
	select {
	case <-b.exited:
	case <-time.After(3 * patience):
		b.t.Fatalf("bprecovery %q does not end:\n%s", b.cmd.Args[1:], &b.stderr)
	}
	return result{t: b.t, args: b.cmd.Args[1:], stdout: b.stdout.String(), stderr: b.stderr.String(), status: b.cmd.ProcessState.ExitCode()}
}

// transcript is output that can be read while it is being written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

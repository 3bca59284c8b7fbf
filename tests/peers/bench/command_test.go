package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

// deployment is what a command is run with.
type deployment struct {
	binary string
	// temporal is nil for the embedded server.
	temporal *testbed.TemporalServer
	settings []string
}

func (d deployment) start(t *testing.T, arguments ...string) *program {
	for _, setting := range d.settings {
		arguments = append(arguments, "--set", setting)
	}
	cmd := exec.Command(d.binary, arguments...)
	cmd.Dir, cmd.Env = t.TempDir(), testbed.Environ()
	if d.temporal != nil {
		cmd.Env = append(cmd.Env, "TEMPORAL_ADDRESS="+d.temporal.Address)
	}
	return start(t, cmd)
}

// program is a running command, of ours or of a peer's.
type program struct {
	t              *testing.T
	cmd            *exec.Cmd
	began          time.Time
	exited         <-chan struct{}
	stdout, stderr bytes.Buffer
}

func start(t *testing.T, cmd *exec.Cmd) *program {
	p := &program{t: t, cmd: cmd, began: time.Now()}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	t.Cleanup(func() { // after the testbed has ended it
		if t.Failed() {
			t.Logf("%v said:\n%.4000s", cmd.Args[1:], &p.stderr)
		}
	})
	p.exited = testbed.Start(t, cmd)
	return p
}

// wait returns the seconds from its start to its exit.
func (p *program) wait(status int) float64 {
	p.t.Helper()
	<-p.exited
	seconds := time.Since(p.began).Seconds()
	want(p.t, "exit status", p.cmd.ProcessState.ExitCode(), status)
	return seconds
}

// stop ends a worker in the orderly way.
func (p *program) stop() {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	p.wait(0)
}

func printed[T any](p *program) (value T) {
	p.t.Helper()
	check(p.t, json.Unmarshal(p.stdout.Bytes(), &value))
	return value
}

// proc reads one of Linux's files on the program. It is empty once that has exited.
func (p *program) proc(file string) string {
	if _, err := os.Stat("/proc/self/" + file); err != nil {
		p.t.Skip("memory and processor time are read from Linux's /proc")
	}
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, file))
	return string(text)
}

// megabytes returns a line of its status, such as VmRSS, or 0 once it has exited.
func (p *program) megabytes(line string) float64 {
	match := regexp.MustCompile(line + `:\s*(\d+) kB`).FindStringSubmatch(p.proc("status"))
	if match == nil {
		return 0
	}
	kibibytes, _ := strconv.ParseFloat(match[1], 64)
	return kibibytes * 1024 / 1e6
}

// peakMegabytes watches until it exits. The peak that comes with an exit status
// would not do: it includes the parent's.
func (p *program) peakMegabytes() (peak float64) {
	for {
		peak = max(peak, p.megabytes("VmHWM"))
		select {
		case <-p.exited:
			return peak
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (p *program) processorTime() time.Duration {
	const tick = 10 * time.Millisecond
	fields := strings.Fields(p.proc("stat"))
	if len(fields) < 15 {
		p.t.Fatal("the program has exited")
	}
	var user, system time.Duration
	_, err := fmt.Sscan(fields[13]+" "+fields[14], &user, &system)
	check(p.t, err)
	return (user + system) * tick
}

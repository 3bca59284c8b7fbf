package tests

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

func httpGet(t testing.TB, url string) (status int, body string) {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

// wantPassInWebUI opens the address in output, and asks what that page would ask.
func wantPassInWebUI(t testing.TB, output string) {
	t.Helper()
	link := regexp.MustCompile(`Web UI: (http://[^/]+)(/namespaces/default/workflows/[^/]+)/(\S+)`).FindStringSubmatch(output)
	if link == nil {
		t.Fatalf("there is no address in:\n%s", output)
	}
	_, page := httpGet(t, link[1]+link[2]+"/"+link[3])
	wantText(t, page, "<html")
	_, pass := httpGet(t, link[1]+"/api/v1"+link[2]+"?execution.runId="+link[3])
	wantText(t, pass, "RecoveryPass", "COMPLETED")
}

// terminal is the command in a tmux server of its own.
type terminal struct {
	p            *project
	tmux, socket string
}

func (p *project) startOnTerminal(args ...string) terminal {
	p.t.Helper()
	s := terminal{p: p, tmux: testbed.Require(p.t, "tmux"), socket: filepath.Join(p.dir, "s")}
	p.t.Cleanup(func() { _ = exec.Command(s.tmux, "-S", s.socket, "kill-server").Run() })
	// The shell outlasts Ctrl-C, to show the exit status.
	s.do(append([]string{"-f", os.DevNull, "new-session", "-d", "-x", "200", "-y", "50", "sh", "-c", `trap : INT; "$@"; echo "exit status $?"; read -r _`, "sh", p.binary}, args...)...)
	return s
}

func (s terminal) do(args ...string) string {
	s.p.t.Helper()
	command := exec.Command(s.tmux, append([]string{"-S", s.socket}, args...)...)
	command.Dir, command.Env = s.p.dir, slices.Concat(testbed.Environ(), s.p.env)
	output, err := command.Output()
	must(s.p.t, err)
	return string(output)
}

// await returns the screen once it holds text.
func (s terminal) await(text string) (screen string) {
	s.p.t.Helper()
	eventually(s.p.t, "the screen shows "+text, func() bool {
		screen = s.do("capture-pane", "-p", "-J")
		return strings.Contains(screen, text)
	})
	return screen
}

// newDemoProject has settings that no other command would accept, and a temporary folder of its own.
func newDemoProject(t *testing.T) (p *project, wantCleanedUp func()) {
	p, temporary := newEmptyProject(t).embedded(), t.TempDir()
	p.set("batchSize=many")
	p.env = []string{"TMPDIR=" + temporary, "TEMPORAL_ADDRESS=127.0.0.1:" + strconv.Itoa(busyPort(t)), "BPRECOVERY_MAX_RATE=fast"}
	return p, func() {
		left, err := os.ReadDir(temporary)
		must(t, err)
		wantEqual(t, "temporary files", len(left), 0)
		wantEqual(t, "dataDir exists", exists(p.dataDir()), false)
	}
}

func TestDemoKillsRecoversAndChecks(t *testing.T) {
	t.Parallel()
	p, wantCleanedUp := newDemoProject(t)
	story := p.want(0, "demo")
	wantText(t, story.stdout, "SIGKILL", "300 resumed", "Checked all 412 orders", "no step ran twice")
	services := regexp.MustCompile(`process (\d+)`).FindAllStringSubmatch(story.stdout, -1)
	wantEqual(t, "services started", len(services), 2)
	for _, service := range services {
		pid, _ := strconv.Atoi(service[1])
		if found, err := os.FindProcess(pid); err == nil && found.Signal(syscall.Signal(0)) == nil {
			t.Errorf("the service is still running as process %d", pid)
		}
	}
	wantEqual(t, "the report", p.want(0, "demo", "--count", "1600", "--json", "--exit").report().Counts, process.Counts{Listed: 1200, Resumed: 1200})
	wantCleanedUp()
	wantText(t, newEmptyProject(t).want(0, "demo", "--count", "8").stdout, "6 resumed", "your Temporal server")
}

func TestDemoKeepsTheWebUIUpOnATerminal(t *testing.T) {
	t.Parallel()
	p, wantCleanedUp := newDemoProject(t)
	screen := p.startOnTerminal("demo", "--count", "20")
	wantPassInWebUI(t, screen.await("until Ctrl-C"))
	screen.do("send-keys", "C-c")
	wantText(t, screen.await("exit status"), "exit status 0")
	wantCleanedUp()
}

func TestInterruptedDemoCleansUp(t *testing.T) {
	t.Parallel()
	p, wantCleanedUp := newDemoProject(t)
	running := p.start("demo", "--count", "5000")
	running.await(&running.stdout, "through Temporal")
	running.signal(syscall.SIGHUP)
	running.wait().want(1)
	wantCleanedUp()
}

func TestProgressBarOnATerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.SQLite(t))
	p.seed(20, order{})
	release := p.service.hold()
	screen := p.startOnTerminal("recover")
	screen.await("...] 0 of 20")
	release()
	ended := screen.await("exit status")
	wantText(t, ended, "20 resumed", "exit status 0")
	wantNoText(t, ended, "] ")
}

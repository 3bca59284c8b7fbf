package embedded_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/bprecovery/bprecovery/embedded"
	"github.com/bprecovery/bprecovery/internal/testbed"
)

// childDir makes the test binary a command that serves that folder until it is killed.
const childDir = "EMBEDDED_TEST_DATA_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(childDir); dir != "" {
		server, err := embedded.Start(context.Background(), embedded.Options{DataDir: dir})
		if err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		fmt.Println(server.Address, server.UIURL, server.Joined)
		time.Sleep(time.Hour)
	}
	os.Exit(testbed.Main(m))
}

// child is another command with the embedded server.
type child struct {
	embedded.Server
	pid    int
	output *bufio.Reader
	kill   func()
}

func startChild(t testing.TB, dir string) *child {
	t.Helper()
	reader, writer, err := os.Pipe()
	check(t, err)
	defer writer.Close()
	t.Cleanup(func() { _ = reader.Close() })
	self, err := os.Executable()
	check(t, err)
	cmd := exec.Command(self)
	cmd.Env = append(testbed.Environ(), childDir+"="+dir)
	cmd.Stdout, cmd.Stderr = writer, writer
	exited := testbed.Start(t, cmd)
	return &child{pid: cmd.Process.Pid, output: bufio.NewReader(reader), kill: func() {
		check(t, cmd.Process.Signal(syscall.SIGKILL))
		<-exited
	}}
}

// ready also shows that the server is quiet: nothing comes before the child's own line.
func (c *child) ready(t testing.TB) *child {
	t.Helper()
	line, err := c.output.ReadString('\n')
	check(t, err)
	if _, err := fmt.Sscan(line, &c.Address, &c.UIURL, &c.Joined); err != nil {
		t.Fatalf("the command printed %q", line)
	}
	return c
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, options embedded.Options) *embedded.Server {
	t.Helper()
	server, err := embedded.Start(t.Context(), options)
	check(t, err)
	t.Cleanup(func() { check(t, server.Stop()) })
	return server
}

func dial(t testing.TB, address string) client.Client {
	t.Helper()
	c, err := client.Dial(client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

func leaveWorkflow(t testing.TB, c client.Client) {
	t.Helper()
	_, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: "left", TaskQueue: "nobody"}, "LeftBehind")
	check(t, err)
}

// findWorkflow waits, through the client's retries, for a server to answer.
func findWorkflow(t testing.TB, c client.Client) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := c.DescribeWorkflowExecution(ctx, "left", "")
	check(t, err)
}

func TestAGuestTakesOverFromAKilledOwner(t *testing.T) {
	dir := t.TempDir()
	owner := startChild(t, dir).ready(t)
	guest := start(t, embedded.Options{DataDir: dir, Port: testbed.FreePort(t)})
	if owner.Joined || !guest.Joined || guest.Address != owner.Address || guest.UIURL != owner.UIURL {
		t.Fatalf("owner %+v, guest %+v", owner.Server, guest)
	}
	c := dial(t, guest.Address)
	leaveWorkflow(t, c)
	owner.kill()
	findWorkflow(t, c)
	if status, _ := get(t, guest.UIURL+"/api/v1/namespaces/default/workflows/left"); status != 200 {
		t.Errorf("the Web UI answers %d after the takeover", status)
	}
}

func TestAGuestsWorkflowGoesOnOverATakeover(t *testing.T) {
	dir := t.TempDir()
	owner := startChild(t, dir).ready(t)
	c := dial(t, start(t, embedded.Options{DataDir: dir}).Address)
	startWorker(t, c, worker.Options{})
	runSteps(t, c, 1, 0)
	run, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: "queue", WorkflowTaskTimeout: 2 * time.Second}, steps, 10, 20*time.Millisecond)
	check(t, err)
	owner.kill()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check(t, run.Get(ctx, nil))
}

func TestAGuestTakesOverFromAnOwnerThatStops(t *testing.T) {
	dir := t.TempDir()
	owner := start(t, embedded.Options{DataDir: dir})
	guest := startChild(t, dir).ready(t)
	c := dial(t, guest.Address)
	leaveWorkflow(t, c)
	check(t, owner.Stop())
	findWorkflow(t, c)
}

func TestANewcomerKeepsThePortsThatAGuestUses(t *testing.T) {
	dir := t.TempDir()
	owner := startChild(t, dir).ready(t)
	guest := startChild(t, dir).ready(t)
	// Frozen, the guest is sure to lose the race for the folder.
	check(t, exec.Command("sh", "-c", fmt.Sprint("kill -STOP ", guest.pid)).Run())
	owner.kill()
	if newcomer := start(t, embedded.Options{DataDir: dir}); newcomer.Joined || newcomer.Address != guest.Address || newcomer.UIURL != guest.UIURL {
		t.Errorf("the guest calls %+v, and the newcomer is %+v", guest.Server, newcomer)
	}
}

func TestATakeoverWaitsForItsPort(t *testing.T) {
	dir := t.TempDir()
	owner := startChild(t, dir).ready(t)
	core, logs := observer.New(zap.WarnLevel)
	guest := start(t, embedded.Options{DataDir: dir, Logger: zap.New(core)})
	c := dial(t, guest.Address)
	leaveWorkflow(t, c)

	// The guest looks only now and then, so this nearly always gets there first.
	owner.kill()
	squatter, err := net.Listen("tcp", strings.TrimPrefix(guest.UIURL, "http://"))
	if err != nil {
		t.Skip("the guest was quicker")
	}
	for logs.Len() == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	check(t, squatter.Close())
	findWorkflow(t, c)
	if logs.Len() != 1 {
		t.Errorf("warned %d times, want once", logs.Len())
	}
}

func TestCommandsThatStartTogetherShareOneServer(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	// A record of ports that nobody serves any more must not be believed.
	startChild(t, dir).ready(t).kill()
	children := []*child{startChild(t, dir), startChild(t, dir), startChild(t, dir)}
	owners := 0
	for _, c := range children {
		if !c.ready(t).Joined {
			owners++
		}
		dial(t, c.Address)
	}
	if owners != 1 || children[0].Address != children[1].Address || children[0].Address != children[2].Address {
		t.Errorf("%d owners, at %s, %s and %s", owners, children[0].Address, children[1].Address, children[2].Address)
	}
}

func TestABusyPortNamesTheWaysOut(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer busy.Close()
	port, free, dir := busy.Addr().(*net.TCPAddr).Port, testbed.FreePort(t), t.TempDir()
	for want, options := range map[string]embedded.Options{
		fmt.Sprintf("embedded.port %d is in use", port):        {DataDir: dir, Port: port},
		fmt.Sprintf("embedded.uiPort %d is in use", port):      {DataDir: dir, UIPort: port},
		fmt.Sprintf("embedded.uiPort %d cannot be used", free): {DataDir: dir, Port: free, UIPort: free},
		"embedded.port 70000 cannot be used":                   {DataDir: dir, Port: 70000},
	} {
		_, err := embedded.Start(t.Context(), options)
		for _, err := range []error{err, embedded.Check(options)} {
			if !errors.As(err, new(*embedded.OptionError)) || !strings.HasPrefix(err.Error(), want) || !strings.Contains(err.Error(), "TEMPORAL_ADDRESS") {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
	start(t, embedded.Options{DataDir: dir})
	check(t, embedded.Check(embedded.Options{DataDir: dir, Port: port})) // it would join, and need no port
}

func TestAnUnusableFolderIsNamed(t *testing.T) {
	damaged := t.TempDir()
	file := filepath.Join(damaged, "temporal-executions.db")
	content := strings.Repeat("no database ", 100)
	check(t, os.WriteFile(file, []byte(content), 0o600))
	for _, dir := range []string{"", file, damaged} {
		if _, err := embedded.Start(t.Context(), embedded.Options{DataDir: dir}); err == nil || !strings.HasPrefix(err.Error(), "dataDir ") {
			t.Errorf("%q: %v", dir, err)
		}
	}
	if after, _ := os.ReadFile(file); string(after) != content {
		t.Error("the damaged file was changed")
	}
}

func TestTheFilesArePrivateAndKeptForAWeek(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd ?#%20 name")
	check(t, os.Mkdir(dir, 0o755))
	server := start(t, embedded.Options{DataDir: dir})
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Stat(path)
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))
	ns, err := dial(t, server.Address).WorkflowService().DescribeNamespace(t.Context(), &workflowservice.DescribeNamespaceRequest{Namespace: "default"})
	check(t, err)
	if got := ns.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration(); got != 7*24*time.Hour {
		t.Errorf("the retention is %s", got)
	}
}

func TestEveryPortIsOnLoopback(t *testing.T) {
	owner := startChild(t, t.TempDir()).ready(t)
	proc := fmt.Sprintf("/proc/%d/", owner.pid)
	descriptors, _ := filepath.Glob(proc + "fd/*")
	if len(descriptors) == 0 {
		t.Skip("needs Linux's /proc")
	}
	sockets := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		sockets[target] = true
	}
	listening := 0
	for _, table := range []string{"net/tcp", "net/tcp6"} {
		text, _ := os.ReadFile(proc + table)
		for line := range strings.Lines(string(text)) {
			const local, state, inode = 1, 3, 9
			if fields := strings.Fields(line); fields[state] == "0A" && sockets["socket:["+fields[inode]+"]"] {
				listening++
				if !strings.HasPrefix(fields[local], "0100007F:") {
					t.Errorf("listens on %s", fields[local])
				}
			}
		}
	}
	if listening < 2 {
		t.Errorf("found %d listening sockets", listening)
	}
}

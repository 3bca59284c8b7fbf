package tests

import (
	"archive/zip"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

const hostPlatform = runtime.GOOS + "/" + runtime.GOARCH

// runTool runs a program in dir, and returns all that it printed.
func runTool(t testing.TB, dir string, env []string, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Env = dir, append(testbed.Environ(), env...)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// buildPackage runs scripts/package, and returns the one archive, which SHA256SUMS lists.
func buildPackage(t *testing.T, archive string, args ...string) string {
	t.Helper()
	out := t.TempDir()
	runTool(t, checkout, nil, "scripts/package", append([]string{"--version", "v1.2.3", "--out", out}, args...)...)
	content, err := os.ReadFile(filepath.Join(out, archive))
	must(t, err)
	wantEqual(t, "SHA256SUMS", readText(t, out, "SHA256SUMS"), fmt.Sprintf("%x  %s\n", sha256.Sum256(content), archive))
	return filepath.Join(out, archive)
}

// installPackage has the project use the binary from an archive for this machine.
func (p *project) installPackage(t *testing.T, name string, args ...string) {
	t.Helper()
	name += "_v1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH
	runTool(t, p.dir, nil, "tar", "-xzf", buildPackage(t, name+".tar.gz", append(args, hostPlatform)...))
	p.binary = filepath.Join(p.dir, name, "bprecovery")
	wantText(t, p.want(0, "version").stdout, "bprecovery v1.2.3 ", hostPlatform)
	for _, file := range []string{"README.md", "docs/deployment.md", "examples/deploy/bprecovery.service"} {
		wantEqual(t, file+" is in the archive", exists(filepath.Join(p.dir, name, file)), true)
	}
}

func (p *project) wantDemoToRun() {
	p.t.Helper()
	wantText(p.t, p.want(0, "demo", "--count", "8").stdout, "6 resumed", "no step ran twice")
}

func TestPackageRunsTheDemo(t *testing.T) {
	t.Parallel()
	p := newEmptyProject(t)
	p.installPackage(t, "bprecovery-slim", "--quick", "slim")
	wantText(t, p.want(0, "version").stdout, "slim")
	p.wantDemoToRun()
}

func TestPackageForARelease(t *testing.T) {
	if !testbed.Long() {
		t.Skip("the flags of a release compile everything anew")
	}
	p := newEmptyProject(t).offline()
	p.installPackage(t, "bprecovery", "full")
	p.wantDemoToRun()
	info, err := buildinfo.ReadFile(p.binary)
	must(t, err)
	wantText(t, info.String(), "CGO_ENABLED=0", "-trimpath=true")
}

func TestPackageForWindows(t *testing.T) {
	if !testbed.Long() {
		t.Skip("another platform compiles everything anew")
	}
	testbed.Require(t, "zip")
	const name = "bprecovery-slim_v1.2.3_windows_arm64"
	archive, err := zip.OpenReader(buildPackage(t, name+".zip", "slim", "windows/arm64"))
	must(t, err)
	defer archive.Close()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, archive))
	info, err := buildinfo.ReadFile(filepath.Join(dir, name, "bprecovery.exe"))
	must(t, err)
	wantText(t, info.String(), "GOOS=windows", "GOARCH=arm64", "-tags=slim")
}

func TestPackageRefusesWrongArguments(t *testing.T) {
	t.Parallel()
	p := newEmptyProject(t)
	var err error
	p.binary, err = filepath.Abs(filepath.Join(checkout, "scripts", "package"))
	must(t, err)
	for want, args := range map[string][]string{
		"linux/amd64":   {"linux/pdp11"},
		"needs a value": {"--version"},
		"only letters":  {"--version", "v1 -X main.other=2"},
	} {
		wantText(t, p.want(2, append([]string{"--out", "dist"}, args...)...).stderr, want)
	}
	wantEqual(t, "dist exists", exists(filepath.Join(p.dir, "dist")), false)
}

// This installs the last commit, so it also finds a file that was never added.
func TestInstalledFromAGitURLItRunsTheDemo(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs(checkout)
	must(t, err)
	if !exists(filepath.Join(root, ".git")) {
		t.Skip("this is no git repository")
	}
	p, clone := newEmptyProject(t), t.TempDir()
	// `go install MODULE@VERSION` refuses a module that has one.
	wantNoText(t, runTool(t, root, nil, "go", "mod", "edit", "-json"), `"Replace": [`, `"Exclude": [`)

	runTool(t, clone, nil, testbed.Require(t, "git"), "clone", "--depth=1", "file://"+root, ".")
	tags := "-tags=slim"
	if testbed.Long() {
		tags, p.env = "-tags=", nil
	}
	runTool(t, clone, []string{"GOBIN=" + p.dir}, "go", "install", tags, "-buildvcs=true", "-ldflags=-w", "./cmd/bprecovery")
	must(t, os.RemoveAll(clone))
	p.binary = filepath.Join(p.dir, "bprecovery")
	wantText(t, p.want(0, "version").stdout, "bprecovery v")
	p.wantDemoToRun()
}

func TestBashCompletesACommand(t *testing.T) {
	t.Parallel()
	// The script calls this one function of the package bash-completion, which may not be installed.
	const typing = `_get_comp_words_by_ref() { words=("${COMP_WORDS[@]}") cword=$COMP_CWORD cur=${COMP_WORDS[COMP_CWORD]}; }
		source <(bprecovery completion bash)
		COMP_WORDS=(bprecovery "$@") COMP_CWORD=$#
		__start_bprecovery 2>/dev/null
		echo "${COMPREPLY[@]}"`
	path := []string{"PATH=" + filepath.Dir(testbed.SlimBinary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")}
	for typed, want := range map[string]string{"reco": "recover", "failed res": "resubmit", "recover --dry": "--dry-run"} {
		args := append([]string{"-c", typing, "bash"}, strings.Fields(typed)...)
		wantEqual(t, typed, runTool(t, t.TempDir(), path, testbed.Require(t, "bash"), args...), want+"\n")
	}
}

// Package testbed gives tests real servers on loopback: Temporal, PostgreSQL,
// MariaDB or MySQL, and PgBouncer. It does not link the Temporal server, so a test binary
// links quickly. A package that uses it has
//
//	func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }
//
// What a function starts for one test ends with that test, what is shared ends
// with Main, and on Linux both end if the test binary is killed.
package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	// scratch holds the files of every server. Main makes and removes it.
	scratch string

	sharedMu      sync.Mutex
	sharedDaemons []*daemon
)

// Main runs the tests, ends the shared servers, and returns the exit status.
func Main(m *testing.M) int {
	var err error
	if scratch, err = newScratch(); err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
		return 1
	}
	defer func() {
		sharedMu.Lock()
		defer sharedMu.Unlock()
		for _, d := range sharedDaemons {
			d.kill()
		}
		_ = os.RemoveAll(scratch)
	}()
	return m.Run()
}

// share leaves it to Main to end d.
func share(d *daemon) {
	sharedMu.Lock()
	defer sharedMu.Unlock()
	sharedDaemons = append(sharedDaemons, d)
}

// own ends d, and removes its files, when the test ends.
func own(t testing.TB, d *daemon) {
	t.Cleanup(func() {
		d.kill()
		_ = os.RemoveAll(d.dir)
	})
}

// Long reports whether the long forms of tests were asked for, by
// BPRECOVERY_TEST_LONG=1.
func Long() bool { return os.Getenv("BPRECOVERY_TEST_LONG") == "1" }

// Require returns the path of a program. If it is not installed the test is
// skipped, or with BPRECOVERY_TEST_STRICT=1 failed.
func Require(t testing.TB, program string) string {
	t.Helper()
	if path, err := exec.LookPath(program); err == nil {
		return path
	}
	// Debian keeps servers off an ordinary user's PATH, and .ci/run installs to /opt/temporal.
	dirs, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	slices.Reverse(dirs)
	for _, dir := range append(dirs, "/usr/sbin", "/opt/temporal/bin") {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path
		}
	}
	if os.Getenv("BPRECOVERY_TEST_STRICT") == "1" {
		t.Fatalf("%s is not installed, and BPRECOVERY_TEST_STRICT=1 allows no skip", program)
	}
	must(t, recordSkip(program, t.Name()))
	t.Skipf("%s is not installed", program)
	return ""
}

// recordSkip tells scripts/test, since go test shows a skip only with -v.
func recordSkip(program, test string) error {
	path := os.Getenv("BPRECOVERY_TEST_SKIPS")
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%s\t%s %s\n", program, strings.TrimSuffix(filepath.Base(os.Args[0]), ".test"), test)
	return errors.Join(err, file.Close())
}

// Environ returns the environment for a command under test: none of the
// developer's own settings, and no temporal.toml, can send it to a real system.
func Environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name := strings.ToUpper(entry)
		return strings.HasPrefix(name, "TEMPORAL_") || strings.HasPrefix(name, "BPRECOVERY_") ||
			strings.HasPrefix(name, "PG") || strings.HasPrefix(name, "MYSQL_")
	})
	return append(env, "TEMPORAL_CONFIG_FILE="+os.DevNull)
}

// must fails the test on an error in setting something up.
func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("testbed: %v", err)
	}
}

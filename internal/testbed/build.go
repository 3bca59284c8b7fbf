package testbed

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

var (
	fullBinary     = sync.OnceValues(func() (string, error) { return build("full", "./cmd/bprecovery", "") })
	slimBinary     = sync.OnceValues(func() (string, error) { return build("slim", "./cmd/bprecovery", "slim") })
	temporalBinary = sync.OnceValues(func() (string, error) { return build("temporal", "./internal/testbed/temporalserver", "") })
)

// Binary returns the path of the bprecovery command, built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := fullBinary()
	must(t, err)
	return path
}

// SlimBinary is Binary with -tags slim.
func SlimBinary(t testing.TB) string {
	t.Helper()
	path, err := slimBinary()
	must(t, err)
	return path
}

// build keeps its output in one place for each checkout: there go build finds
// it up to date and skips the link, which for the server takes many seconds.
func build(variant, pkg, tags string) (string, error) {
	_, thisFile, _, _ := runtime.Caller(0)
	root := filepath.Join(filepath.Dir(thisFile), "..", "..")
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	checkout := sha256.Sum256([]byte(root))
	dir := filepath.Join(cache, "bprecovery", "testbed", fmt.Sprintf("%x", checkout[:6]), variant)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	path := filepath.Join(dir, filepath.Base(pkg))
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	// A version stamp would make each commit link anew. Leaving out DWARF halves the link.
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-tags="+tags, "-o", path, pkg)
	cmd.Dir = root
	// On one file system the new binary is renamed into place, so no other test runs half of it.
	cmd.Env = append(os.Environ(), "GOTMPDIR="+dir)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build %s: %w\n%s", pkg, err, output)
	}
	return path, nil
}

package testbed

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	scratchPattern = "bprecovery-testbed-*"
	scratchLock    = "in-use"
)

// scratchInUse is held for as long as this process lives.
var scratchInUse *flock.Flock

// newScratch makes this test binary's folder, and removes those that killed
// test binaries left behind.
func newScratch() (string, error) {
	locks, _ := filepath.Glob(filepath.Join(os.TempDir(), scratchPattern, scratchLock))
	for _, path := range locks {
		lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
		if abandoned, _ := lock.TryLock(); abandoned {
			_ = os.RemoveAll(filepath.Dir(path))
			_ = lock.Unlock()
		}
	}

	dir, err := os.MkdirTemp("", scratchPattern)
	if err != nil {
		return "", err
	}
	// The lock gets its name only once it is held, so nobody finds it free.
	scratchInUse = flock.New(filepath.Join(dir, "new"))
	if err := scratchInUse.Lock(); err != nil {
		return "", err
	}
	return dir, errors.Join(
		os.Rename(scratchInUse.Path(), filepath.Join(dir, scratchLock)),
		// A server that runs as another user has to pass through.
		os.Chmod(dir, 0o711),
	)
}

// newDir makes a folder under scratch.
func newDir(name string) (string, error) {
	if scratch == "" {
		return "", errors.New("add func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) } to this package")
	}
	return os.MkdirTemp(scratch, name+"-")
}

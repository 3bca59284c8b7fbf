package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockName = "recoverylog.lock"
	// lockPatience outlasts a reader's look at the lock.
	lockPatience = 250 * time.Millisecond
)

type locks []*flock.Flock

// locksOf returns the lock file, which works over a network, and where the
// system allows it the directory itself, which still holds after someone has
// deleted the lock file as stale.
func locksOf(dir string, flag int) locks {
	all := locks{flock.New(filepath.Join(dir, lockName), flock.SetFlag(flag))}
	if runtime.GOOS == "linux" || runtime.GOOS == "darwin" {
		all = append(all, flock.New(dir, flock.SetFlag(os.O_RDONLY)))
	}
	return all
}

func (all locks) Close() error {
	var err error
	for _, lock := range all {
		err = errors.Join(err, lock.Close())
	}
	return err
}

func (o osFileSystem) Lock(dir string) (io.Closer, error) {
	if err := o.makeDir(filepath.Clean(dir)); err != nil {
		return nil, err
	}
	all := locksOf(dir, os.O_CREATE|os.O_RDWR)
	for _, lock := range all {
		ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
		_, err := lock.TryLockContext(ctx, lockPatience/50)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%s: %w: stop the program that holds it, or give this one a directory of its own", dir, ErrInUse)
		}
		if err != nil {
			return nil, errors.Join(err, all.Close())
		}
	}
	return all, nil
}

// inUse says whether a Log holds dir. It creates nothing.
func inUse(dir string) (bool, error) {
	for _, lock := range locksOf(dir, os.O_RDONLY) {
		free, err := lock.TryRLock()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err = errors.Join(err, lock.Close()); err != nil {
			return false, err
		}
		if !free {
			return true, nil
		}
	}
	return false, nil
}

package journal

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// fileSystem is all that the log asks of a disk. Tests put one here that crashes.
type fileSystem interface {
	// OpenFile takes the flags of os.OpenFile.
	OpenFile(path string, flag int) (file, error)
	Rename(from, to string) error
	SyncDir(dir string) error
	// Lock makes dir if need be, and holds it until the result is closed or the program dies.
	Lock(dir string) (io.Closer, error)
}

type file interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes the contents and the size durable.
	Sync() error
}

type osFileSystem struct{}

type osFile struct{ *os.File }

func (osFileSystem) OpenFile(path string, flag int) (file, error) {
	f, err := os.OpenFile(path, flag, 0o600) //nolint:gosec // the caller chose the directory
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (osFileSystem) Rename(from, to string) error { return os.Rename(from, to) }

func (osFileSystem) SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call
	}
	f, err := os.Open(dir) //nolint:gosec // the caller chose the directory
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// makeDir is os.MkdirAll, but durable.
func (o osFileSystem) makeDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := o.makeDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return o.SyncDir(parent)
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

package journal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Opening says what Open found.
type Opening struct {
	Summary
	// Created says that there was no log before. A new log counts as Orderly.
	Created  bool          `json:"created"`
	Duration time.Duration `json:"duration"`
}

// String returns one line for a program's log.
func (o Opening) String() string {
	if o.Created {
		return "created a recovery log"
	}
	stop := "a crash"
	if o.Orderly {
		stop = "an orderly stop"
	}
	line := fmt.Sprintf("opened the recovery log after %s, in %v: %d in the syncpoint, %d records replayed, %d open",
		stop, o.Duration.Round(10*time.Microsecond), o.SyncpointProcesses, o.Replayed, o.Live)
	if o.TornBytes > 0 {
		line += fmt.Sprintf("; trimmed %d bytes of an unfinished write from %s at offset %d", o.TornBytes, o.File, o.Bytes)
	}
	return line
}

var errNoDir = errors.New("the recovery log needs a directory, and its name is empty")

// Open opens the log in dir, or creates it and the directory. It returns an
// error that wraps ErrInUse if another Log holds it, and a *DamageError, with
// nothing changed, if acknowledged records may be lost.
func Open(dir string, options Options) (*Log, error) { return open(osFileSystem{}, dir, options) }

func open(disk fileSystem, dir string, options Options) (*Log, error) {
	began := time.Now()
	if dir == "" {
		return nil, errNoDir
	}
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	// A directory that is the wrong one is not even given a lock file.
	p, err := openPair(disk, dir, os.O_RDONLY)
	if err != nil && (options.MustExist || !errors.Is(err, ErrNoLog)) {
		return nil, err
	}
	if err := p.close(); err != nil {
		return nil, err
	}

	l := &Log{options: options, full: make(chan struct{}, 1), stop: make(chan struct{})}
	if l.lock, err = disk.Lock(dir); err != nil {
		return nil, err
	}
	if err := l.load(disk, dir); err != nil {
		return nil, errors.Join(err, l.lock.Close())
	}
	l.opening.Duration = time.Since(began)
	l.background.Go(l.keepSyncpoints)
	return l, nil
}

func (l *Log) load(disk fileSystem, dir string) (err error) {
	p, err := openPair(disk, dir, os.O_RDWR)
	defer func() {
		if err != nil {
			err = errors.Join(err, p.close())
		}
	}()
	if errors.Is(err, ErrNoLog) && !l.options.MustExist {
		h := header{Role: roleClosed, Generation: 1, Synced: firstFrame, Time: time.Now().UnixNano()}
		rand.Read(h.LogID[:])
		rand.Read(h.Salt[:])
		l.opening.Created, err = true, p[0].create(disk, h)
	}
	if err != nil {
		return err
	}
	i, err := p.choose()
	if err != nil {
		return err
	}
	r, err := replayFile(p[i], fileNames[i], l.options.Progress)
	if err != nil {
		return err
	}
	l.opening.Summary, l.table, l.tx.table = r.Summary, r.table, r.table
	l.changed = r.Replayed > 0

	// Only now, with all of it read, is anything changed.
	l.active = &logFile{file: p[i].file, header: p[i].header, end: r.Bytes}
	if err := l.active.settle(r.lastFrame); err != nil {
		return err
	}
	if err := disk.SyncDir(dir); err != nil {
		return err
	}
	retired := header{Role: roleRetired, LogID: p[i].header.LogID, Generation: p[i].header.Generation - 1}
	if p[1-i].file == nil {
		if err := p[1-i].create(disk, retired); err != nil {
			return err
		}
	}
	l.spare = &logFile{file: p[1-i].file, header: retired}
	if err := l.spare.setRole(roleRetired); err != nil {
		return err
	}
	l.table.session++
	return l.active.commit(appendRecord(newFrame(nil), kindOpened, l.table.session, nil), 0)
}

// settle makes durable what was just read, and cuts off the rest. The header and
// the last frame are written again: after a failed sync the system may show them
// from its cache and yet never put them on the disk.
func (f *logFile) settle(lastFrame int64) error {
	if lastFrame >= f.header.Synced {
		frame := make([]byte, f.end-lastFrame)
		if _, err := f.ReadAt(frame, lastFrame); err != nil {
			return err
		}
		if _, err := f.WriteAt(frame, lastFrame); err != nil {
			return err
		}
	}
	if _, err := f.WriteAt(f.header.encode(), 0); err != nil {
		return err
	}
	return f.trim()
}

// create makes the file under another name first, so that a file with one of
// the log's names and no header is never the work of a crash.
func (f *found) create(disk fileSystem, h header) error {
	draftPath := f.path + ".new"
	draft, err := disk.OpenFile(draftPath, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	block := make([]byte, firstFrame)
	copy(block, h.encode())
	if _, err = draft.WriteAt(block, 0); err == nil {
		err = draft.Sync()
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	if err := disk.Rename(draftPath, f.path); err != nil {
		return err
	}
	if err := disk.SyncDir(filepath.Dir(f.path)); err != nil {
		return err
	}
	return f.open(disk, os.O_RDWR)
}

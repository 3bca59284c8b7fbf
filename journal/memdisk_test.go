package journal

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
)

// memDisk is a file system that knows what has been synced. One goroutine uses it at a time.
type memDisk struct {
	names, durableNames map[string]*memFile
	// before, if set, runs ahead of each write, truncation, rename and sync, and may fail it.
	before func() error
	// mu lets a crash fall while the log makes a syncpoint in the background.
	mu sync.Mutex
}

type memFile struct {
	disk            *memDisk
	cached, durable []byte
	unsynced        []change
}

// change is a write, or with no data a truncation.
type change struct {
	at   int64
	data []byte
}

func (c change) applyTo(b []byte) []byte {
	end := int(c.at) + len(c.data)
	b = append(b, make([]byte, max(0, end-len(b)))...)
	if c.data == nil {
		return b[:end]
	}
	copy(b[c.at:], c.data)
	return b
}

func newMemDisk() *memDisk {
	return &memDisk{names: map[string]*memFile{}, durableNames: map[string]*memFile{}}
}

func (d *memDisk) step() error {
	if d.before == nil {
		return nil
	}
	return d.before()
}

func (d *memDisk) OpenFile(path string, flag int) (file, error) {
	if flag&os.O_CREATE != 0 {
		d.names[path] = &memFile{disk: d}
	}
	if d.names[path] == nil {
		return nil, fs.ErrNotExist
	}
	return d.names[path], nil
}

func (d *memDisk) Rename(from, to string) error {
	if err := d.step(); err != nil {
		return err
	}
	d.names[to] = d.names[from]
	delete(d.names, from)
	return nil
}

func (d *memDisk) SyncDir(string) error {
	if err := d.step(); err != nil {
		return err
	}
	d.durableNames = maps.Clone(d.names)
	return nil
}

func (d *memDisk) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (f *memFile) ReadAt(b []byte, at int64) (int, error) {
	return bytes.NewReader(f.cached).ReadAt(b, at)
}
func (f *memFile) Size() (int64, error) { return int64(len(f.cached)), nil }
func (f *memFile) Close() error         { return nil }

func (f *memFile) record(c change) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.cached, f.unsynced = c.applyTo(f.cached), append(f.unsynced, c)
}

// WriteAt writes half before it fails, as a disk that fills up does.
func (f *memFile) WriteAt(b []byte, at int64) (int, error) {
	err := f.disk.step()
	if err != nil {
		b = b[:len(b)/2]
	}
	if len(b) > 0 {
		f.record(change{at, bytes.Clone(b)})
	}
	return len(b), err
}

func (f *memFile) Truncate(size int64) error {
	if err := f.disk.step(); err != nil {
		return err
	}
	f.record(change{at: size})
	return nil
}

// Sync fails as Linux does: the data stays readable, and no later sync writes it.
func (f *memFile) Sync() error {
	err := f.disk.step()
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if err == nil {
		for _, c := range f.unsynced {
			f.durable = c.applyTo(f.durable)
		}
	}
	f.unsynced = nil
	return err
}

// fate is what a crash does to data that was not synced.
type fate int

const (
	dropped fate = iota
	kept
	torn      // it is kept up to some byte
	reordered // any of its pieces are kept
)

var fates = []fate{dropped, kept, torn, torn, reordered, reordered}

// crash returns the disk as it might be found after a loss of power now.
func (d *memDisk) crash(f fate, random *rand.Rand) *memDisk {
	d.mu.Lock()
	defer d.mu.Unlock()
	after := newMemDisk()
	names := d.durableNames
	if f == kept || f != dropped && random.IntN(2) == 0 {
		names = d.names
	}
	for _, path := range slices.Sorted(maps.Keys(names)) {
		content := bytes.Clone(names[path].durable)
		for _, c := range f.survivors(names[path].unsynced, random) {
			content = c.applyTo(content)
		}
		after.names[path] = &memFile{disk: after, cached: content, durable: bytes.Clone(content)}
	}
	after.durableNames = maps.Clone(after.names)
	return after
}

func (f fate) survivors(changes []change, random *rand.Rand) []change {
	switch {
	case f == dropped || len(changes) == 0:
		return nil
	case f == kept:
		return changes
	case f == torn:
		n := random.IntN(len(changes))
		whole, last := slices.Clone(changes[:n]), changes[n]
		if last.data != nil {
			last.data = last.data[:1+random.IntN(len(last.data))]
		}
		return append(whole, last)
	}
	var pieces []change
	for _, c := range changes {
		if c.data == nil {
			pieces = append(pieces, c)
		}
		for piece := range slices.Chunk(c.data, 48) {
			pieces = append(pieces, change{c.at, piece})
			c.at += int64(len(piece))
		}
	}
	return slices.DeleteFunc(pieces, func(change) bool { return random.IntN(3) == 0 })
}

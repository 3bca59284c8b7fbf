package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

// pair is the two files as they were found.
type pair [2]found

type found struct {
	path string
	// file is nil if it is missing, and header is zero if that is missing or fails its checksum.
	file   file
	header header
	size   int64
}

// openPair returns ErrNoLog if both files are missing.
func openPair(disk fileSystem, dir string, flag int) (pair, error) {
	var p pair
	for i, name := range fileNames {
		p[i].path = filepath.Join(dir, name)
		if err := p[i].open(disk, flag); err != nil {
			return pair{}, errors.Join(err, p.close())
		}
	}
	if p[0].file == nil && p[1].file == nil {
		return p, fmt.Errorf("%w in %s: it holds neither %s nor %s", ErrNoLog, dir, fileNames[0], fileNames[1])
	}
	return p, nil
}

func (f *found) open(disk fileSystem, flag int) (err error) {
	if f.file, err = disk.OpenFile(f.path, flag); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if f.header, err = readHeader(f.file, f.path); err != nil {
		return err
	}
	f.size, err = f.file.Size()
	return err
}

func (p *pair) close() error {
	var err error
	for _, f := range p {
		if f.file != nil {
			err = errors.Join(err, f.file.Close())
		}
	}
	return err
}

// choose returns the index of the file that holds every acknowledged record.
func (p *pair) choose() (int, error) {
	later := 0
	if p[1].header.Generation > p[0].header.Generation || p[0].header == (header{}) {
		later = 1
	}
	chosen, other := p[later], p[1-later]
	both := other.header != header{}
	switch {
	case both && chosen.header.LogID != other.header.LogID:
		return 0, &DamageError{p[1].path, 16, "this file and " + fileNames[0] + " belong to different logs" + restoreAdvice}
	case both && chosen.header.Generation == other.header.Generation:
		return 0, &DamageError{p[1].path, 32, "this file and " + fileNames[0] + " are copies of one file" + restoreAdvice}
	case chosen.header.active():
		return later, nil
	case both:
		return 0, &DamageError{other.path, 32, "this file is an old copy, and the latest records are in neither file" + restoreAdvice}
	case other.file == nil:
		return 0, &DamageError{other.path, 0, "this file is missing, and " + fileNames[later] + " cannot stand in for it" + restoreAdvice}
	default:
		return 0, &DamageError{other.path, 0, "the header is corrupt, and " + fileNames[later] + " cannot stand in for this file" + restoreAdvice}
	}
}

package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// FormatVersion is the version of the file format that this package reads and writes.
const FormatVersion = 1

const (
	magic      = "BPRECLOG"
	headerSize = 92
	firstFrame = 4096
)

var (
	fileNames  = [2]string{"recoverylog1.bin", "recoverylog2.bin"}
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

type role uint32

const (
	roleActive role = 1 + iota
	roleClosed
	roleRetired
)

// header is laid out as on disk, between the version and the checksum.
type header struct {
	Role       role
	LogID      [16]byte
	Generation uint64
	Salt       [8]byte
	Synced     int64
	Live       uint64
	LastID     uint64
	Session    uint64
	Time       int64
}

func (h header) active() bool { return h.Role == roleActive || h.Role == roleClosed }

func (h header) encode() []byte {
	b := binary.LittleEndian.AppendUint32([]byte(magic), FormatVersion)
	b, _ = binary.Append(b, binary.LittleEndian, h) // cannot fail: header has a fixed size
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// readHeader returns the zero header for one that fails its checksum: a crash
// can leave such a header, so only the other file can say whether it matters.
func readHeader(f io.ReaderAt, path string) (header, error) {
	var h header
	b := make([]byte, headerSize)
	n, err := f.ReadAt(b, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return h, err
	}
	if n < len(magic)+4 || !bytes.HasPrefix(b, []byte(magic)) {
		return h, &DamageError{path, 0, "this file is not a recovery log; move it away, or restore it from a backup"}
	}
	if version := binary.LittleEndian.Uint32(b[len(magic):]); version != FormatVersion {
		return h, &DamageError{path, int64(len(magic)), fmt.Sprintf(
			"the format is version %d, and this program reads version %d; use the release that wrote it, or a later one",
			version, FormatVersion)}
	}
	body, sum := b[:headerSize-4], binary.LittleEndian.Uint32(b[headerSize-4:])
	if crc32.Checksum(body, castagnoli) != sum {
		return h, nil
	}
	_, err = binary.Decode(body[len(magic)+4:], binary.LittleEndian, &h)
	return h, err
}

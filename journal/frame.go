package journal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"sync/atomic"
	"unsafe"
)

const (
	frameHeaderSize = 20
	slabSize        = 64 << 20
)

// newFrame empties buffer and leaves room in it for a frame's header.
func newFrame(buffer []byte) []byte {
	return append(buffer[:0], make([]byte, frameHeaderSize)...)
}

// sealFrame fills in the header of a frame that will be written at offset.
func sealFrame(frame []byte, salt [8]byte, offset int64) {
	records := frame[frameHeaderSize:]
	copy(frame, salt[:])
	binary.LittleEndian.PutUint64(frame[8:], uint64(len(records)))
	binary.LittleEndian.PutUint32(frame[16:], frameChecksum(frame, records, offset))
}

func frameChecksum(head, records []byte, offset int64) uint32 {
	return crc32.Update(crc32.Update(uint32(offset), castagnoli, head[:16]), castagnoli, records)
}

var errBadFrame = errors.New("no good frame starts here")

// frameReader reads one generation's frames in order.
type frameReader struct {
	in           *bufio.Reader
	salt         [8]byte
	offset, size int64
	head         [frameHeaderSize]byte
	// slab is memory that is set aside for large frames.
	slab []byte
}

func newFrameReader(f io.ReaderAt, salt [8]byte, offset, size int64) *frameReader {
	in := bufio.NewReaderSize(io.NewSectionReader(f, offset, size-offset), int(min(64<<10, size-offset)))
	return &frameReader{in: in, salt: salt, offset: offset, size: size}
}

// next returns the next frame's records. After an error, offset is still that frame's.
func (r *frameReader) next() (string, error) {
	if err := r.fill(r.head[:]); err != nil {
		return "", err
	}
	length := binary.LittleEndian.Uint64(r.head[8:])
	if [8]byte(r.head[:]) != r.salt || length > uint64(r.size-r.offset-frameHeaderSize) {
		return "", errBadFrame
	}
	records := r.allocate(int(length))
	if err := r.fill(records); err != nil {
		return "", err
	}
	if frameChecksum(r.head[:], records, r.offset) != binary.LittleEndian.Uint32(r.head[16:]) {
		return "", errBadFrame
	}
	r.offset += frameHeaderSize + int64(length)
	// Nothing else refers to these bytes, so the processes can live in them uncopied.
	return unsafe.String(unsafe.SliceData(records), len(records)), nil //nolint:gosec // see above
}

// frameRead is one answer of next, with the offset at which that frame starts.
type frameRead struct {
	offset  int64
	records string
	err     error
}

// ahead yields the frames up to and including the first error. It reads and
// checks them in another goroutine while the caller applies them.
func (r *frameReader) ahead(yield func(frameRead) bool) {
	frames := make(chan frameRead, 64)
	var stopped atomic.Bool
	go func() {
		defer close(frames)
		for f := (frameRead{}); f.err == nil && !stopped.Load(); {
			f.offset = r.offset
			f.records, f.err = r.next()
			frames <- f
		}
	}()
	for f := range frames {
		if !stopped.Load() && !yield(f) {
			stopped.Store(true)
		}
	}
}

// allocate gives a small frame memory of its own, which is freed when its
// processes have ended. A syncpoint's frames share slabs, which fill faster.
func (r *frameReader) allocate(size int) []byte {
	if size < syncpointFrameSize || size > slabSize {
		return make([]byte, size)
	}
	if len(r.slab) < size {
		r.slab = make([]byte, min(slabSize, r.size-r.offset))
		adviseHugePages(r.slab)
	}
	buffer := r.slab[:size]
	r.slab = r.slab[size:]
	return buffer
}

func (r *frameReader) fill(b []byte) error {
	_, err := io.ReadFull(r.in, b)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errBadFrame
	}
	return err
}

// surveyTail looks at what follows the last good frame. It returns how many
// bytes reach up to the last that is not zero, and whether a good frame is among them.
func surveyTail(f io.ReaderAt, salt [8]byte, from, size int64) (written int64, goodFrame bool, err error) {
	const stride = 256 << 10
	buffer := make([]byte, min(stride+int64(len(salt)), size-from))
	for at := from; at < size; at += stride {
		n, err := f.ReadAt(buffer, at)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, false, err
		}
		chunk := buffer[:n]
		if bytes.Equal(chunk, zeros[:n]) {
			continue
		}
		written = at + int64(len(bytes.TrimRight(chunk, "\x00"))) - from
		for i := 0; ; i++ {
			found := bytes.Index(chunk[i:], salt[:])
			if found < 0 {
				break
			}
			i += found
			if _, err := newFrameReader(f, salt, at+int64(i), size).next(); !errors.Is(err, errBadFrame) {
				return written, err == nil, err
			}
		}
	}
	return written, false, nil
}

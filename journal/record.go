package journal

import (
	"encoding/binary"
	"errors"
)

// Numbers have fixed widths, so that opening finds a field without decoding the ones before it.

const (
	kindPut = 1 + iota
	kindStep
	kindAttach
	kindEnd
	kindOpened
)

const (
	recordHeaderSize   = 13
	putHeaderSize      = 16
	originHeaderSize   = 11
	progressHeaderSize = 24
	// smallestPut bounds how many processes a file can hold, whatever its header says.
	smallestPut = recordHeaderSize + putHeaderSize + originHeaderSize + progressHeaderSize
)

var errBadRecord = errors.New("a record is malformed or contradicts the ones before it")

// The compiler does not copy a string for a conversion that is only read.
func uint16At(s string, i int) int    { return int(binary.LittleEndian.Uint16([]byte(s[i : i+2]))) }
func uint32At(s string, i int) uint64 { return uint64(binary.LittleEndian.Uint32([]byte(s[i : i+4]))) }
func uint64At(s string, i int) uint64 { return binary.LittleEndian.Uint64([]byte(s[i : i+8])) }

func appendRecordHeader(b []byte, kind byte, id uint64, bodySize int) []byte {
	b = binary.LittleEndian.AppendUint64(append(b, kind), id)
	return binary.LittleEndian.AppendUint32(b, uint32(bodySize))
}

func appendRecord(b []byte, kind byte, id uint64, body []byte) []byte {
	return append(appendRecordHeader(b, kind, id, len(body)), body...)
}

// cutRecord takes the first record off records.
func cutRecord(records string) (kind byte, id uint64, body, rest string, ok bool) {
	if len(records) < recordHeaderSize || uint32At(records, 9) > uint64(len(records)-recordHeaderSize) {
		return 0, 0, "", "", false
	}
	end := recordHeaderSize + int(uint32At(records, 9))
	return records[0], uint64At(records, 1), records[recordHeaderSize:end], records[end:], true
}

func appendPut[T string | []byte](b []byte, id, latest uint64, origin, progress T, attachment string) []byte {
	b = appendRecordHeader(b, kindPut, id, putHeaderSize+len(origin)+len(progress)+len(attachment))
	b = binary.LittleEndian.AppendUint64(b, latest)
	b = binary.LittleEndian.AppendUint32(b, uint32(len(origin)))
	b = binary.LittleEndian.AppendUint32(b, uint32(len(progress)))
	return append(append(append(b, origin...), progress...), attachment...)
}

// put is the body of a put record. Its other methods may be used once it is valid.
type put string

func (p put) valid() bool {
	if len(p) < putHeaderSize || putHeaderSize+uint32At(string(p), 8)+uint32At(string(p), 12) > uint64(len(p)) {
		return false
	}
	return p.origin().valid() && p.progress().valid()
}

func (p put) latest() uint64     { return uint64At(string(p), 0) }
func (p put) originEnd() int     { return putHeaderSize + int(uint32At(string(p), 8)) }
func (p put) progressEnd() int   { return p.originEnd() + int(uint32At(string(p), 12)) }
func (p put) origin() origin     { return origin(p[putHeaderSize:p.originEnd()]) }
func (p put) progress() progress { return progress(p[p.originEnd():p.progressEnd()]) }
func (p put) attachment() string { return string(p[p.progressEnd():]) }

// origin is what a process began with.
type origin string

func appendOrigin[T string | []byte](b []byte, began int64, typ, sequenceKey string, document T) []byte {
	b = append(binary.LittleEndian.AppendUint64(b, uint64(began)), byte(len(typ)))
	b = binary.LittleEndian.AppendUint16(b, uint16(len(sequenceKey)))
	return append(append(append(b, typ...), sequenceKey...), document...)
}

func (o origin) valid() bool         { return len(o) >= originHeaderSize && o.keyEnd() <= len(o) }
func (o origin) began() int64        { return int64(uint64At(string(o), 0)) }
func (o origin) typeEnd() int        { return originHeaderSize + int(o[8]) }
func (o origin) keyEnd() int         { return o.typeEnd() + uint16At(string(o), 9) }
func (o origin) typ() string         { return string(o[originHeaderSize:o.typeEnd()]) }
func (o origin) sequenceKey() string { return string(o[o.typeEnd():o.keyEnd()]) }
func (o origin) document() string    { return string(o[o.keyEnd():]) }

// progress is what a step changes.
type progress string

func appendProgress(b []byte, session, revision uint64, time int64, step string) []byte {
	b = binary.LittleEndian.AppendUint64(b, session)
	b = binary.LittleEndian.AppendUint64(b, revision)
	return append(binary.LittleEndian.AppendUint64(b, uint64(time)), step...)
}

func (p progress) valid() bool      { return len(p) >= progressHeaderSize }
func (p progress) session() uint64  { return uint64At(string(p), 0) }
func (p progress) revision() uint64 { return uint64At(string(p), 8) }
func (p progress) time() int64      { return int64(uint64At(string(p), 16)) }
func (p progress) step() string     { return string(p[progressHeaderSize:]) }

package journal

import (
	"encoding/binary"
	"errors"
)

const (
	kindPut = 1 + iota
	kindStep
	kindAttach
	kindEnd
	kindOpened
)

var errBadRecord = errors.New("a record is malformed or contradicts the ones before it")

// origin is what a process began with.
type origin struct {
	began                   int64
	typ, sequence, document string
}

// progress is what a step changes.
type progress struct {
	session, revision uint64
	time              int64
	step              string
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendRecord(b []byte, kind byte, id uint64) []byte {
	return binary.AppendUvarint(append(b, kind), id)
}

func appendPut[T string | []byte](b []byte, id, latest uint64, origin, progress T, attachment string) []byte {
	b = binary.AppendUvarint(appendRecord(b, kindPut, id), latest)
	return appendText(appendText(appendText(b, origin), progress), attachment)
}

func appendOrigin[T string | []byte](b []byte, began int64, typ, sequence string, document T) []byte {
	b = binary.AppendUvarint(b, uint64(began))
	return appendText(appendText(appendText(b, typ), sequence), document)
}

func appendProgress(b []byte, p progress) []byte {
	b = binary.AppendUvarint(binary.AppendUvarint(b, p.session), p.revision)
	return appendText(binary.AppendUvarint(b, uint64(p.time)), p.step)
}

func decodeOrigin(s string) (origin, bool) {
	d := decoder{rest: s}
	o := origin{int64(d.number()), d.text(), d.text(), d.text()}
	return o, d.complete()
}

func decodeProgress(s string) (progress, bool) {
	d := decoder{rest: s}
	p := progress{d.number(), d.number(), int64(d.number()), d.text()}
	return p, d.complete()
}

// decoder takes fields off a string without copying. Once bad, it stays so.
type decoder struct {
	rest string
	bad  bool
}

func (d *decoder) number() uint64 {
	// The compiler does not copy a string for a conversion that is only read.
	value, n := binary.Uvarint([]byte(d.rest[:min(len(d.rest), binary.MaxVarintLen64)]))
	if n <= 0 {
		d.bad = true
		return 0
	}
	d.rest = d.rest[n:]
	return value
}

func (d *decoder) text() string {
	n := d.number()
	if n > uint64(len(d.rest)) {
		d.bad = true
		return ""
	}
	if n == 0 {
		return "" // an empty slice of rest would keep its whole frame in memory
	}
	text := d.rest[:n]
	d.rest = d.rest[n:]
	return text
}

func (d *decoder) complete() bool { return !d.bad && d.rest == "" }

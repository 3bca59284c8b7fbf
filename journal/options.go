package journal

import (
	"cmp"
	"fmt"
	"time"
)

// The most that one record, or one transaction, may hold.
const (
	MaxTypeBytes        = 255
	MaxNameBytes        = 1024 // a step's name, or a sequence key
	MaxDocumentBytes    = 16 << 20
	MaxAttachmentBytes  = 1 << 20
	MaxTransactionBytes = 256 << 20
)

// Options tune a Log. The zero value of each field means its default.
type Options struct {
	// SyncpointInterval is the time between syncpoints, while anything is being
	// recorded. Default 30s. A shorter one rewrites the live state more often; a
	// longer one leaves more to replay after a crash.
	SyncpointInterval time.Duration
	// MaxFileSize is the size, in bytes, at which a change of file begins without
	// waiting for the interval. Default 256 MiB. A smaller one rewrites the live
	// state more often; a larger one takes more disk and leaves more to replay.
	// A file may always grow to twice its syncpoint, so that a large live state
	// does not change files for ever.
	MaxFileSize int64
	// MustExist makes Open return ErrNoLog in place of creating a log. Default false.
	MustExist bool
	// Progress, if set, is called as Open reads: at the start, after every few
	// megabytes, and at the end, when read equals total.
	Progress func(read, total int64)
}

func (o Options) withDefaults() (Options, error) {
	if o.SyncpointInterval < 0 {
		return o, fmt.Errorf("journal.Options.SyncpointInterval is %v: give a positive time, or 0 for the default", o.SyncpointInterval)
	}
	if o.MaxFileSize < 0 {
		return o, fmt.Errorf("journal.Options.MaxFileSize is %d: give a positive size, or 0 for the default", o.MaxFileSize)
	}
	o.SyncpointInterval = cmp.Or(o.SyncpointInterval, 30*time.Second)
	o.MaxFileSize = cmp.Or(o.MaxFileSize, 256<<20)
	return o, nil
}

func checkSize(what string, size, limit int) error {
	if size > limit {
		return fmt.Errorf("%w: the %s has %d bytes, and the limit is %d", ErrTooLarge, what, size, limit)
	}
	return nil
}

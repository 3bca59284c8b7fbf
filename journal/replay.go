package journal

import (
	"encoding/hex"
	"errors"
	"time"
)

// Summary is what a reading of the log found.
type Summary struct {
	// LogID is random, and stays the same for the life of the log.
	LogID string `json:"logId"`
	// File is the name of the active file, and Generation counts the changes of file.
	File       string `json:"file"`
	Generation uint64 `json:"generation"`
	// Orderly says that the log was closed with Close, and not opened since.
	Orderly bool `json:"orderly"`
	// SyncpointAt is the time of the last syncpoint, which held SyncpointProcesses processes.
	SyncpointAt        time.Time `json:"syncpointAt"`
	SyncpointProcesses int       `json:"syncpointProcesses"`
	// Replayed counts the records after the syncpoint.
	Replayed int `json:"replayed"`
	// Live counts the open processes.
	Live int `json:"live"`
	// Bytes is the offset at which the good frames end.
	Bytes int64 `json:"bytes"`
	// TornBytes is the size of an unfinished write at that offset, which Open trims.
	TornBytes int64 `json:"tornBytes"`
}

const progressStride = 8 << 20

// replay is the state that one file describes.
type replay struct {
	Summary
	table *table
	// lastFrame is the offset of the last good frame.
	lastFrame int64
}

// replayFile reads the syncpoint and the records after it. With a *DamageError
// it returns the state as it was just before the damage.
func replayFile(f found, name string, report func(read, total int64)) (replay, error) {
	h := f.header
	live := int(min(h.Live, uint64(f.size/smallestPut)))
	r := replay{
		LogID: hex.EncodeToString(h.LogID[:]), File: name, Generation: h.Generation,
		SyncpointAt: time.Unix(0, h.Time), SyncpointProcesses: live,
		table: &table{restarted: map[uint64]uint64{}, lastID: h.LastID, session: h.Session},
	}
	if f.size < firstFrame {
		return r, &DamageError{f.path, f.size, "the file is cut short" + restoreAdvice}
	}
	if report == nil {
		report = func(int64, int64) {}
	}
	err := r.readFrames(f, report)
	r.Live = r.table.live
	if err != nil {
		return r, err
	}
	if r.Bytes < h.Synced {
		return r, &DamageError{f.path, r.Bytes, "the syncpoint is corrupt or cut short" + restoreAdvice}
	}
	torn, goodFrame, err := surveyTail(f.file, h.Salt, r.Bytes, f.size)
	if err != nil {
		return r, err
	}
	if goodFrame {
		return r, &DamageError{f.path, r.Bytes, "acknowledged records are corrupt" + restoreAdvice +
			", or keep a copy and cut this file at that offset, which gives up every later record"}
	}
	r.TornBytes = torn
	r.Orderly = h.Role == roleClosed && r.Bytes == h.Synced
	report(f.size, f.size)
	return r, nil
}

func (r *replay) readFrames(f found, report func(read, total int64)) error {
	frames := newFrameReader(f.file, f.header.Salt, firstFrame, f.size)
	records, reported, session := 0, int64(0), r.table.session
	report(0, f.size)
	for frame := range frames.ahead {
		r.Bytes = frame.offset
		if errors.Is(frame.err, errBadFrame) {
			break
		} else if frame.err != nil {
			return frame.err
		}
		if r.table.entries == nil {
			// Not sooner: the first slab sets off a garbage collection, which would walk this while it is empty.
			r.table.entries = make([]entry, 0, r.SyncpointProcesses+r.SyncpointProcesses/8)
		}
		n, err := r.table.apply(frame.records)
		if err != nil {
			return &DamageError{f.path, r.Bytes, err.Error() + restoreAdvice}
		}
		r.table.compact()
		records += n
		// Each opening adds one record that is the log's own.
		r.Replayed = max(0, records-r.SyncpointProcesses-int(r.table.session-session))
		r.lastFrame = r.Bytes
		if r.Bytes-reported >= progressStride {
			reported = r.Bytes
			report(reported, f.size)
		}
	}
	return nil
}

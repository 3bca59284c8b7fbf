package journal

import (
	"crypto/rand"
	"time"
)

const (
	// A syncpoint is synced frame by frame, so that a writer's sync never queues behind more than one.
	syncpointFrameSize = 1 << 20
	// Writers are held once no more than smallCarry bytes are left to carry over,
	// or after carryRounds attempts to get there.
	smallCarry  = 256 << 10
	carryRounds = 8
)

// Syncpoint writes the live state now, and changes file. The log does this by
// itself, so few programs need to. Writers carry on meanwhile.
func (l *Log) Syncpoint() error {
	l.turn.Lock()
	defer l.turn.Unlock()
	l.mu.Lock()
	err := l.refusal()
	l.mu.Unlock()
	if err != nil {
		return err
	}
	return l.syncpoint(roleActive)
}

// keepSyncpoints runs until the log is closed or fails.
func (l *Log) keepSyncpoints() {
	timer := time.NewTimer(l.options.SyncpointInterval)
	defer timer.Stop()
	for {
		var due bool
		select {
		case <-l.stop:
			return
		case <-timer.C:
			l.mu.Lock()
			due = l.changed
			l.mu.Unlock()
		case <-l.full:
			// The request may be from before the last change of file.
			l.disk.Lock()
			due = l.active.outgrown(l.options.MaxFileSize)
			l.disk.Unlock()
		}
		if due && l.Syncpoint() != nil {
			return // every call now reports the failure
		}
		timer.Reset(l.options.SyncpointInterval)
	}
}

// syncpoint fills the spare file and gives it the role. The caller holds turn.
func (l *Log) syncpoint(r role) error {
	entries, err := l.cut()
	if err != nil {
		return err
	}
	if err := l.fillSpare(entries); err != nil {
		return l.fail(err)
	}
	l.disk.Lock()
	defer l.disk.Unlock()
	if err := l.changeFile(r); err != nil {
		return l.fail(err)
	}
	return nil
}

// cut copies the table, starts the carry, and prepares the spare's next header in memory.
func (l *Log) cut() ([]entry, error) {
	h := header{LogID: l.active.header.LogID, Generation: l.active.header.Generation + 1, Time: time.Now().UnixNano()}
	rand.Read(h.Salt[:])

	// Getting the memory takes longer than copying into it, so writers are not held for that.
	l.mu.Lock()
	size := len(l.table.entries)
	l.mu.Unlock()
	entries := make([]entry, size+size/8)
	clear(entries)

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure != nil {
		return nil, l.failure
	}
	h.Live, h.LastID, h.Session = uint64(l.table.live), l.table.lastID, l.table.session
	l.spare.header, l.spare.end = h, firstFrame
	l.carry, l.changed = newFrame(nil), false
	return append(entries[:0], l.table.entries...), nil
}

// fillSpare writes the syncpoint, and most of what writers record meanwhile.
func (l *Log) fillSpare(entries []entry) error {
	frame := newFrame(nil)
	for i := range entries {
		if e := &entries[i]; !e.ended() {
			m := e.current()
			frame = appendPut(frame, e.id, e.put.latest(), string(e.put.origin()), string(m.progress), m.attachment)
		}
		if len(frame) >= syncpointFrameSize || i == len(entries)-1 && len(frame) > frameHeaderSize {
			if err := l.spare.append(frame); err != nil {
				return err
			}
			if err := l.spare.Sync(); err != nil {
				return err
			}
			frame = newFrame(frame)
		}
	}
	if err := l.spare.trim(); err != nil {
		return err
	}
	for range carryRounds {
		l.mu.Lock()
		small := len(l.carry) <= smallCarry
		if !small {
			frame, l.carry = l.carry, newFrame(frame)
		}
		l.mu.Unlock()
		if small {
			break
		}
		if err := l.spare.commit(frame, l.reserve()); err != nil {
			return err
		}
	}
	return nil
}

// changeFile makes the spare file the active one. The caller holds turn and disk.
func (l *Log) changeFile(r role) error {
	l.mu.Lock()
	carry, failure := l.carry, l.failure
	l.carry = nil
	if l.filling != nil {
		// Its records so far are in the syncpoint or the carry, and must not be written twice.
		l.filling.frame = newFrame(l.filling.frame)
	}
	l.mu.Unlock()
	if failure != nil {
		return failure
	}
	if len(carry) > frameHeaderSize {
		if err := l.spare.commit(carry, 0); err != nil {
			return err
		}
	}
	l.spare.header.Synced = l.spare.end
	if err := l.spare.setRole(r); err != nil {
		return err
	}
	l.active, l.spare = l.spare, l.active
	return l.spare.setRole(roleRetired)
}

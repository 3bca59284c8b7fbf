package journal

import "runtime"

// batch is the transactions that share one write and one sync. The first to
// join leads it and does the I/O, so a lone writer never waits for another goroutine.
type batch struct {
	frame     []byte
	followers int64
	// done is made by the first follower, and closed once err is set.
	done chan struct{}
	err  error
}

// join runs a transaction and puts its records in the batch that is filling.
func (l *Log) join(fn func(*Tx) error) (b *batch, leader bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refusal(); err != nil {
		return nil, false, err
	}
	l.tx.reset()
	defer func() {
		if b == nil {
			l.tx.rollBack()
		}
	}()
	if err := fn(&l.tx); err != nil {
		return nil, false, err
	}
	l.table.compact()

	if leader = l.filling == nil; leader {
		l.filling, l.buffer = &batch{frame: newFrame(l.buffer)}, nil
	} else if l.filling.followers++; l.filling.done == nil {
		l.filling.done = make(chan struct{})
	}
	l.filling.frame = append(l.filling.frame, l.tx.records...)
	if l.carry != nil {
		l.carry = append(l.carry, l.tx.records...)
	}
	l.changed = l.changed || len(l.tx.records) > 0
	return l.filling, leader, nil
}

// await returns once the batch is on disk.
func (l *Log) await(b *batch, leader bool) error {
	if !leader {
		<-b.done
		l.waking.Add(-1)
		return b.err
	}
	l.disk.Lock()
	defer l.disk.Unlock()
	// The last batch's writers are runnable, and most will be back at once.
	// Letting them run first fills one sync where there would be two half empty.
	// Yielding is a tenth faster here than parking, which has to wake a thread.
	for l.waking.Load() > 0 {
		runtime.Gosched()
	}

	l.mu.Lock()
	l.filling, b.err = nil, l.failure
	l.mu.Unlock()
	if b.err == nil && len(b.frame) > frameHeaderSize {
		b.err = l.write(b.frame)
	}
	l.mu.Lock()
	l.buffer = reuse(b.frame)
	l.mu.Unlock()

	if b.done != nil {
		l.waking.Add(b.followers)
		close(b.done)
	}
	return b.err
}

// write makes one frame durable. The caller holds disk.
func (l *Log) write(frame []byte) error {
	if err := l.active.commit(frame, l.reserve()); err != nil {
		return l.fail(err)
	}
	if l.active.outgrown(l.options.MaxFileSize) {
		select {
		case l.full <- struct{}{}:
		default:
		}
	}
	return nil
}

// reserve is how far ahead a file is preallocated.
func (l *Log) reserve() int64 { return min(int64(len(zeros)), l.options.MaxFileSize/4) }

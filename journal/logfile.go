package journal

// zeros is the most that is preallocated at a time.
var zeros [1 << 20]byte

// logFile writes one of the two files.
type logFile struct {
	file
	header header
	// end is where the next frame goes. From there to allocated, the file is zeros.
	end, allocated int64
}

// append writes a frame without syncing it.
func (f *logFile) append(frame []byte) error {
	sealFrame(frame, f.header.Salt, f.end)
	if _, err := f.WriteAt(frame, f.end); err != nil {
		return err
	}
	f.end += int64(len(frame))
	return nil
}

// commit writes a frame and syncs it. When it passes the preallocated space,
// reserve more bytes are zeroed: a sync of blocks that were written before need
// not wait for the file system's own journal, which fallocate would not achieve.
func (f *logFile) commit(frame []byte, reserve int64) error {
	if err := f.append(frame); err != nil {
		return err
	}
	if f.end > f.allocated {
		if _, err := f.WriteAt(zeros[:reserve], f.end); err != nil {
			return err
		}
		f.allocated = f.end + reserve
	}
	return f.Sync()
}

// trim cuts off all that follows the last frame, and syncs.
func (f *logFile) trim() error {
	if err := f.Truncate(f.end); err != nil {
		return err
	}
	f.allocated = f.end
	return f.Sync()
}

// setRole writes the header and syncs it.
func (f *logFile) setRole(r role) error {
	f.header.Role = r
	if _, err := f.WriteAt(f.header.encode(), 0); err != nil {
		return err
	}
	return f.Sync()
}

// outgrown says that it is time to change files.
func (f *logFile) outgrown(maxSize int64) bool { return f.end >= max(maxSize, 2*f.header.Synced) }

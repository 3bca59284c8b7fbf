package journal

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

// Report describes a log that was read without being opened.
type Report struct {
	Summary
	FormatVersion int `json:"formatVersion"`
	// InUse says that a program holds the log. It has then not stopped, in order
	// or otherwise, and TornBytes may be a write that is under way.
	InUse bool         `json:"inUse"`
	Files []FileReport `json:"files"`
}

// FileReport describes one of the two files.
type FileReport struct {
	Name  string    `json:"name"`
	State FileState `json:"state"`
	Size  int64     `json:"size"`
}

// FileState says what a file is to its log.
type FileState string

const (
	// FileActive holds the last syncpoint and every record since.
	FileActive FileState = "active"
	// FileSpare takes the next syncpoint.
	FileSpare FileState = "spare"
	// FileMissing is harmless beside an active file: Open makes it again.
	FileMissing FileState = "missing"
	// FileBadHeader is harmless beside an active file: Open writes the header again.
	FileBadHeader FileState = "bad header"
)

// Inspection is a Report with the open processes, in order of beginning. Its
// JSON form leaves their documents out.
type Inspection struct {
	Report
	Processes []Process `json:"processes"`
}

// Snapshot is a log's state at one moment, in memory.
type Snapshot struct {
	Report
	View
}

// Verify checks every byte that Open would rely on. It returns the error that
// Open would: a *DamageError, or one that wraps ErrNoLog. Like Inspect and
// ReadSnapshot it changes nothing, and works while a program is writing the log.
func Verify(dir string) (Report, error) {
	snapshot, err := ReadSnapshot(dir)
	return snapshot.Report, err
}

// Inspect is Verify, and also lists the open processes. With a *DamageError it
// returns what the records before the damage say.
func Inspect(dir string) (Inspection, error) {
	snapshot, err := ReadSnapshot(dir)
	processes := make([]Process, 0, snapshot.Live)
	return Inspection{snapshot.Report, slices.AppendSeq(processes, snapshot.After(""))}, err
}

const snapshotAttempts = 200

// ReadSnapshot is Verify, and also keeps the state. It holds every record that
// was acknowledged before the call.
func ReadSnapshot(dir string) (Snapshot, error) {
	var previous reading
	for range snapshotAttempts {
		r := read(dir)
		// A writer can make a sound log look damaged, but not twice in the same place.
		damage, _ := errors.AsType[*DamageError](r.err)
		earlier, _ := errors.AsType[*DamageError](previous.err)
		confirmed := damage == nil || earlier != nil && *earlier == *damage && previous.headers == r.headers
		if confirmed && !errors.Is(r.err, errOvertaken) {
			return r.Snapshot, r.err
		}
		previous = r
	}
	return Snapshot{View: View{&table{}}}, fmt.Errorf("%s: %w; try again, or raise its MaxFileSize", dir, errOvertaken)
}

var errOvertaken = errors.New("the log changes file faster than it can be read")

// reading is one attempt at a snapshot.
type reading struct {
	Snapshot
	headers [2]header
	err     error
}

func read(dir string) (r reading) {
	r.table = &table{}
	if dir == "" {
		r.err = errNoDir
		return r
	}
	p, err := openPair(osFileSystem{}, dir, os.O_RDONLY)
	if err == nil {
		r.headers = [2]header{p[0].header, p[1].header}
		err = errors.Join(r.fill(dir, p), p.close())
	}
	r.err = err
	return r
}

func (s *Snapshot) fill(dir string, p pair) (err error) {
	s.FormatVersion = FormatVersion
	for i, f := range p {
		state := FileSpare
		if f.file == nil {
			state = FileMissing
		} else if f.header == (header{}) {
			state = FileBadHeader
		}
		s.Files = append(s.Files, FileReport{fileNames[i], state, f.size})
	}
	i, err := p.choose()
	if err != nil {
		return err
	}
	s.Files[i].State = FileActive
	r, replayErr := replayFile(p[i], fileNames[i], nil)
	if now, err := readHeader(p[i].file, p[i].path); err != nil {
		return err
	} else if now != p[i].header {
		return errOvertaken
	}
	s.Summary, s.table = r.Summary, r.table
	if s.InUse, err = inUse(dir); err != nil {
		return err
	}
	if !s.InUse {
		s.table.session++
	}
	return replayErr
}

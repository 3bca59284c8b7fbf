package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

const (
	// filePrefix begins the name of every file of ours in the folder.
	filePrefix = "temporal-"
	ownerLock  = "owner.lock"
)

// dataDir is the server's folder. Programs agree on who runs the server through
// three locks in it, which end with their holder however it ends.
type dataDir struct {
	path string
	// owner is held by the one program that may run the server.
	owner *flock.Flock
	// serving is held by the owner while its server answers at the recorded
	// ports. Without it the record is one that an earlier owner left.
	serving *flock.Flock
	// guests is shared by the programs that rely on the recorded ports.
	guests *flock.Flock
}

func openDataDir(path string) (*dataDir, error) {
	if path == "" {
		return nil, &OptionError{errors.New("dataDir is not set: name a folder for the embedded Temporal server's files")}
	}
	d := &dataDir{path: path}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, d.unusable(err)
	}
	d.path = absolute
	if err := d.makePrivate(); err != nil {
		return nil, d.unusable(err)
	}
	d.owner, d.serving, d.guests = flock.New(d.file(ownerLock)), flock.New(d.file("serving.lock")), flock.New(d.file("guests.lock"))
	return d, nil
}

// hasOwner creates nothing.
func hasOwner(path string) (bool, error) {
	d := &dataDir{path: path}
	owner := flock.New(d.file(ownerLock), flock.SetFlag(os.O_RDONLY))
	free, err := owner.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, d.unusable(errors.Join(err, owner.Unlock()))
}

// makePrivate leaves the mode of a folder that holds other things, such as /tmp
// or a project, as it is. Our files in it are private one by one.
func (d *dataDir) makePrivate() error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), filePrefix) }) {
		return nil
	}
	// A mounted volume often belongs to root, and is only writable by us.
	if err := os.Chmod(d.path, 0o700); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

func (d *dataDir) file(name string) string { return filepath.Join(d.path, filePrefix+name) }

// unusable passes nil through.
func (d *dataDir) unusable(err error) error {
	if err == nil {
		return nil
	}
	return &OptionError{fmt.Errorf("dataDir %q cannot be used: %w; choose a folder on a local disk that this user may write to", d.path, err)}
}

// own makes this program the owner if there is none.
func (d *dataDir) own() (bool, error) {
	owned, err := d.owner.TryLock()
	return owned, d.unusable(err)
}

func (d *dataDir) disown() error { return d.owner.Unlock() }

// publish tells other programs that the server answers at these ports.
func (d *dataDir) publish(at ports) error {
	record, err := json.Marshal(at)
	if err != nil {
		return err
	}
	// By way of a rename, since a guest may still need the record if we die here.
	if err := os.WriteFile(d.file("ports.new"), record, 0o600); err != nil {
		return d.unusable(err)
	}
	if err := os.Rename(d.file("ports.new"), d.file("ports.json")); err != nil {
		return d.unusable(err)
	}
	return d.unusable(d.serving.Lock())
}

// withdraw makes newcomers wait for the next owner.
func (d *dataDir) withdraw() error { return d.serving.Unlock() }

// join makes this program a guest if a server answers.
func (d *dataDir) join() (at ports, joined bool, err error) {
	if serving, err := d.isServing(); !serving {
		return ports{}, false, err
	}
	if err := d.guests.RLock(); err != nil {
		return ports{}, false, d.unusable(err)
	}
	// An owner that started before we counted as a guest may choose other ports.
	if serving, err := d.isServing(); !serving {
		return ports{}, false, errors.Join(err, d.guests.Unlock())
	}
	at, err = d.recordedPorts()
	return at, err == nil, err
}

func (d *dataDir) isServing() (bool, error) {
	free, err := d.serving.TryRLock()
	if err != nil || free {
		return false, d.unusable(errors.Join(err, d.serving.Unlock()))
	}
	return true, nil
}

// promisedPorts returns the ports that guests rely on, if there are guests.
func (d *dataDir) promisedPorts() (at ports, found bool, err error) {
	none, err := d.guests.TryLock()
	if err != nil || none {
		return ports{}, false, d.unusable(errors.Join(err, d.guests.Unlock()))
	}
	at, err = d.recordedPorts()
	return at, err == nil, err
}

func (d *dataDir) recordedPorts() (ports, error) {
	var at ports
	record, err := os.ReadFile(d.file("ports.json"))
	if err == nil {
		err = json.Unmarshal(record, &at)
	}
	return at, d.unusable(err)
}

func (d *dataDir) close() error {
	return errors.Join(d.serving.Unlock(), d.guests.Unlock(), d.owner.Unlock())
}

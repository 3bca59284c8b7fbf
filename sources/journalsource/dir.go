package journalsource

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
)

// Directory is the source for a program that is not the log's application.
type Directory struct {
	dir     string
	options journal.Options

	mu sync.Mutex
	// opened is nil until Open has succeeded, and again after Close.
	opened *source
}

// Dir returns a source that opens the log in dir by itself, and never creates one.
// Opened ReadWrite, it holds the log until Close. Opened ReadOnly, it reads the
// log afresh for each scan, and works while the application is running.
func Dir(dir string, options journal.Options) *Directory {
	options.MustExist = true
	return &Directory{dir: dir, options: options}
}

// Open returns an error that wraps process.ErrInUse if access is ReadWrite and
// an application holds the log.
func (d *Directory) Open(ctx context.Context, access process.Access) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var err error
	switch {
	case d.opened != nil && d.opened.log != nil:
	case access == process.ReadOnly:
		err = d.takeSnapshot()
	default:
		err = d.hold()
	}
	if err != nil {
		return "", err
	}
	return d.opened.Open(ctx, access)
}

func (d *Directory) hold() error {
	log, err := journal.Open(d.dir, d.options)
	if errors.Is(err, journal.ErrInUse) {
		return fmt.Errorf("the recovery log in %s is %w", d.dir, process.ErrInUse)
	} else if err != nil {
		return unusable(err)
	}
	d.opened = ofLog(log)
	return nil
}

func (d *Directory) takeSnapshot() error {
	snapshot, err := journal.ReadSnapshot(d.dir)
	if err != nil {
		return unusable(err)
	}
	var alone sync.Mutex
	d.opened = &source{logID: snapshot.LogID, sequences: newSequences(), read: func(fn func(journal.View)) error {
		alone.Lock()
		defer alone.Unlock()
		fn(snapshot.View)
		return nil
	}}
	return nil
}

// Opening says what Open found when it took the log. It reports false while the source does not hold it.
func (d *Directory) Opening() (journal.Opening, bool) {
	s, err := d.source(false)
	if err != nil || s.log == nil {
		return journal.Opening{}, false
	}
	return s.log.Opening(), true
}

var errNotOpened = errors.New("the source has not been opened")

func (d *Directory) source(fresh bool) (*source, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.opened == nil {
		return nil, unusable(errNotOpened)
	}
	var err error
	switch log := d.opened.log; {
	case !fresh:
	case log == nil:
		err = d.takeSnapshot()
	case log.Read(func(journal.View) {}) != nil:
		// After a failed write, as on a full disk, a log works only once it is opened again.
		_ = log.Close()
		err = d.hold()
	}
	return d.opened, err
}

// Scan implements process.Source.
func (d *Directory) Scan(ctx context.Context, scan process.Scan) (process.Page, error) {
	s, err := d.source(scan.After == "")
	if err != nil {
		return process.Page{}, err
	}
	return s.Scan(ctx, scan)
}

// Update implements process.Source.
func (d *Directory) Update(ctx context.Context, update process.Update) error {
	s, err := d.source(false)
	if err != nil {
		return err
	}
	return s.Update(ctx, update)
}

// Prepare implements process.Source.
func (d *Directory) Prepare(ctx context.Context, call process.Call) (process.Call, error) {
	s, err := d.source(false)
	if err != nil {
		return call, err
	}
	return s.Prepare(ctx, call)
}

// Renew implements process.Source.
func (d *Directory) Renew(ctx context.Context, token string, ids []string) error {
	s, err := d.source(false)
	if err != nil {
		return err
	}
	return s.Renew(ctx, token, ids)
}

// Close closes the log, if the source holds it, so that the application can start.
func (d *Directory) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.opened
	d.opened = nil
	if s == nil || s.log == nil {
		return nil
	}
	return s.log.Close()
}

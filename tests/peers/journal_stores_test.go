package peers

import (
	"bytes"
	"database/sql"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	_ "modernc.org/sqlite"

	"github.com/bprecovery/bprecovery/journal"
)

const recordBytes = 256

// recordNoise does not compress, and is long enough that no two records in a block are alike.
var recordNoise = func() []byte {
	noise := make([]byte, 4096*recordBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return noise
}()

// recordSource numbers the records of one store.
type recordSource struct{ last atomic.Int64 }

func (s *recordSource) next() (int64, []byte) {
	n := s.last.Add(1)
	return n, recordNoise[n%4096*recordBytes:][:recordBytes]
}

// recordStore is the recovery log, or what a team might use in its place.
type recordStore interface {
	// add makes n new records durable in one commit.
	add(n int) error
	// scan visits every record, and returns the bytes that they hold.
	scan() (int, error)
	// crashTo leaves in a new directory what a kill would leave now.
	crashTo(dir string) error
	// stop ends in the way that makes the next opening quickest.
	stop() error
}

type recordStoreKind struct {
	name string
	open func(dir string, records *recordSource) (recordStore, error)
}

var recordStoreKinds = []recordStoreKind{{"bprecovery", openJournalStore}, {"pebble", openPebbleStore}, {"sqlite", openSQLiteStore}}

func (k recordStoreKind) mustOpen(b *testing.B, dir string, records *recordSource) recordStore {
	b.Helper()
	store, err := k.open(dir, records)
	succeed(b, err)
	return store
}

func succeed(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func wantRecords(b *testing.B, store recordStore, want int) {
	b.Helper()
	size, err := store.scan()
	succeed(b, err)
	if size != want*recordBytes {
		b.Fatalf("the store holds %d bytes, want %d records of %d", size, want, recordBytes)
	}
}

type journalStore struct {
	*journal.Log
	dir     string
	records *recordSource
}

func openJournalStore(dir string, records *recordSource) (recordStore, error) {
	log, err := journal.Open(dir, journal.Options{})
	return journalStore{log, dir, records}, err
}

func (s journalStore) add(n int) error {
	return s.Transact(func(tx *journal.Tx) error {
		for range n {
			_, record := s.records.next()
			if _, err := tx.Begin(journal.Start{Type: "order", Document: record}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s journalStore) scan() (size int, err error) {
	err = s.Read(func(v journal.View) {
		for p := range v.After("") {
			size += p.DocumentBytes
		}
	})
	return size, err
}

func (s journalStore) crashTo(dir string) error { return os.CopyFS(dir, os.DirFS(s.dir)) }
func (s journalStore) stop() error              { return s.Close() }

type pebbleStore struct {
	*pebble.DB
	records *recordSource
}

type quietPebble struct{ pebble.Logger }

func (quietPebble) Infof(string, ...any) {}

func openPebbleStore(dir string, records *recordSource) (recordStore, error) {
	db, err := pebble.Open(dir, &pebble.Options{Logger: quietPebble{pebble.DefaultLogger}})
	return pebbleStore{db, records}, err
}

func (s pebbleStore) add(n int) error {
	batch := s.NewBatch()
	var key [8]byte
	for range n {
		id, record := s.records.next()
		binary.BigEndian.PutUint64(key[:], uint64(id))
		if err := batch.Set(key[:], record, nil); err != nil {
			return err
		}
	}
	return errors.Join(batch.Commit(pebble.Sync), batch.Close())
}

func (s pebbleStore) scan() (size int, err error) {
	it, err := s.NewIter(nil)
	if err != nil {
		return 0, err
	}
	for it.First(); it.Valid(); it.Next() {
		size += len(it.Value())
	}
	return size, it.Close()
}

func (s pebbleStore) crashTo(dir string) error { return s.Checkpoint(dir, pebble.WithFlushedWAL()) }
func (s pebbleStore) stop() error              { return errors.Join(s.Flush(), s.Close()) }

type sqliteStore struct {
	*sql.DB
	insert  *sql.Stmt
	dir     string
	records *recordSource
}

func openSQLiteStore(dir string, records *recordSource) (recordStore, error) {
	db, err := sql.Open("sqlite", filepath.Join(dir, "records.db")+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // it has one writer, and queueing for it is faster than its busy handler
	if _, err := db.Exec("CREATE TABLE IF NOT EXISTS records (id INTEGER PRIMARY KEY, record BLOB)"); err != nil {
		return nil, err
	}
	insert, err := db.Prepare("INSERT INTO records VALUES (?, ?)")
	return sqliteStore{db, insert, dir, records}, err
}

func (s sqliteStore) add(n int) error {
	if n == 1 {
		_, err := s.insert.Exec(s.records.next())
		return err
	}
	tx, err := s.Begin()
	if err != nil {
		return err
	}
	insert := tx.Stmt(s.insert)
	defer insert.Close()
	for range n {
		if _, err := insert.Exec(s.records.next()); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}

func (s sqliteStore) scan() (size int, err error) {
	rows, err := s.Query("SELECT record FROM records")
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var record sql.RawBytes
	for rows.Next() {
		if err := rows.Scan(&record); err != nil {
			return 0, err
		}
		size += len(record)
	}
	return size, rows.Err()
}

func (s sqliteStore) crashTo(dir string) error { return os.CopyFS(dir, os.DirFS(s.dir)) }
func (s sqliteStore) stop() error              { return errors.Join(s.insert.Close(), s.Close()) }

// bareFile is the physical limit for one writer: a write and a sync in a file
// whose blocks were all written beforehand.
type bareFile struct {
	*os.File
	records recordSource
}

func newBareFile(b *testing.B, records int) *bareFile {
	b.Helper()
	f, err := os.Create(filepath.Join(b.TempDir(), "bare"))
	succeed(b, err)
	b.Cleanup(func() { succeed(b, f.Close()) })
	// Page by page, since a kernel that caches a large write as one unit is slower to sync a part of it.
	page := make([]byte, os.Getpagesize())
	for size := 0; size <= records*recordBytes; size += len(page) {
		_, err := f.Write(page)
		succeed(b, err)
	}
	succeed(b, f.Sync())
	return &bareFile{File: f}
}

func (f *bareFile) add(int) error {
	n, record := f.records.next()
	if _, err := f.WriteAt(record, (n-1)*recordBytes); err != nil {
		return err
	}
	return syncData(f.File)
}

func (f *bareFile) check(b *testing.B, records int) {
	b.Helper()
	var expected recordSource
	got := make([]byte, recordBytes)
	for range records {
		n, want := expected.next()
		_, err := f.ReadAt(got, (n-1)*recordBytes)
		succeed(b, err)
		if !bytes.Equal(got, want) {
			b.Fatalf("record %d was not written", n)
		}
	}
}

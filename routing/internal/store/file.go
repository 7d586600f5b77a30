package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	fileName = "ledger.db"
	lockWait = time.Second // enough for a predecessor that is just exiting
)

var (
	headBucket    = []byte("head")
	recordsBucket = []byte("records")
	formatKey     = []byte("format")
	// checksumKey holds the sum of all records' checksums, since bbolt checks only its own two header pages.
	checksumKey = []byte("checksum")
)

// File is a store in a bbolt file, which one process holds at a time. Its methods must not be called concurrently.
type File struct {
	db        *bbolt.DB
	unwritten []Record
	format    uint64 // that the batches so far need
}

// Path returns the file that [OpenFile] opens.
func Path(dir string) string { return filepath.Join(dir, fileName) }

// OpenFile opens the store in dir, and creates both if need be. It does not write to a store that exists.
func OpenFile(dir string) (*File, error) {
	info, err := os.Stat(Path(dir))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err := create(dir); err != nil {
			return nil, fmt.Errorf("it cannot be created: %w", err)
		}
	case err != nil:
		return nil, err
	case info.Size() == 0:
		return nil, Corrupt(errors.New("the file is empty"))
	}
	f := &File{}
	err = guarded(func() (err error) {
		f.db, err = bbolt.Open(Path(dir), 0o600, &bbolt.Options{Timeout: lockWait})
		return err
	})
	_, fromSystem := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil:
		return f, nil
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, errors.New("it is locked: a running tableroute holds it; stop that one, or give each proxy its own --state-dir, or share a ledger with --state-url")
	case fromSystem:
		return nil, err
	}
	return nil, Corrupt(err)
}

// create builds the file under another name, so that a crash leaves no half-made ledger.
func create(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, fileName+".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(draft.Close(), initialize(draft.Name())); err != nil {
		return err
	}
	// Unlike a rename, a link cannot replace the ledger of a process that started at the same moment.
	if err := os.Link(draft.Name(), Path(dir)); err != nil && !errors.Is(err, fs.ErrExist) {
		if err := os.Rename(draft.Name(), Path(dir)); err != nil { // Some file systems have no links.
			return err
		}
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func initialize(path string) error {
	db, err := bbolt.Open(path, 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		head, err := tx.CreateBucket(headBucket)
		if err != nil {
			return err
		}
		_, err = tx.CreateBucket(recordsBucket)
		return errors.Join(err, putNumber(head, formatKey, Format1))
	})
	return errors.Join(err, db.Close())
}

// guarded turns the panics and memory faults with which bbolt meets a damaged file into an error.
func guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errDamagedPage
		}
	}()
	return use()
}

var errDamagedPage = errors.New("a page is damaged")

// Read returns everything, as version 1. Nobody else can write, so one call is enough.
func (f *File) Read(uint64) (Update, error) {
	update := Update{Version: 1, Complete: true}
	err := guarded(func() error {
		return f.db.View(func(tx *bbolt.Tx) (err error) {
			update.Records, err = readRecords(tx)
			return err
		})
	})
	if errors.Is(err, errDamagedPage) {
		err = Corrupt(err)
	}
	return update, err
}

func readRecords(tx *bbolt.Tx) ([]Record, error) {
	if info, err := os.Stat(tx.DB().Path()); err == nil && info.Size() < tx.Size() {
		return nil, Corrupt(errors.New("the file is cut short"))
	}
	head, bucket := tx.Bucket(headBucket), tx.Bucket(recordsBucket)
	if head == nil {
		return nil, Corrupt(errors.New("it is not a ledger"))
	}
	if err := checkFormat(number(head, formatKey)); err != nil {
		return nil, err
	}
	if bucket == nil {
		return nil, Corrupt(errors.New("its records are missing"))
	}
	var records []Record
	var sum uint64
	var previous []byte
	cursor := bucket.Cursor()
	for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
		if bytes.Compare(key, previous) <= 0 {
			return nil, Corrupt(errors.New("its records are out of order"))
		}
		sum, previous = sum+checksum(key, value), key
		records = append(records, Record{Value: bytes.Clone(value), Version: 1})
	}
	if sum != number(head, checksumKey) {
		return nil, Corrupt(errors.New("its checksum is wrong"))
	}
	return records, nil
}

// Write syncs the batch to disk. A lazy one goes with the next, which halves the syncs of a run of CREATE TABLE.
func (f *File) Write(batch Batch) error {
	f.format = max(f.format, batch.Format)
	if batch.Lazy {
		f.unwritten = append(f.unwritten, batch.Records...)
		return nil
	}
	records := slices.Concat(f.unwritten, batch.Records)
	// Inserting out of order into one transaction takes quadratic time.
	slices.SortStableFunc(records, func(a, b Record) int { return bytes.Compare(a.Key[:], b.Key[:]) })
	if err := f.db.Update(func(tx *bbolt.Tx) error { return writeRecords(tx, records, f.format) }); err != nil {
		return fmt.Errorf("it cannot be written: %w; check that its disk has room", err)
	}
	f.unwritten = nil
	return nil
}

func writeRecords(tx *bbolt.Tx, records []Record, format uint64) error {
	head, bucket := tx.Bucket(headBucket), tx.Bucket(recordsBucket)
	if err := putNumber(head, formatKey, max(format, number(head, formatKey))); err != nil {
		return err
	}
	sum := number(head, checksumKey)
	for _, record := range records {
		key := record.Key[:]
		if old := bucket.Get(key); old != nil {
			sum -= checksum(key, old)
		}
		var err error
		if record.Deleted {
			err = bucket.Delete(key)
		} else {
			sum += checksum(key, record.Value)
			err = bucket.Put(key, record.Value)
		}
		if err != nil {
			return err
		}
	}
	return putNumber(head, checksumKey, sum)
}

// Close writes what is left and unlocks the file.
func (f *File) Close() error {
	var err error
	if len(f.unwritten) > 0 {
		err = f.Write(Batch{})
	}
	return errors.Join(err, f.db.Close())
}

func checksum(key, value []byte) uint64 {
	return uint64(crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value))
}

func number(bucket *bbolt.Bucket, key []byte) uint64 {
	n, _ := binary.Uvarint(bucket.Get(key))
	return n
}

func putNumber(bucket *bbolt.Bucket, key []byte, n uint64) error {
	return bucket.Put(key, binary.AppendUvarint(nil, n))
}

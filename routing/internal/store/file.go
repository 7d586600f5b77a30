package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/tableroute/tableroute/internal/boltfile"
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
func Path(dir string) string { return boltfile.LedgerPath(dir) }

// OpenFile opens the store in dir, and creates both if need be. It does not write to a store that exists.
func OpenFile(dir string) (*File, error) {
	db, err := boltfile.Open(Path(dir), initialize)
	switch {
	case errors.Is(err, boltfile.ErrLocked):
		return nil, errors.New("it is locked: a running tableroute holds it; stop that one, " +
			"or give each proxy its own --state-dir, or share a ledger with --state-url")
	case errors.Is(err, boltfile.ErrDamaged):
		return nil, Corrupt(err)
	case err != nil:
		return nil, err
	}
	return &File{db: db}, nil
}

func initialize(tx *bbolt.Tx) error {
	head, err := tx.CreateBucket(headBucket)
	if err != nil {
		return err
	}
	_, err = tx.CreateBucket(recordsBucket)
	return errors.Join(err, putNumber(head, formatKey, Format1))
}

// Read returns everything, as version 1. Nobody else can write, so one call is enough.
func (f *File) Read(Position) (Update, error) {
	update := Update{Version: 1, Complete: true}
	err := boltfile.Guard(func() error {
		return f.db.View(func(tx *bbolt.Tx) (err error) {
			update.Records, err = readRecords(tx)
			return err
		})
	})
	if errors.Is(err, boltfile.ErrDamaged) {
		err = Corrupt(err)
	}
	return update, err
}

func readRecords(tx *bbolt.Tx) ([]Record, error) {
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

package boltfile

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"
)

func fill(tx *bbolt.Tx) error {
	bucket, err := tx.CreateBucket([]byte("b"))
	if err != nil {
		return err
	}
	return bucket.Put([]byte("k"), bytes.Repeat([]byte("v"), 100_000))
}

func TestOneProcessAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "file.db")
	db, err := Open(path, fill)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Open(path, fill); !errors.Is(err, ErrLocked) {
		t.Errorf("a second Open gave %v", err)
	}
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	db, err = Open(path, fill) // fill would fail if it ran again
	if err != nil {
		t.Fatal(err)
	}
	db.Close()
}

func TestCutFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file.db")
	db, err := Open(path, fill)
	if err != nil {
		t.Fatal(err)
	}
	db.Close()
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{0, 100, 4096, 8192, 16384, 50_000, 100_000} {
		cut := filepath.Join(t.TempDir(), "cut.db")
		if err := os.WriteFile(cut, whole[:size], 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(cut, fill); !errors.Is(err, ErrDamaged) {
			t.Errorf("cut to %d bytes: got %v", size, err)
		}
	}
}

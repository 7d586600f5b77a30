// Package boltfile opens bbolt files, so that a damaged one gives an error and never a crash.
package boltfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const lockWait = time.Second // enough for a predecessor that is just exiting

var (
	// ErrLocked means that another process has the file open.
	ErrLocked = errors.New("it is locked")
	// ErrDamaged means that the file is cut short, overwritten, or of another kind.
	ErrDamaged = errors.New("it is damaged")
)

// LedgerPath returns the embedded ledger's file in a state folder.
func LedgerPath(dir string) string { return filepath.Join(dir, "ledger.db") }

// Open opens the file at path. If there is none, it creates the file and its folder, with the contents that
// initialize writes. It does not write to a file that exists.
func Open(path string, initialize func(*bbolt.Tx) error) (*bbolt.DB, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err := create(path, initialize); err != nil {
			return nil, fmt.Errorf("it cannot be created: %w", err)
		}
	case err != nil:
		return nil, err
	case info.Size() == 0:
		return nil, fmt.Errorf("%w: the file is empty", ErrDamaged)
	}

	var db *bbolt.DB
	err = Guard(func() (err error) {
		db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait})
		return err
	})
	_, fromSystem := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, ErrLocked
	case fromSystem, errors.Is(err, ErrDamaged):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if err := Guard(func() error { return db.View(checkLength) }); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Guard turns the panics and memory faults with which bbolt meets a damaged page into ErrDamaged.
func Guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("%w: a page cannot be read", ErrDamaged)
		}
	}()
	return use()
}

func checkLength(tx *bbolt.Tx) error {
	info, err := os.Stat(tx.DB().Path())
	if err == nil && info.Size() < tx.Size() {
		return fmt.Errorf("%w: the file is cut short", ErrDamaged)
	}
	return err
}

// create builds the file under another name, so that a crash leaves no half-made one.
func create(path string, initialize func(*bbolt.Tx) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, filepath.Base(path)+".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := draft.Close(); err != nil {
		return err
	}
	db, err := bbolt.Open(draft.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(initialize), db.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link cannot replace the file of a process that started at the same moment.
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		if err := os.Rename(draft.Name(), path); err != nil { // Some file systems have no links.
			return err
		}
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

package verify

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

const (
	lenientMode = "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES';\n"
	strictMode  = "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,STRICT_ALL_TABLES';\n"

	repairStart = "-- Written by tableroute verify. Run it on the target itself, not through a proxy.\n" +
		"-- Each statement applies only if its row is still as verify saw it.\n" +
		"SET NAMES utf8mb4, time_zone = '+00:00', foreign_key_checks = 0, sql_safe_updates = 0;\n" +
		strictMode + "START TRANSACTION;\n"
	repairEnd = "COMMIT;\n"
)

// phase orders a repair's statements, so that a unique value is free before another row takes it.
type phase int

const (
	deletes phase = iota
	updates
	inserts
)

// Repair collects SQL that makes the target equal. Each phase waits in a file of its own, so that memory stays
// constant. It is not safe for concurrent use.
type Repair struct {
	path   string
	drafts [3]*os.File
	phases [3]*bufio.Writer
	moved  int // rows that are deleted and inserted again

	// Rows counts the rows that the file mends.
	Rows int64
}

// NewRepair starts a repair file. Nothing appears at path until Finish.
func NewRepair(path string) (*Repair, error) {
	r := &Repair{path: path}
	for i := range r.drafts {
		draft, err := r.draft()
		if err != nil {
			r.Close()
			return nil, fmt.Errorf("cannot write %s: %w", path, err)
		}
		r.drafts[i], r.phases[i] = draft, bufio.NewWriter(draft)
		_ = os.Remove(draft.Name()) // It lives on while it is open, and a crash leaves no rows lying about.
	}
	return r, nil
}

// draft makes a file that only its owner can read, as it holds rows.
func (r *Repair) draft() (*os.File, error) {
	return os.CreateTemp(filepath.Dir(r.path), "."+filepath.Base(r.path)+".*")
}

// add keeps any error for Finish.
func (r *Repair) add(p phase, format string, args ...any) { fmt.Fprintf(r.phases[p], format, args...) }

// Finish writes the file, whole or not at all.
func (r *Repair) Finish() error {
	file, err := r.draft()
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(r.join(file), file.Close()); err != nil {
		return fmt.Errorf("cannot write %s: %w", r.path, err)
	}
	return os.Rename(file.Name(), r.path)
}

func (r *Repair) join(out io.Writer) error {
	if _, err := io.WriteString(out, repairStart); err != nil {
		return err
	}
	for i, draft := range r.drafts {
		if err := r.phases[i].Flush(); err != nil {
			return err
		}
		if _, err := draft.Seek(0, io.SeekStart); err != nil {
			return err
		}
		if _, err := io.Copy(out, draft); err != nil {
			return err
		}
	}
	_, err := io.WriteString(out, repairEnd)
	return err
}

// Close drops the drafts.
func (r *Repair) Close() {
	for _, draft := range r.drafts {
		if draft != nil {
			_ = draft.Close()
		}
	}
}

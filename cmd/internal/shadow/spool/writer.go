package spool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/tableroute/tableroute/internal/boltfile"
)

// Writer appends to a folder, which it keeps private. Append and Close belong to one goroutine.
type Writer struct {
	dir          string
	segmentBytes int64
	lock         io.Closer

	file  *os.File
	start int64 // of that file
	end   atomic.Int64

	grown, closed chan struct{}
}

// OpenWriter continues after the last whole record in a folder, which it creates if need be.
// A segment is ended once it has about segmentBytes.
func OpenWriter(dir string, segmentBytes int64) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// An empty database serves as a lock that works on every system, and ends with its process.
	lock, err := boltfile.Open(filepath.Join(dir, "lock"), func(*bbolt.Tx) error { return nil })
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s; another process may be recording there: %w", dir, err)
	}
	w := &Writer{
		dir: dir, segmentBytes: segmentBytes, lock: lock, grown: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	if err := w.resume(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return w, nil
}

func (w *Writer) resume() error {
	starts, err := listSegments(w.dir)
	if err != nil {
		return err
	}
	if len(starts) == 0 {
		return w.open(0, 0)
	}
	last := starts[len(starts)-1]
	end := last
	reader, err := NewReader(w.dir, last)
	if err == nil {
		defer reader.Close()
	}
	for err == nil {
		_, err = reader.Next()
		end = reader.Offset()
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, ErrCut) {
		return err
	}
	return w.open(last, end)
}

// open makes a segment the current one, with its frames up to end.
func (w *Writer) open(start, end int64) error {
	file, err := os.OpenFile(segmentPath(w.dir, start), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	size := int64(len(header)) + end - start
	_, writeErr := file.WriteString(header)
	_, seekErr := file.Seek(size, io.SeekStart)
	if err := errors.Join(writeErr, seekErr, file.Truncate(size)); err != nil {
		return errors.Join(err, file.Close())
	}
	w.file, w.start = file, start
	w.end.Store(end)
	return nil
}

// Append writes frames that [AppendFrame] has made. They outlive the process, but reach the disk only with
// the end of their segment.
func (w *Writer) Append(frames []byte) error {
	if end := w.End(); end-w.start >= w.segmentBytes {
		if err := errors.Join(w.file.Sync(), w.file.Close()); err != nil {
			return err
		}
		if err := w.open(end, end); err != nil {
			return err
		}
	}
	if _, err := w.file.Write(frames); err != nil {
		return err
	}
	w.end.Add(int64(len(frames)))
	select {
	case w.grown <- struct{}{}:
	default:
	}
	return nil
}

// End returns the offset after the last record.
func (w *Writer) End() int64 { return w.end.Load() }

// Await is for the one reader that follows the writer. It returns when there is a record at offset,
// or with io.EOF if there will be none.
func (w *Writer) Await(ctx context.Context, offset int64) error {
	for w.End() <= offset {
		select {
		case <-w.grown:
		case <-w.closed:
			if w.End() <= offset {
				return io.EOF
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Trim deletes the segments that lie wholly before an offset.
func (w *Writer) Trim(offset int64) error {
	starts, err := listSegments(w.dir)
	for i := 1; err == nil && i < len(starts) && starts[i] <= offset; i++ {
		err = os.Remove(segmentPath(w.dir, starts[i-1]))
	}
	return err
}

// Close puts the last segment on disk.
func (w *Writer) Close() error {
	close(w.closed)
	return errors.Join(w.file.Sync(), w.file.Close(), w.lock.Close())
}

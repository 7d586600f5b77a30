package spool

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// Reader reads records in order. It may follow a [Writer], but must not pass that writer's End.
type Reader struct {
	dir    string
	offset int64

	start    int64 // of the open segment
	file     *os.File
	buffered *bufio.Reader
	size     int64 // of the file, when last asked
}

// NewReader starts at an offset, which is 0 or what [Reader.Offset] has returned.
// It fails with [fs.ErrNotExist] if the folder holds no segment.
func NewReader(dir string, offset int64) (*Reader, error) {
	starts, err := listSegments(dir)
	if err != nil {
		return nil, err
	}
	if len(starts) == 0 {
		return nil, fmt.Errorf("%s holds no %s file: %w", dir, suffix, fs.ErrNotExist)
	}
	after, _ := slices.BinarySearch(starts, offset+1)
	if after == 0 {
		return nil, fmt.Errorf("%s: %w: the file before %s is missing", dir, ErrDamaged, segmentPath("", starts[0]))
	}
	r := &Reader{dir: dir, offset: offset, buffered: bufio.NewReaderSize(nil, 64<<10)}
	if err := r.open(starts[after-1]); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) open(start int64) error {
	file, err := os.Open(segmentPath(r.dir, start))
	if err != nil {
		return err
	}
	r.Close()
	r.file, r.start, r.size = file, start, 0
	first := make([]byte, len(header))
	n, err := io.ReadFull(file, first)
	switch {
	case !strings.HasPrefix(header, string(first[:n])):
		return r.fault(ErrFormat)
	case err != nil:
		return r.fault(err)
	}
	_, err = file.Seek(r.offset-start, io.SeekCurrent)
	r.buffered.Reset(file)
	return err
}

// Offset returns where the next record starts.
func (r *Reader) Offset() int64 { return r.offset }

// Next returns the next record, which the caller may keep, or io.EOF after the last.
func (r *Reader) Next() ([]byte, error) {
	var head [FrameOverhead]byte
	_, err := io.ReadFull(r.buffered, head[:])
	if errors.Is(err, io.EOF) {
		if err := r.nextSegment(); err != nil {
			return nil, err
		}
		return r.Next()
	}
	if err != nil {
		return nil, r.fault(err)
	}
	length := int64(binary.LittleEndian.Uint32(head[:]))
	if err := r.checkLength(length); err != nil {
		return nil, r.fault(err)
	}
	record := make([]byte, length)
	if _, err := io.ReadFull(r.buffered, record); err != nil {
		return nil, r.fault(err)
	}
	if checksum(head[:4], record) != binary.LittleEndian.Uint32(head[4:]) {
		return nil, r.fault(ErrDamaged)
	}
	r.offset += FrameOverhead + length
	return record, nil
}

// checkLength keeps a damaged length from taking more memory than the file has bytes.
func (r *Reader) checkLength(length int64) error {
	end := int64(len(header)) + r.offset - r.start + FrameOverhead + length
	if end <= r.size {
		return nil
	}
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	r.size = info.Size()
	if end > r.size {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func (r *Reader) nextSegment() error {
	if r.offset > r.start {
		if err := r.open(r.offset); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if !r.inLastSegment() {
		return r.fault(ErrDamaged)
	}
	return io.EOF
}

func (r *Reader) inLastSegment() bool {
	starts, _ := listSegments(r.dir)
	return len(starts) == 0 || starts[len(starts)-1] <= r.start
}

// fault says where an error lies. A short segment is cut if it is the last, and otherwise damaged.
func (r *Reader) fault(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrDamaged
		if r.inLastSegment() {
			err = ErrCut
		}
	}
	return fmt.Errorf("%s, at byte %d: %w", r.file.Name(), int64(len(header))+r.offset-r.start, err)
}

// Close lets go of the open segment.
func (r *Reader) Close() {
	if r.file != nil {
		_ = r.file.Close() // it was only read
	}
}

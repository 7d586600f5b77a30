// Package spool keeps a sequence of records in a folder: for the shadow's queue, and for captures.
//
// The folder holds segments, each named after the offset at which it starts. A segment is a header line with the
// format's version, and then frames: a length, a checksum and that many bytes. Offsets count frames only.
package spool

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	header = "tableroute traffic 1\n"
	suffix = ".traffic"
	// FrameOverhead is what a record takes beyond its own bytes.
	FrameOverhead = 8
	// MaxRecord is the size of the largest record.
	MaxRecord = 1<<31 - 1
)

var (
	// ErrCut is a last frame that is not whole, as a crash or an interrupted copy leaves it.
	ErrCut = errors.New("it ends in the middle of a record")
	// ErrDamaged is a frame whose checksum is wrong, or a segment that is missing.
	ErrDamaged = errors.New("it is damaged")
	// ErrFormat is a segment that this version cannot read.
	ErrFormat = errors.New("it is not in a format that this version of tableroute reads")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// AppendFrame appends a record, given in parts, as a frame.
func AppendFrame(frames []byte, parts ...[]byte) []byte {
	start := len(frames)
	frames = append(frames, make([]byte, FrameOverhead)...)
	for _, part := range parts {
		frames = append(frames, part...)
	}
	frame := frames[start:]
	binary.LittleEndian.PutUint32(frame, uint32(len(frame)-FrameOverhead))
	binary.LittleEndian.PutUint32(frame[4:], checksum(frame[:4], frame[FrameOverhead:]))
	return frames
}

func checksum(length, record []byte) uint32 {
	return crc32.Update(crc32.Checksum(length, castagnoli), castagnoli, record)
}

func segmentPath(dir string, start int64) string {
	return filepath.Join(dir, fmt.Sprintf("%016x%s", start, suffix))
}

// listSegments returns the offsets at which the folder's segments start, in order.
func listSegments(dir string) ([]int64, error) {
	files, err := os.ReadDir(dir)
	var starts []int64
	for _, file := range files {
		start, notOurs := strconv.ParseInt(strings.TrimSuffix(file.Name(), suffix), 16, 64)
		if notOurs == nil && start >= 0 && file.Name() == filepath.Base(segmentPath(dir, start)) {
			starts = append(starts, start)
		}
	}
	return starts, err
}

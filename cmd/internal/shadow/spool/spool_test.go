package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write appends each record by itself, in segments of two.
func write(t testing.TB, dir string, records ...string) {
	w, err := OpenWriter(dir, 2*(FrameOverhead+1))
	check(t, err)
	for _, record := range records {
		check(t, w.Append(AppendFrame(nil, []byte(record))))
	}
	check(t, w.Close())
}

func readAll(dir string, offset int64) (records string, err error) {
	r, err := NewReader(dir, offset)
	if err != nil {
		return "", err
	}
	defer r.Close()
	for {
		record, err := r.Next()
		if err != nil {
			return records, err
		}
		records += string(record)
	}
}

func wantRecords(t *testing.T, dir string, offset int64, want string, wantErr error) {
	t.Helper()
	if got, err := readAll(dir, offset); got != want || !errors.Is(err, wantErr) {
		t.Errorf("got %q and %v, want %q and %v", got, err, want, wantErr)
	}
}

const frame = FrameOverhead + 1

func TestReadingFromAnyRecord(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a", "b", "c")
	write(t, dir, "d", "e")
	for i := range 6 {
		wantRecords(t, dir, int64(i*frame), "abcde"[i:], io.EOF)
	}
}

func TestACutAnywhereLosesOnlyItsRecord(t *testing.T) {
	for size := range len(header) + 2*frame {
		dir := t.TempDir()
		write(t, dir, "a", "b", "c", "d")
		check(t, os.Truncate(segmentPath(dir, 2*frame), int64(size)))
		want, wantErr := "abcd"[:2+max(0, size-len(header))/frame], ErrCut
		if size >= len(header) && (size-len(header))%frame == 0 {
			wantErr = io.EOF
		}
		wantRecords(t, dir, 0, want, wantErr)
		if size%7 == 0 { // a writer is slow to open
			write(t, dir, "x")
			wantRecords(t, dir, 0, want+"x", io.EOF)
		}
	}
}

func TestEveryChangedByteIsFound(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a", "b", "c")
	whole, err := os.ReadFile(segmentPath(dir, 0))
	check(t, err)
	for at := range whole {
		changed := slices.Clone(whole)
		changed[at] ^= 0x40
		check(t, os.WriteFile(segmentPath(dir, 0), changed, 0o600))
		if at < len(header) {
			wantRecords(t, dir, 0, "", ErrFormat)
		} else {
			wantRecords(t, dir, 0, "ab"[:(at-len(header))/frame], ErrDamaged)
		}
	}
}

func TestAMissingSegmentIsDamage(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a", "b", "c", "d", "e")
	check(t, os.Remove(segmentPath(dir, 2*frame)))
	wantRecords(t, dir, 0, "ab", ErrDamaged)
}

func TestAReaderFollowsAndTheWriterTrims(t *testing.T) {
	dir := t.TempDir()
	w, err := OpenWriter(dir, 100)
	check(t, err)
	r, err := NewReader(dir, 0)
	check(t, err)
	defer r.Close()
	const count = 100
	written := make(chan error)
	go func() {
		var err error
		for i := 0; i < count && err == nil; i++ {
			err = w.Append(AppendFrame(nil, fmt.Append(nil, i)))
		}
		written <- errors.Join(err, w.Close())
	}()
	read := 0
	for ; w.Await(t.Context(), r.Offset()) == nil; read++ {
		record, err := r.Next()
		if err != nil || string(record) != fmt.Sprint(read) {
			t.Fatalf("record %d is %q: %v", read, record, err)
		}
		check(t, w.Trim(r.Offset()))
	}
	check(t, <-written)
	if starts, _ := listSegments(dir); read != count || len(starts) != 1 {
		t.Errorf("read %d records, and %d segments are left", read, len(starts))
	}
}

func FuzzReader(f *testing.F) {
	f.Add(AppendFrame(AppendFrame([]byte(header), []byte("one")), []byte("two")))
	f.Add([]byte(header + "\xff\xff\xff\xff\x00\x00\x00\x00"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) {
		check(t, os.WriteFile(segmentPath(dir, 0), content, 0o600))
		r, err := NewReader(dir, 0)
		if err != nil {
			return
		}
		defer r.Close()
		again := []byte(header)
		for record, err := r.Next(); err == nil; record, err = r.Next() {
			again = AppendFrame(again, record)
		}
		if !bytes.HasPrefix(content, again) {
			t.Errorf("read %q from %q", again, content)
		}
	})
}

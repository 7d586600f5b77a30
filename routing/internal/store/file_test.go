package store

import (
	"os"
	"slices"
	"testing"

	"go.etcd.io/bbolt"
)

// The store in MySQL is tested beside real servers, in integration/ledger.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(name string) Record { return Record{Key: KeyOf(name), Value: []byte(name)} }

// wantOnDisk checks what a crash would leave of the store in dir.
func wantOnDisk(t *testing.T, dir string, wantFormat uint64, want ...string) {
	t.Helper()
	left := t.TempDir()
	check(t, os.CopyFS(left, os.DirFS(dir)))
	file, err := OpenFile(left)
	check(t, err)
	defer file.Close()
	update, err := file.Read(Position{})
	check(t, err)
	var got []string
	for _, record := range update.Records {
		got = append(got, string(record.Value))
	}
	slices.Sort(got)
	var format uint64
	check(t, file.db.View(func(tx *bbolt.Tx) error { format = number(tx.Bucket(headBucket), formatKey); return nil }))
	if !slices.Equal(got, want) || format != wantFormat {
		t.Fatalf("got %q in format %d, want %q in format %d", got, format, want, wantFormat)
	}
}

func TestALazyBatchGoesWithTheNextAndInOrder(t *testing.T) {
	dir := t.TempDir()
	file, err := OpenFile(dir)
	check(t, err)
	check(t, file.Write(Batch{Records: []Record{put("a"), put("b")}, Lazy: true}))
	wantOnDisk(t, dir, Format1)
	check(t, file.Write(Batch{Records: []Record{{Key: KeyOf("a"), Deleted: true}}}))
	wantOnDisk(t, dir, Format1, "b")
	check(t, file.Write(Batch{Records: []Record{put("c")}, Lazy: true}))
	check(t, file.Close())
	wantOnDisk(t, dir, Format1, "b", "c")
}

func TestTheFormatRisesWithTheRecordsThatNeedItAndNeverFalls(t *testing.T) {
	dir := t.TempDir()
	file, err := OpenFile(dir)
	check(t, err)
	check(t, file.Write(Batch{Records: []Record{put("a")}, Format: Format2, Lazy: true}))
	check(t, file.Write(Batch{Records: []Record{put("b")}, Format: Format1}))
	check(t, file.Close())
	wantOnDisk(t, dir, Format2, "a", "b")

	file, err = OpenFile(dir)
	check(t, err)
	check(t, file.Write(Batch{Records: []Record{put("c")}, Format: Format1}))
	check(t, file.Close())
	wantOnDisk(t, dir, Format2, "a", "b", "c")
}

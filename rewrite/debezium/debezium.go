// Package debezium renames schemas and tables inside Debezium's MySQL change events.
package debezium

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/routing"
)

// ErrBadEvent is input that is not a Debezium change event, or is beyond a limit.
const ErrBadEvent = changeevent.ErrBadEvent

// Options are the optional parts of [Copy].
type Options struct {
	// Ledger records which source owns each target. If it is nil, conflicts are found within the stream only.
	Ledger *routing.Ledger
}

// Summary counts the events of a stream, tombstones among them.
type Summary struct {
	Written, Filtered int
}

// Copy writes the events of src to dst with routed names, and leaves out those that a filter ignores.
// Every other byte stays as it is. It holds one event at a time, and writes what it has before it waits for more.
//
// An error about an event names its line; the events before it have been written.
func Copy(dst io.Writer, src io.Reader, router *routing.Router, options Options) (Summary, error) {
	c := copier{out: bufio.NewWriterSize(dst, 256<<10), renamer: newRenamer(router, options.Ledger)}
	err := c.copy(changeevent.NewReader(flushingReader{src, c.out}))
	if failure := c.out.Flush(); err == nil {
		err = failure
	}
	return c.summary, err
}

type copier struct {
	renamer *renamer
	out     *bufio.Writer
	summary Summary

	droppedDelete bool // so its tombstone must go too, or it would delete the row downstream
	needsComma    bool // an element of the current array has been written
}

func (c *copier) copy(reader *changeevent.Reader) error {
	for {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		c.renamer.edits.Reset()
		keep, err := c.renamer.rename(&record.Event)
		if err != nil {
			return fmt.Errorf("line %d: %w", record.Line, err)
		}
		keep = keep && (record.Kind != changeevent.Tombstone || !c.droppedDelete)
		c.droppedDelete = !keep && record.Op == changeevent.Delete
		if !keep {
			c.summary.Filtered++
		} else if err := c.write(record); err != nil {
			return err
		}
	}
}

func (c *copier) write(record *changeevent.Record) error {
	text := c.renamer.edits.Apply(c.out.AvailableBuffer(), record.Raw)
	if record.Comma >= 0 && !c.needsComma {
		text = text[record.Comma+1:]
	}
	c.needsComma = record.Kind != changeevent.Framing
	if c.needsComma {
		c.summary.Written++
	}
	_, err := c.out.Write(text)
	return err
}

// flushingReader keeps events from waiting in the buffer while a live source is quiet.
type flushingReader struct {
	source io.Reader
	out    *bufio.Writer
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.out.Flush(); err != nil {
		return 0, err
	}
	return r.source.Read(p)
}

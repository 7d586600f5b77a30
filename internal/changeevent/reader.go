// Package changeevent reads streams of Debezium's MySQL change events.
package changeevent

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tableroute/tableroute/internal/jsonspan"
)

const byteOrderMark = "\xef\xbb\xbf"

// Record is a piece of the stream. The pieces, joined, are the stream.
type Record struct {
	Event
	// Raw holds the event with its key, and with the comma before it in an array or else the
	// line end after it. The event's spans count from the start of Raw.
	Raw []byte
	// Comma is the offset in Raw of an array element's comma, or -1.
	Comma int
	// Line is where the event starts, from 1.
	Line int
}

// Reader splits a stream into records: JSON Lines, indented or concatenated JSON,
// arrays of events, and lines of tab-separated keys and values.
type Reader struct {
	source  io.Reader
	window  *jsonspan.Window
	record  Record
	line    int // of the window's first byte
	inArray bool
	first   bool // no element of the array has been read
}

// NewReader returns a Reader of UTF-8, or of UTF-16 with a byte order mark.
func NewReader(source io.Reader) *Reader {
	return &Reader{source: source, line: 1}
}

// Next returns the next record, which is valid until the next call, or io.EOF.
func (r *Reader) Next() (*Record, error) {
	if r.window == nil {
		r.window = jsonspan.NewWindow(asUTF8(r.source))
	}
	r.line += bytes.Count(r.record.Raw, []byte{'\n'})
	r.window.Discard(len(r.record.Raw))
	r.record = Record{Comma: -1, Line: r.line}

	read := r.topLevel
	if r.inArray {
		read = r.element
	}
	end, err := read()
	if syntax, ok := errors.AsType[*jsonspan.SyntaxError](err); ok {
		if line := r.lineAt(syntax.Offset); line > r.record.Line {
			err = fmt.Errorf("%w (found on line %d)", err, line)
		}
		return nil, fmt.Errorf("line %d: %w: %w", r.record.Line, ErrBadEvent, err)
	} else if errors.Is(err, ErrBadEvent) {
		return nil, fmt.Errorf("line %d: %w", r.record.Line, err)
	} else if err != nil {
		return nil, err
	}
	r.record.Raw = r.window.Bytes(end)
	return &r.record, nil
}

// asUTF8 undoes what Windows PowerShell does to redirected output.
func asUTF8(source io.Reader) io.Reader {
	buffered := bufio.NewReader(source)
	mark, err := buffered.Peek(2)
	if err != nil {
		return io.MultiReader(bytes.NewReader(mark), failedReader{err})
	}
	if string(mark) == "\xff\xfe" || string(mark) == "\xfe\xff" {
		return transform.NewReader(buffered, unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder())
	}
	return buffered
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }

func (r *Reader) lineAt(offset int) int {
	return r.line + bytes.Count(r.window.Bytes(offset), []byte{'\n'})
}

func (r *Reader) topLevel() (end int, err error) {
	if _, ok := r.window.At(0); !ok {
		if err := r.window.Err(); err != nil {
			return 0, err
		}
		return 0, io.EOF
	}
	if r.startsWith(0, byteOrderMark) {
		return len(byteOrderMark), nil
	}
	if at := r.skipBlanks(0); r.startsWith(at, "[") {
		r.inArray, r.first = true, true
		return at + 1, nil
	}
	for at := 0; ; {
		if end, ok := r.lineEnd(at); ok {
			r.record.Kind = Tombstone
			return end, nil
		}
		var isKey bool
		at, isKey, err = r.column(r.skipBlanks(at))
		if err != nil {
			return 0, err
		}
		if !isKey {
			end, _ := r.lineEnd(at)
			return end, nil
		}
	}
}

// column reads an event, or one of the columns that Kafka's tools print before it.
func (r *Reader) column(at int) (end int, isKey bool, err error) {
	if r.startsWith(at, "\x00") {
		return 0, false, otherEncoding([]byte{0})
	}
	if !r.startsWith(at, "{") {
		if tab, ok := r.tabInLine(at); ok {
			return tab + 1, true, nil
		}
	}
	value, err := r.window.Parse(at)
	if err != nil {
		return 0, false, err
	}
	_, end = value.Span()
	err = r.record.read(value)
	// What has a source is never taken for a key, even if it is broken.
	mayBeKey := r.record.Source.Kind() != jsonspan.Object && (err != nil || r.record.Kind != Transaction)
	if r.startsWith(end, "\t") && mayBeKey {
		r.record.Event = Event{}
		return end + 1, true, nil
	}
	return end, false, err
}

func (r *Reader) element() (end int, err error) {
	at := r.window.SkipSpace(0)
	r.record.Line = r.lineAt(at)
	switch {
	case r.startsWith(at, "]"):
		r.inArray = false
		end, _ = r.lineEnd(at + 1)
		return end, nil
	case r.first:
		r.first = false
	case r.startsWith(at, ","):
		r.record.Comma = at
		at = r.window.SkipSpace(at + 1)
		r.record.Line = r.lineAt(at)
	case r.window.Err() != nil:
		return 0, r.window.Err()
	default:
		return 0, fmt.Errorf("%w: not valid JSON: expected a comma or the ] that ends the array", ErrBadEvent)
	}
	value, err := r.window.Parse(at)
	if err != nil {
		return 0, err
	}
	_, end = value.Span()
	return end, r.record.read(value)
}

func (r *Reader) startsWith(at int, prefix string) bool {
	for i := range len(prefix) {
		if c, ok := r.window.At(at + i); !ok || c != prefix[i] {
			return false
		}
	}
	return true
}

func (r *Reader) skipBlanks(at int) int {
	for {
		if c, _ := r.window.At(at); c != ' ' && c != '\t' {
			return at
		}
		at++
	}
}

// lineEnd returns the end of the line if nothing else is on it, and otherwise at.
func (r *Reader) lineEnd(at int) (end int, ok bool) {
	end = r.skipBlanks(at)
	returned := r.startsWith(end, "\r")
	if returned {
		end++
	}
	switch c, more := r.window.At(end); {
	case c == '\n':
		return end + 1, true
	case returned || !more:
		return end, true
	}
	return at, false
}

// tabInLine finds the tab that ends a column which is not a JSON object. Headers may hold JSON after a colon,
// but what has a source is an event with something before it, and must not be passed over.
func (r *Reader) tabInLine(at int) (tab int, ok bool) {
	for inHeader := false; ; at++ {
		inHeader = inHeader || r.startsWith(at, `:{"`)
		switch c, more := r.window.At(at); {
		case c == '\t':
			return at, true
		case c == '\n' || c == '\r' || !more:
			return 0, false
		case !inHeader && r.startsWith(at, `{"`), r.startsWith(at, `"source":{`), r.startsWith(at, `"source": {`):
			return 0, false
		}
	}
}

// Package jsonspan reads JSON from a stream as byte spans, so that a caller can
// look at a few values and replace a few strings while every other byte stays.
package jsonspan

import (
	"errors"
	"fmt"
	"io"
)

// Limits on what a Window holds at once. They bound its memory and its stack.
const (
	MaxBytes  = 64 << 20
	MaxDepth  = 100
	MaxValues = 4 << 20
)

const readSize = 256 << 10

// Window is the unread part of a stream. Offsets count from its first byte, and
// stay valid, as do Values, until Discard.
type Window struct {
	source  io.Reader
	storage []byte
	data    []byte // the part of storage that is read and not yet discarded
	nodes   []node
	err     error
}

// NewWindow returns a Window at the start of source.
func NewWindow(source io.Reader) *Window {
	storage := make([]byte, readSize)
	return &Window{source: source, storage: storage, data: storage[:0]}
}

// Reset makes the window hold data, which it borrows, and nothing more.
func (w *Window) Reset(data []byte) error {
	if len(data) > MaxBytes {
		return errTooLarge()
	}
	*w = Window{data: data, nodes: w.nodes[:0], err: io.EOF}
	return nil
}

func errTooLarge() error {
	return &SyntaxError{Problem: fmt.Sprintf("the event is larger than the limit of %d MiB", MaxBytes>>20)}
}

// At returns the byte at an offset, waiting for it if need be.
// It returns false at the end of the stream or after a failure; see Err.
func (w *Window) At(offset int) (byte, bool) {
	for offset >= len(w.data) {
		if !w.fill() {
			return 0, false
		}
	}
	return w.data[offset], true
}

// Bytes returns the window up to an offset that was reached before.
// The slice is valid until the window next reads.
func (w *Window) Bytes(end int) []byte { return w.data[:end] }

// Discard moves the start of the window forward.
func (w *Window) Discard(n int) {
	w.data = w.data[n:]
	w.nodes = w.nodes[:0]
}

// Err says why At returned false. It is nil at the end of the stream.
func (w *Window) Err() error {
	if errors.Is(w.err, io.EOF) {
		return nil
	}
	return w.err
}

func (w *Window) fill() bool {
	if w.err != nil {
		return false
	}
	if len(w.data) >= MaxBytes {
		w.err = errTooLarge()
		return false
	}
	if len(w.data) == cap(w.data) {
		if len(w.data) > len(w.storage)/2 {
			w.storage = make([]byte, min(2*len(w.storage), MaxBytes))
		}
		w.data = w.storage[:copy(w.storage, w.data)]
	}
	var n int
	n, w.err = w.source.Read(w.data[len(w.data):cap(w.data)])
	w.data = w.data[:len(w.data)+n]
	return n > 0 || w.err == nil
}

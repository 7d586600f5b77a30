package dump

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
)

// spoolMemory is how much of one transaction is held in memory.
const spoolMemory = 4 << 20

// spool holds the events of a transaction until its end says what becomes of them.
// The first ones stay in memory, and the rest go to a file that has no name.
type spool struct {
	dir    string
	events []Event
	bytes  int // in memory

	file    *os.File
	writer  *bufio.Writer
	written int64
}

// mark is a length of a spool.
type mark struct {
	events  int
	written int64
}

func (s *spool) add(event Event) error {
	if s.file == nil && s.bytes < spoolMemory {
		if s.events == nil {
			s.events = make([]Event, 0, 8)
		}
		s.events, s.bytes = append(s.events, event), s.bytes+len(event)
		return nil
	}
	if s.file == nil {
		file, err := os.CreateTemp(s.dir, "transaction-*")
		if err != nil {
			return spoolError(err)
		}
		s.file, s.writer = file, bufio.NewWriterSize(file, 256<<10)
		_ = os.Remove(file.Name()) // Where an open file cannot be removed, close does it.
	}
	s.written += int64(len(event))
	_, err := s.writer.Write(event)
	return spoolError(err)
}

func (s *spool) mark() mark { return mark{len(s.events), s.written} }

// rewind forgets what was added since a mark.
func (s *spool) rewind(to mark) error {
	s.events, s.written = s.events[:to.events], to.written
	if s.file == nil {
		return nil
	}
	if err := s.writer.Flush(); err != nil {
		return spoolError(err)
	}
	_, err := s.file.Seek(s.written, io.SeekStart)
	return spoolError(err)
}

func (s *spool) all() iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for _, event := range s.events {
			if !yield(event, nil) {
				return
			}
		}
		if s.file == nil {
			return
		}
		if err := s.writer.Flush(); err != nil {
			yield(nil, spoolError(err))
			return
		}
		in := bufio.NewReaderSize(io.NewSectionReader(s.file, 0, s.written), 256<<10)
		for {
			event, err := readEvent(in)
			if errors.Is(err, io.EOF) || !yield(event, spoolError(err)) || err != nil {
				return
			}
		}
	}
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is to be kept.
		_ = os.Remove(s.file.Name())
	}
	*s = spool{}
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep a large transaction on disk; make room in the state folder, or in TMPDIR: %w", err)
}

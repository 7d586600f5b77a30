package binlog

import (
	"bytes"
	"slices"

	event "github.com/tableroute/tableroute/internal/binlogevent"
)

const (
	fillerBytes = 1 << 20
	// commitBytes is the size of a transaction's last event. With less excess that still starts before its position.
	commitBytes = event.MinSize + 8
	// hopelessExcess is how far an aligned log may run ahead before it gives up on getting back.
	hopelessExcess = 4 << 10
)

// alignedLog keeps mysqlbinlog's count of bytes at the source's position at the end of each transaction.
// The program compares --stop-position with that count, and a user has the position from the source.
//
// What has shrunk is filled up. Room for what has grown comes from leaving out checksums, the settings that a
// BEGIN only repeats and, if need be, annotations. Where that is not enough the count runs ahead, never behind.
type alignedLog struct {
	count       uint64
	settings    []byte // of the last statement
	annotations bool   // were asked for
	warned      bool   // of an excess
}

// excess returns how far the count is ahead of the source's position.
func (l *alignedLog) excess(source uint64) uint64 { return l.count - min(l.count, source) }

// align appends what stands for the events that the source's last one has released.
func (l *alignedLog) align(out [][]byte, events []event.Event, at *position, format *event.Format) ([][]byte, error) {
	for i, e := range events {
		var err error
		events[i], err = l.shorten(e, format)
		if err != nil {
			return nil, err
		}
	}
	if l.count+sizeOf(events) > at.source {
		events = slices.DeleteFunc(events, func(e event.Event) bool {
			return e.Type().Class() == event.ClassAnnotation
		})
	}
	for i, e := range events {
		switch {
		case e.Type() == event.TypeRotate:
			to, err := e.Rotate()
			if err != nil {
				return nil, err
			}
			out, l.count = append(out, e.Bytes()), to.Position
		case !isInLog(e) || e.Type().Class() == event.ClassHeartbeat:
			out = append(out, e.Bytes())
		case e.Type().Class() == event.ClassRows || i < len(events)-1 && !isChange(e):
			out = l.add(out, e)
		case i < len(events)-1:
			out = l.addInPlace(out, e, at.previous, 0)
		default:
			out = l.addInPlace(out, e, at.previous, at.source)
		}
	}
	return out, nil
}

// isChange reports whether an event is a statement other than BEGIN.
func isChange(e event.Event) bool {
	return e.Type().Class() == event.ClassQuery && !bytes.HasSuffix(e.Bytes(), []byte("\x00BEGIN"))
}

func sizeOf(events []event.Event) (size uint64) {
	for _, e := range events {
		size += uint64(len(e.Bytes()))
	}
	return size
}

func (l *alignedLog) shorten(e event.Event, format *event.Format) (event.Event, error) {
	switch e.Type().Class() {
	case event.ClassFormat:
		l.settings = nil
		return format.Unchecked().Event(), nil
	case event.ClassQuery:
		q, err := e.Query()
		if err != nil {
			return e, err
		}
		if string(q.SQL) == "BEGIN" && bytes.Equal(q.Settings(), l.settings) {
			e = q.Bare()
		}
		l.settings = append(l.settings[:0], q.Settings()...)
	}
	if format == nil { // the first Rotate is as the client asked for it
		return e, nil
	}
	return e.Unchecked(), nil
}

func (l *alignedLog) add(out [][]byte, e event.Event) [][]byte {
	l.count += uint64(len(e.Bytes()))
	if e.End() != uint32(l.count) {
		e = e.At(uint32(l.count))
	}
	return append(out, e.Bytes())
}

// addInPlace adds an event that may change data for good, so that it starts and ends where the source's does, or as
// little later as can be. If it started earlier, a stop just before it would let it through.
func (l *alignedLog) addInPlace(out [][]byte, e event.Event, start, end uint64) [][]byte {
	if l.count+2*fillerBytes <= start {
		filler := e.Filler(fillerBytes).Bytes() // one will do for all, as it has no position
		for ; l.count+2*fillerBytes <= start; l.count += fillerBytes {
			out = append(out, filler)
		}
	}
	// A gap too small for an event is too small for a change to start in, so a commit can take it up itself.
	if gap := start - min(start, l.count); gap >= event.MinSize || gap > 0 && e.Type() != event.TypeXID {
		out = l.add(out, e.Filler(int(gap)))
	}
	missing := end - min(end, l.count+uint64(len(e.Bytes())))
	if missing == 0 {
		return l.add(out, e)
	}
	if longer, ok := e.Longer(int(missing)); ok {
		return l.add(out, longer)
	}
	return l.add(l.add(out, e), e.Filler(int(missing)))
}

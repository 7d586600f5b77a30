package debezium

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/debezium/internal/column"
	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/routing"
)

// heldDelete is a delete that may be the first half of a key change. Under binlog_row_image=NOBLOB neither
// half has the row's large values, which only the target then knows, so the two must become one update.
type heldDelete struct {
	stamp  stamp
	layout *layout
	before image
	change apply.Change
}

func holdDelete(c *rowChange) *heldDelete {
	h := &heldDelete{stamp: c.stamp, layout: c.layout, change: c.change}
	for _, d := range c.before.data {
		h.before.data = append(h.before.data, column.Datum{Kind: d.Kind, Bytes: bytes.Clone(d.Bytes)})
	}
	h.change.Before = h.before.row()
	return h
}

// pairsWith reports whether an event is the second half.
func (h *heldDelete) pairsWith(source routing.Name, s stamp) bool {
	return h != nil && h.layout.plan.Source == source && s.op == changeevent.Create &&
		s.file == h.stamp.file && s.offset%wrap == h.stamp.offset%wrap && s.row == h.stamp.row
}

// joinHeld turns the second half into the update.
func (s *Stream) joinHeld(c *rowChange) error {
	h := s.held
	s.held = nil
	if c.after.missing == nil {
		return s.writer.Add(&h.change)
	}
	c.change.Op, c.change.Before = apply.Update, make([]apply.Value, len(c.layout.fields))
	for i, f := range c.layout.fields {
		at := slices.IndexFunc(h.layout.fields, func(old field) bool { return strings.EqualFold(old.name, f.name) })
		if at >= 0 {
			c.change.Before[i] = h.change.Before[at]
		}
	}
	return nil
}

// endHeld applies a held delete as the plain delete that it has turned out to be.
func (s *Stream) endHeld() error {
	h := s.held
	if h == nil {
		return nil
	}
	s.held = nil
	if err := s.writer.Add(&h.change); err != nil {
		return err
	}
	return s.end(h.change.At, h.change.Time)
}

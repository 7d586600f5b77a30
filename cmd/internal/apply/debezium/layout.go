package debezium

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/debezium/internal/column"
	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/jsonspan"
)

// layout says how to read the row images of a table's events, for as long as they have the same fields.
type layout struct {
	plan          *apply.TablePlan
	schema        []byte  // the envelope's schema, as written
	fields        []field // as in the plan
	before, after imageLayout
	complete      bool // every column that can be written has a field
}

type field struct {
	name             string
	column           *column.Column
	generated, inKey bool
}

// imageLayout has an element for each member of an image, in their order. It is nil for an image that is not read.
type imageLayout []member

type member struct {
	name     string
	field    int
	encoding column.Encoding
}

// images returns those of an event that its operation uses.
func images(e *changeevent.Event) (before, after jsonspan.Value) {
	switch e.Op {
	case changeevent.Delete:
		return e.Before, after
	case changeevent.Update:
		return e.Before, e.After
	default:
		return before, e.After
	}
}

func (l *layout) fits(e *changeevent.Event) bool {
	if l == nil || l.plan.Stale() || !bytes.Equal(l.schema, e.Schema.Raw()) {
		return false
	}
	before, after := images(e)
	return l.after.fits(after) && l.before.fits(before)
}

func (members imageLayout) fits(row jsonspan.Value) bool {
	i := 0
	for name := range row.Members() {
		if i == len(members) || members[i].name != string(name) {
			return false
		}
		i++
	}
	return i == len(members)
}

// signature is a digest of the fields' names and types.
func (l *layout) signature() uint64 {
	parts := []string{string(l.schema)}
	for _, f := range l.fields {
		parts = append(parts, f.name)
	}
	return apply.Digest(parts...)
}

func (s *Stream) newLayout(t *table, e *changeevent.Event) (l *layout, err error) {
	l = &layout{schema: bytes.Clone(e.Schema.Raw())}
	before, after := images(e)
	l.after, err = l.addImage("after", after, e.Schema, s.options.Modes)
	if err != nil {
		return nil, err
	}
	l.before, err = l.addImage("before", before, e.Schema, s.options.Modes)
	if err != nil {
		return nil, err
	}
	if l.after == nil && e.Op != changeevent.Delete {
		return nil, errNoImage("after")
	}
	if l.before == nil && e.Op == changeevent.Delete {
		return nil, errNoImage("before")
	}
	if err := s.plan(t, l); err != nil {
		return nil, err
	}
	if l.before == nil && e.Op == changeevent.Update && !l.plan.Keyed() {
		return nil, errNoImage("before")
	}
	return l, nil
}

func errNoImage(name string) error {
	return changeevent.BadField(name, "expected an object with the row's columns")
}

func (l *layout) addImage(image string, row, schema jsonspan.Value, modes Modes) (members imageLayout, _ error) {
	for text := range row.Members() {
		name := string(text)
		at := slices.IndexFunc(l.fields, func(f field) bool { return strings.EqualFold(f.name, name) })
		if at < 0 {
			at, l.fields = len(l.fields), append(l.fields, field{name: name})
		}
		if slices.ContainsFunc(members, func(m member) bool { return m.field == at }) {
			return nil, changeevent.BadField(image+"."+name, "it appears twice")
		}
		members = append(members, member{name, at, modes.Encoding(schemaOf(schemaOf(schema, image), name))})
	}
	return members, nil
}

func schemaOf(parent jsonspan.Value, name string) jsonspan.Value {
	for child := range parent.Get("fields").Elements() {
		if string(child.Get("field").Text()) == name {
			return child
		}
	}
	return jsonspan.Value{}
}

// plan matches a layout's fields to the target's columns.
func (s *Stream) plan(t *table, l *layout) error {
	// The engine writes changes together only if they have one plan, whatever their operations.
	for _, other := range t.layouts {
		if other != nil && !other.plan.Stale() && slices.EqualFunc(l.fields, other.fields, sameName) {
			l.plan, l.fields, l.complete = other.plan, other.fields, other.complete
			return nil
		}
	}
	fields := make([]apply.Field, len(l.fields))
	for i, f := range l.fields {
		fields[i].Name = f.name
	}
	plan, err := s.writer.Plan(t.source, fields)
	switch {
	case errors.Is(err, apply.ErrNoTable):
		return aheadError{err}
	case err != nil && !errors.Is(err, apply.ErrNoColumn):
		return err
	}
	// This also names a missing column, by its place in the event.
	_, definition, failure := s.writer.Describe(t.source)
	if failure == nil {
		failure = l.setColumns(t, definition)
	}
	if failure != nil || err != nil {
		return cmp.Or(failure, err)
	}
	l.plan, l.complete = plan, l.complete || plan.Merged()
	for _, i := range plan.Key() {
		l.fields[i].inKey = true
	}
	return nil
}

func sameName(a, b field) bool { return a.name == b.name }

func (l *layout) setColumns(t *table, definition inspect.Table) error {
	given := make([]bool, len(definition.Columns))
	for i := range l.fields {
		f := &l.fields[i]
		at := definition.Position(f.name)
		if at < 0 {
			image := "after"
			if i >= len(l.after) {
				image = "before"
			}
			return aheadError{fmt.Errorf("%w: field %s.%s: %s has no such column; add it, "+
				"or put the schema changes in order with the rows", apply.ErrValue, image, f.name, t.target)}
		}
		c := definition.Columns[at]
		f.column, f.generated, given[at] = column.New(c.Type, c.Nullable), c.Generated, true
	}
	l.complete = true
	for at, c := range definition.Columns {
		l.complete = l.complete && (given[at] || c.Generated)
	}
	return nil
}

// ErrAhead marks the error of a row that a schema change which has not come yet would explain.
// The stream is as it was, so the row can be given again.
var ErrAhead = errors.New("the row may be ahead of a schema change")

type aheadError struct{ error }

func (e aheadError) Unwrap() []error { return []error{e.error, ErrAhead} }

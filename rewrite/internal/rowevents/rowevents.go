// Package rowevents renames and filters the events of row-format statements,
// for BINLOG statements and replication streams alike.
//
// A statement is an optional annotation, the maps of every table that it
// locked, and rows events, the last of which is marked as its end. A server
// opens all the mapped tables at the first rows event and closes them at the mark.
package rowevents

import (
	"fmt"

	event "github.com/tableroute/tableroute/internal/binlogevent"
	"github.com/tableroute/tableroute/routing"
)

// ErrUnroutableEvent is a binary log event that cannot be passed on safely.
const ErrUnroutableEvent routing.Cause = "ErrUnroutableEvent"

// withheld stands for an annotation whose names could not be routed. The event is
// kept because a MariaDB replica may count events to resume inside a transaction.
const withheld = "/* statement text withheld by tableroute */"

var changes = [event.Operations]routing.Event{
	event.Insert: routing.EventInsert,
	event.Update: routing.EventUpdate,
	event.Delete: routing.EventDelete,
}

// Translator translates one statement after another.
type Translator struct {
	// Router says which changes are filtered.
	Router *routing.Router
	// FoldCase is set where lower_case_table_names is not 0. Filters and callbacks then see folded names.
	FoldCase bool
	// Write returns the target of a table that is about to be changed.
	Write func(source routing.Name, change routing.Event) (routing.Name, error)
	// Skip is told of each rows event that is left out.
	Skip func(source routing.Name, change routing.Event)
	// Annotate, if set, routes the text of an annotation. schema is that of the statement's first table.
	Annotate func(sql []byte, schema string) (routed []byte, ok bool)

	tables []table
	// The annotation and tables[released:] wait for a rows event that is kept.
	annotation event.Event
	released   int
	// last waits in case it has to take over the end mark.
	last event.Event
}

type table struct {
	source  routing.Name
	event   event.Event
	decoded event.TableMap
}

// Translate takes an annotation, a table map or a rows event, and appends to
// out the events that are now ready. It keeps no reference to the bytes of e.
func (t *Translator) Translate(out []event.Event, e event.Event) ([]event.Event, error) {
	switch e.Type().Class() {
	case event.ClassAnnotation:
		out, err := t.Flush(out)
		t.annotation = e.Clone()
		return out, err
	case event.ClassTableMap:
		return out, t.holdMap(e.Clone())
	default:
		return t.rows(out, e)
	}
}

// Flush appends what is still held of a statement that has no end mark.
func (t *Translator) Flush(out []event.Event) ([]event.Event, error) {
	defer t.reset()
	return t.release(out)
}

// InStatement reports whether a statement has begun and not ended.
func (t *Translator) InStatement() bool { return len(t.tables) > 0 || !t.annotation.IsZero() }

func (t *Translator) reset() {
	clear(t.tables)
	t.tables, t.released = t.tables[:0], 0
	t.annotation, t.last = event.Event{}, event.Event{}
}

func (t *Translator) holdMap(e event.Event) error {
	decoded, err := e.TableMap()
	if err != nil {
		return err
	}
	source := routing.Name{Schema: string(decoded.Schema), Table: string(decoded.Table)}
	if t.FoldCase {
		source = source.Fold()
	}
	t.tables = append(t.tables, table{source, e, decoded})
	return nil
}

func (t *Translator) rows(out []event.Event, e event.Event) ([]event.Event, error) {
	rows, err := e.Rows()
	if err != nil {
		return nil, err
	}
	keep, err := t.keeps(rows)
	if err != nil {
		return nil, err
	}
	if keep {
		out, err = t.release(out)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case keep && !rows.EndsStatement && t.Router.Filters():
		t.last = e.Clone()
	case keep:
		out = append(out, e)
	case rows.EndsStatement && !t.last.IsZero():
		t.last.EndStatement()
		out = append(out, t.last)
	}
	if rows.EndsStatement {
		t.reset()
	}
	return out, nil
}

// keeps applies the filters to a rows event.
func (t *Translator) keeps(rows event.Rows) (bool, error) {
	if !t.Router.Filters() {
		return true, nil
	}
	for i := len(t.tables) - 1; i >= 0; i-- {
		if t.tables[i].decoded.ID != rows.TableID {
			continue
		}
		source, change := t.tables[i].source, changes[rows.Operation]
		if t.Router.Ignores(source, change) {
			t.Skip(source, change)
			return false, nil
		}
		return true, nil
	}
	return false, fmt.Errorf("%w: rows of table id %d came without their Table_map, so the filters cannot judge them; "+
		"start at the beginning of the transaction", ErrUnroutableEvent, rows.TableID)
}

// release appends the events that wait, in their order.
func (t *Translator) release(out []event.Event) ([]event.Event, error) {
	if !t.last.IsZero() {
		out, t.last = append(out, t.last), event.Event{}
	}
	annotationAt := len(out)
	if !t.annotation.IsZero() {
		out = append(out, t.annotation)
	}
	changed := false
	for _, mapped := range t.tables[t.released:] {
		routed, same, err := t.routeMap(mapped)
		if err != nil {
			return nil, err
		}
		if !routed.IsZero() {
			out = append(out, routed)
		}
		changed = changed || !same
	}
	if changed && !t.annotation.IsZero() {
		out[annotationAt] = t.routeAnnotation()
	}
	t.annotation, t.released = event.Event{}, len(t.tables)
	return out, nil
}

// routeMap returns no event for a table that takes no changes at all, since the target need not have it.
func (t *Translator) routeMap(mapped table) (routed event.Event, same bool, err error) {
	for _, change := range changes {
		if t.Router.Ignores(mapped.source, change) {
			continue
		}
		target, err := t.Write(mapped.source, change)
		if err != nil || target == mapped.source {
			return mapped.event, true, err
		}
		routed, err = mapped.decoded.Renamed(target.Schema, target.Table)
		return routed, false, err
	}
	return event.Event{}, false, nil
}

func (t *Translator) routeAnnotation() event.Event {
	if t.Annotate != nil {
		if sql, ok := t.Annotate(t.annotation.Annotation(), t.tables[0].source.Schema); ok {
			return t.annotation.WithAnnotation(sql)
		}
	}
	return t.annotation.WithAnnotation([]byte(withheld))
}

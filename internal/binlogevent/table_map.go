package binlogevent

import (
	"fmt"
	"math"
)

// rowsPostHeader is the table id and flags that start Table_map and rows events.
const rowsPostHeader = 8

// TableMap is a Table_map event, which gives a table id its name for one statement.
type TableMap struct {
	ID            uint64
	Schema, Table []byte

	event   Event
	columns []byte
}

// TableMap decodes a Table_map event.
func (e Event) TableMap() (TableMap, error) {
	c := cursor{rest: e.body()}
	m := TableMap{ID: c.fixed(6), event: e}
	c.take(2) // flags
	m.Schema = c.counted()
	c.take(1)
	m.Table = c.counted()
	c.take(1)
	m.columns = c.rest
	return m, c.err("Table_map")
}

// Renamed returns the event with another name.
func (m TableMap) Renamed(schema, table string) (Event, error) {
	if err := fitsName(schema); err != nil {
		return Event{}, err
	}
	if err := fitsName(table); err != nil {
		return Event{}, err
	}
	names := make([]byte, 0, len(schema)+len(table)+4)
	names = append(append(append(names, byte(len(schema))), schema...), 0)
	names = append(append(append(names, byte(len(table))), table...), 0)
	return m.event.with(TypeTableMap, m.event.body()[:rowsPostHeader], names, m.columns), nil
}

// fitsName keeps a name's length below the values that MySQL reads as the start of a longer number.
func fitsName(name string) error {
	if len(name) > math.MaxUint8-5 {
		return fmt.Errorf("the name %q is too long for an event", name)
	}
	return nil
}

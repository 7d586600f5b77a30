package changeevent

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tableroute/tableroute/internal/jsonspan"
	"github.com/tableroute/tableroute/routing"
)

// ErrBadEvent is input that is not a Debezium change event.
const ErrBadEvent routing.Cause = "ErrBadEvent"

// Kind is what a record is about.
type Kind uint8

// The kinds of record.
const (
	Framing   Kind = iota // no event: a byte order mark, or a bracket of an array
	Tombstone             // also a blank line
	Heartbeat             // also a watermark of TiCDC
	Transaction
	SchemaChange
	RowChange
)

// Op is what happened to a row.
type Op byte

// The operations, by Debezium's letters.
const (
	Read     Op = 'r'
	Create   Op = 'c'
	Update   Op = 'u'
	Delete   Op = 'd'
	Truncate Op = 't'
)

// watermark is the op of an event with which TiCDC tells how far it has come.
const watermark = "m"

// Filtered returns the name by which filters know the operation.
func (op Op) Filtered() routing.Event {
	switch op {
	case Update:
		return routing.EventUpdate
	case Delete:
		return routing.EventDelete
	case Truncate:
		return routing.EventTruncateTable
	default:
		return routing.EventInsert
	}
}

// Event holds the parts of one event. Those it lacks are zero.
type Event struct {
	Kind Kind
	Op   Op

	Schema                      jsonspan.Value // of the envelope
	Before, After, Transaction  jsonspan.Value
	Database, DDL, TableChanges jsonspan.Value
	Collections                 jsonspan.Value

	Source           jsonspan.Value
	DB, Table, Query jsonspan.Value // of Source

	payload jsonspan.Value
}

// Name returns the table of a row change.
func (e *Event) Name() routing.Name {
	return routing.Name{Schema: string(e.DB.Text()), Table: string(e.Table.Text())}
}

// DatabaseName returns the schema that a schema change is about. It may be empty.
func (e *Event) DatabaseName() string {
	if e.Database.Kind() == jsonspan.Missing {
		return string(e.DB.Text())
	}
	return string(e.Database.Text())
}

// FromHistory reports whether a schema change is a record of the connector's own schema history.
func (e *Event) FromHistory() bool {
	return e.payload.Get("position").Kind() == jsonspan.Object && e.Source.Get("file").Empty()
}

// HandledAt returns when the connector handled the event, in the finest unit that it gives, or 0.
func (e *Event) HandledAt() uint64 {
	for _, field := range [...]string{"ts_ns", "ts_us", "ts_ms"} {
		if value := e.payload.Get(field); value.Kind() == jsonspan.Number {
			time, _ := strconv.ParseUint(string(value.Raw()), 10, 64) // a time that cannot be read tells nothing
			return time
		}
	}
	return 0
}

// BadField returns an ErrBadEvent about one field.
func BadField(field, problem string) error {
	return fmt.Errorf("%w: field %s: %s", ErrBadEvent, field, problem)
}

func (e *Event) read(value jsonspan.Value) error {
	payload := value
	inner := value.Get("payload")
	if inner.Kind() != jsonspan.Missing && value.Get("source").Empty() {
		e.Schema, payload = value.Get("schema"), inner
	}
	if payload.Kind() == jsonspan.Null {
		e.Kind = Tombstone
		return nil
	}
	if payload.Kind() != jsonspan.Object {
		return fmt.Errorf("%w: expected a JSON object and found %s; "+
			"give each message's value as it is (kcat without -J)", ErrBadEvent, payload.Kind())
	}
	e.payload = payload
	op, err := e.findFields(payload)
	switch {
	case err != nil:
		return err
	case string(op.Text()) == watermark:
		e.Kind = Heartbeat
	case !op.Empty():
		e.Kind = RowChange
		return e.checkRowChange(op)
	case e.DDL.Kind() != jsonspan.Missing:
		e.Kind = SchemaChange
		return e.checkSchemaChange()
	case !e.Source.Empty():
		return BadField("op", "an event with a source needs an op or a ddl")
	case isMarker(payload.Get("status")) && payload.Get("id").Kind() == jsonspan.String:
		e.Kind = Transaction
	case onlyTimestamps(payload):
		e.Kind = Heartbeat
	default:
		return fmt.Errorf("%w: the object has no op, ddl or transaction status; "+
			"give whole Debezium events, not keys or flattened rows", ErrBadEvent)
	}
	return nil
}

// findFields refuses a field that comes twice, since readers differ on which one counts.
func (e *Event) findFields(payload jsonspan.Value) (op jsonspan.Value, err error) {
	set := func(field *jsonspan.Value, prefix string, name []byte, value jsonspan.Value) {
		if field.Kind() != jsonspan.Missing {
			err = BadField(prefix+string(name), "it appears twice")
		}
		*field = value
	}
	for name, value := range payload.Members() {
		if string(name) == "op" {
			set(&op, "", name, value)
		} else if field := e.payloadField(name); field != nil {
			set(field, "", name, value)
		}
	}
	for name, value := range e.Source.Members() {
		switch string(name) {
		case "db":
			set(&e.DB, "source.", name, value)
		case "table":
			set(&e.Table, "source.", name, value)
		case "query":
			set(&e.Query, "source.", name, value)
		}
	}
	return op, err
}

func (e *Event) payloadField(name []byte) *jsonspan.Value {
	switch string(name) {
	case "before":
		return &e.Before
	case "after":
		return &e.After
	case "source":
		return &e.Source
	case "transaction":
		return &e.Transaction
	case "databaseName":
		return &e.Database
	case "ddl":
		return &e.DDL
	case "tableChanges":
		return &e.TableChanges
	case "data_collections":
		return &e.Collections
	}
	return nil
}

func (e *Event) checkRowChange(op jsonspan.Value) error {
	letter := op.Text()
	if len(letter) != 1 || !slices.Contains([]Op{Read, Create, Update, Delete, Truncate}, Op(letter[0])) {
		return BadField("op", "expected r, c, u, d or t")
	}
	e.Op = Op(letter[0])
	if err := checkText("source.db", e.DB, true); err != nil {
		return err
	}
	return checkText("source.table", e.Table, true)
}

func (e *Event) checkSchemaChange() error {
	if e.DDL.Kind() != jsonspan.String {
		return BadField("ddl", "expected a string and found "+e.DDL.Kind().String())
	}
	if err := checkText("ddl", e.DDL, false); err != nil {
		return err
	}
	return checkText("databaseName", e.Database, false)
}

func checkText(field string, value jsonspan.Value, required bool) error {
	switch text := value.Text(); {
	case !value.Empty() && value.Kind() != jsonspan.String:
		return BadField(field, "expected a string and found "+value.Kind().String())
	case required && len(text) == 0:
		return BadField(field, "it is missing or empty")
	case !utf8.Valid(text):
		return BadField(field, "it is not valid UTF-8; save the input as UTF-8")
	}
	return nil
}

func isMarker(status jsonspan.Value) bool {
	return string(status.Text()) == "BEGIN" || string(status.Text()) == "END"
}

func onlyTimestamps(payload jsonspan.Value) (found bool) {
	for name := range payload.Members() {
		if !bytes.HasPrefix(name, []byte("ts_")) {
			return false
		}
		found = true
	}
	return found
}

package changeevent

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/tableroute/tableroute/internal/jsonspan"
)

// Message is the value of one Kafka record. It can be used again for the next.
type Message struct {
	Event
	window jsonspan.Window
}

// Read makes m the event in value, which it borrows.
func (m *Message) Read(value []byte) error {
	m.Event = Event{}
	value = bytes.TrimSpace(value)
	if len(value) == 0 {
		m.Kind = Tombstone
		return nil
	}
	if err := otherEncoding(value); err != nil {
		return err
	}
	if err := m.window.Reset(value); err != nil {
		return fmt.Errorf("%w: %w", ErrBadEvent, err)
	}
	parsed, err := m.window.Parse(0)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBadEvent, err)
	}
	if _, end := parsed.Span(); end < len(value) {
		return fmt.Errorf("%w: the message holds more than one JSON value", ErrBadEvent)
	}
	return m.read(parsed)
}

const jsonConverter = "set value.converter=org.apache.kafka.connect.json.JsonConverter on the connector"

// otherEncoding refuses a value that a converter other than the JSON one wrote.
func otherEncoding(value []byte) error {
	var cause error
	switch {
	case value[0] == '{' || string(value) == "null":
		return nil
	case value[0] == 0:
		cause = errors.New("the value has a schema registry's header, as with Avro, Protobuf or JSON Schema")
	case bytes.HasPrefix(value, []byte("Struct{")):
		cause = errors.New("the value was written by StringConverter")
	case value[0] < ' ' || !utf8.Valid(value):
		cause = errors.New("the value is binary, such as Avro or Protobuf")
	default:
		cause = errors.New("the value is not a JSON object")
	}
	return fmt.Errorf("%w: %w; %s", ErrBadEvent, cause, jsonConverter)
}

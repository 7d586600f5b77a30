package column

import (
	"strconv"
	"strings"
	"time"

	"github.com/tableroute/tableroute/internal/jsonspan"
)

// Modes are the connector's settings that decide how values are written, with the connector's
// own words for them. An empty one is the connector's default.
type Modes struct {
	Decimal        string // decimal.handling.mode
	Binary         string // binary.handling.mode
	Time           string // time.precision.mode
	BigintUnsigned string // bigint.unsigned.handling.mode
}

// Encoding is what is known about how one field was written.
type Encoding struct {
	modes   Modes
	kind    string // the schema's type; empty without a schema
	logical string // the schema's name for it
	scale   int
	scaled  bool
}

// Encoding returns the encoding of a field from its entry in the event's schema, which may be missing.
func (m Modes) Encoding(field jsonspan.Value) Encoding {
	e := Encoding{modes: m, kind: string(field.Get("type").Text()), logical: string(field.Get("name").Text())}
	scale, err := strconv.ParseInt(strings.Trim(string(field.Get("parameters").Get("scale").Raw()), `"`), 10, 8)
	if err == nil {
		e.scale, e.scaled = int(scale), true
	}
	return e
}

// packedDecimal reports whether a string is a decimal's bytes and not its digits.
func (e Encoding) packedDecimal(withoutSchema bool) bool {
	if e.kind == "" {
		return withoutSchema
	}
	return e.kind == "bytes"
}

// unit returns what a number counts in a time or datetime field, given the default mode's unit.
func (e Encoding) unit(adaptive time.Duration) time.Duration {
	switch e.logical {
	case "io.debezium.time.Time", "io.debezium.time.Timestamp",
		"org.apache.kafka.connect.data.Time", "org.apache.kafka.connect.data.Timestamp":
		return time.Millisecond
	case "io.debezium.time.MicroTime", "io.debezium.time.MicroTimestamp":
		return time.Microsecond
	case "io.debezium.time.NanoTime", "io.debezium.time.NanoTimestamp":
		return time.Nanosecond
	}
	switch e.modes.Time {
	case "connect":
		return time.Millisecond
	case "microseconds":
		return time.Microsecond
	case "nanoseconds":
		return time.Nanosecond
	}
	return adaptive
}

// encodedAs reports whether the schema says that the field is a date, time or timestamp, as the suffix names them.
func (e Encoding) encodedAs(suffix string) bool { return strings.HasSuffix(e.logical, suffix) }

func (e Encoding) temporal() bool {
	return e.encodedAs("Date") || e.encodedAs("Time") || e.encodedAs("Timestamp")
}

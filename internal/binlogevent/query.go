package binlogevent

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

const (
	queryPostHeader = 13
	loadPostHeader  = 13 // what Execute_load_query adds: file id, two offsets, duplicate handling
	fileIDSize      = 4

	schemaSizeOffset = 8
	errorCodeOffset  = 9
	statusSizeOffset = 11
)

// Query is a statement in the log: a Query event, MariaDB's compressed form of
// it, or the Execute_load_query event of LOAD DATA.
type Query struct {
	Thread    uint32 // the connection that ran it
	Schema    []byte // the default schema, in UTF-8
	SQL       []byte // in the client's charset
	SQLMode   uint64
	Collation uint16 // of the client's charset; 0 if the event does not say
	// ErrorCode is set for a statement that failed on the source after it had changed something.
	ErrorCode uint16

	event  Event
	status status
	load   load
}

// Query decodes any event of [ClassQuery].
func (e Event) Query() (Query, error) {
	q := Query{event: e}
	c := cursor{rest: e.body()}
	q.Thread = uint32(c.fixed(4))
	c.take(4) // duration
	schemaSize := c.fixed(1)
	q.ErrorCode = uint16(c.fixed(2))
	statusSize := c.fixed(2)
	if e.Type() == TypeExecuteLoadQuery {
		q.load = load{file: c.take(fileIDSize), start: c.fixed(4), end: c.fixed(4), duplicates: c.take(1)}
	}
	variables := c.take(statusSize)
	q.Schema = c.take(schemaSize)
	c.take(1)
	q.SQL = c.rest
	err := c.err("Query")
	if err != nil {
		return Query{}, err
	}
	q.status, err = decodeStatus(variables)
	if err != nil {
		return Query{}, err
	}
	q.SQLMode, q.Collation = q.status.session.SQLMode, q.status.session.Client
	if e.Type() == TypeQueryCompressed {
		q.SQL, err = inflate(q.SQL)
	}
	return q, err
}

// Session returns all that the event tells of the statement's connection.
func (q Query) Session() Session { return q.status.session }

// With returns the event with another default schema and statement, uncompressed.
func (q Query) With(schema string, sql []byte) (Event, error) {
	if err := fitsName(schema); err != nil {
		return Event{}, err
	}
	kind, variables := TypeQuery, q.status.withoutSchemas()
	head := slices.Clone(q.event.body()[:queryPostHeader])
	head[schemaSizeOffset] = byte(len(schema))
	binary.LittleEndian.PutUint16(head[statusSizeOffset:], uint16(len(variables)))
	if q.event.Type() == TypeExecuteLoadQuery {
		moved, err := q.load.moved(q.SQL, sql)
		if err != nil {
			return Event{}, err
		}
		kind, head = TypeExecuteLoadQuery, moved.appendTo(head)
	}
	return q.event.with(kind, head, variables, []byte(schema), []byte{0}, sql), nil
}

// WithoutForeignKeyChecks returns the statement as if its session had turned them off.
func (q Query) WithoutForeignKeyChecks() (Query, error) {
	unchecked, err := q.event.Clone().Query()
	if flags := unchecked.status.flags; flags != nil {
		binary.LittleEndian.PutUint32(flags, binary.LittleEndian.Uint32(flags)|flagNoForeignKeyChecks)
		unchecked.event.seal()
	}
	return unchecked, err
}

// Beside returns an event that runs another statement in the same context, just before this one. It expects
// no error, and ends where this one starts.
func (q Query) Beside(schema string, sql []byte) (Event, error) {
	e, err := q.With(schema, sql)
	if err != nil {
		return Event{}, err
	}
	clear(e.body()[errorCodeOffset:statusSizeOffset])
	e.setEnd(q.event.Start())
	return e, nil
}

// Replaced returns events that run other statements, or none, in place of e. They have no default
// schema and expect no error. Only the last has e's end position, so that a reader cannot resume between them.
func (e Event) Replaced(statements ...string) []Event {
	var events []Event
	if body := e.body(); e.Type() == TypeExecuteLoadQuery && len(body) >= queryPostHeader+loadPostHeader {
		events = append(events, e.with(TypeDeleteFile, body[queryPostHeader:][:fileIDSize]))
	}
	for _, sql := range statements {
		events = append(events, e.with(TypeQuery, make([]byte, queryPostHeader+1), []byte(sql)))
	}
	for _, early := range events[:max(len(events)-1, 0)] {
		early.setEnd(e.Start())
	}
	return events
}

// load is the part of Execute_load_query that tells a replica which bytes of
// the SQL (from LOCAL or INFILE to INTO) to replace with its own file's name.
type load struct {
	file, duplicates []byte
	start, end       uint64
}

// moved finds those bytes in the routed SQL. No name comes before them, so they normally stay put.
func (l load) moved(old, routed []byte) (load, error) {
	if l.start > l.end || l.end > uint64(len(old)) {
		return load{}, fmt.Errorf("%w: the file name of LOAD DATA lies outside its statement", ErrMalformed)
	}
	if bytes.HasPrefix(routed, old[:l.end]) {
		return l, nil
	}
	clause := old[l.start:l.end]
	if bytes.Count(routed, clause) != 1 {
		return load{}, fmt.Errorf("%w: the file name of LOAD DATA is not where the event says", ErrMalformed)
	}
	l.start = uint64(bytes.Index(routed, clause))
	l.end = l.start + uint64(len(clause))
	return l, nil
}

func (l load) appendTo(head []byte) []byte {
	head = append(slices.Grow(head, loadPostHeader), l.file...)
	head = binary.LittleEndian.AppendUint32(head, uint32(l.start))
	head = binary.LittleEndian.AppendUint32(head, uint32(l.end))
	return append(head, l.duplicates...)
}

// inflate undoes MariaDB's log_bin_compress: a byte that gives the width of
// the big-endian size after it, then zlib data.
func inflate(packed []byte) ([]byte, error) {
	c := cursor{rest: packed}
	var size int64
	for _, b := range c.take(c.fixed(1) & 7) {
		size = size<<8 | int64(b)
	}
	reader, err := zlib.NewReader(bytes.NewReader(c.rest))
	if err != nil {
		return nil, fmt.Errorf("%w: compressed Query: %w", ErrMalformed, err)
	}
	sql, err := io.ReadAll(io.LimitReader(reader, min(size, maxSize)+1))
	if err != nil {
		return nil, fmt.Errorf("%w: compressed Query: %w", ErrMalformed, err)
	}
	if int64(len(sql)) != size {
		return nil, fmt.Errorf("%w: compressed Query does not hold the %d bytes that it declares", ErrMalformed, size)
	}
	return sql, nil
}

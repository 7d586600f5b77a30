package record

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/routing"
)

// maxStatements bounds the statements that a Decoder remembers.
const maxStatements = 10_000

// ErrMalformed is a record that no recorder has written.
var ErrMalformed = errors.New("a record is malformed")

// Decoder reads entries. Requests of one shape share their Statement. The zero value is ready to use.
type Decoder struct {
	statements map[string]*profile.Statement
}

// Decode returns the entry in a record, whose bytes it keeps.
func (d *Decoder) Decode(record []byte) (Entry, error) {
	in := input{rest: record}
	entry := Entry{Kind: Kind(in.upTo(uint64(KindFull))), At: in.time()}
	if entry.Kind == KindUnit {
		entry.Unit = d.unit(&in)
	}
	if in.failed || len(in.rest) > 0 {
		return Entry{}, ErrMalformed
	}
	return entry, nil
}

// Peek returns the kind and the time of the entry in a record, which it does not check.
func Peek(record []byte) (Kind, Time) {
	in := input{rest: record}
	return Kind(in.upTo(uint64(KindFull))), in.time()
}

func (d *Decoder) unit(in *input) *Unit {
	u := &Unit{
		Client: Client{
			Opened: in.time(), Server: ServerID(in.number()), ID: in.uint32(), Collation: in.uint16(),
			Capabilities: wire.Capabilities(in.uint32()),
		},
		Rules: in.number(), Began: in.time(), Wrote: in.time(), Ended: in.time(),
		Closing: Closing{
			Ending: Ending(in.upTo(uint64(RollBack))), Aborted: in.bit(), SelfCommitted: in.bit(), HangUp: in.bit(),
		},
	}
	for len(in.rest) > 0 {
		u.Requests = append(u.Requests, d.request(in))
	}
	return u
}

func (d *Decoder) request(in *input) Request {
	if why := Skip(in.upTo(uint64(len(skipNames) - 1))); why != NotSkipped {
		return Request{Skipped: why}
	}
	r := Request{
		Statement: d.statement(in), Command: in.bytes(), LongData: list(in, in.bytes), Upload: list(in, in.bytes),
		Prepared: wire.PrepareOK{ID: in.uint32(), Parameters: int(in.uint16())},
		Flags:    Flags(in.upTo(math.MaxUint8)), Sent: in.time(),
		Outcome: Outcome{
			Error: in.uint16(), Warnings: in.uint16(), AffectedRows: in.number(), InsertID: in.number(),
			Elapsed: time.Duration(in.time()), HasDigest: in.bit(),
		},
	}
	if r.Outcome.HasDigest {
		column := func() ColumnDigest { return ColumnDigest{Sum: in.uint32(), Order: in.uint32()} }
		r.Outcome.Digest = Digest{Rows: in.number(), Sum: in.number(), Columns: list(in, column)}
	}
	if !r.isWellFormed() {
		in.fail()
	}
	return r
}

// isWellFormed lets through only the commands that a recorder keeps.
func (r *Request) isWellFormed() bool {
	for _, data := range r.LongData {
		if _, err := wire.ParseLongData(data); err != nil || data[0] != mysql.COM_STMT_SEND_LONG_DATA {
			return false
		}
	}
	if len(r.Command) == 0 {
		return false
	}
	_, noID := wire.ParseStatementID(r.Command)
	switch r.Command[0] {
	case mysql.COM_QUERY:
		return r.Statement != nil
	case mysql.COM_STMT_EXECUTE:
		return noID == nil && r.Statement != nil
	case mysql.COM_STMT_CLOSE:
		return noID == nil && r.Statement == nil
	case mysql.COM_INIT_DB, mysql.COM_STMT_PREPARE, mysql.COM_RESET_CONNECTION:
		return r.Statement == nil
	}
	return false
}

func (d *Decoder) statement(outer *input) *profile.Statement {
	length := outer.take(4)
	if length == nil {
		return nil
	}
	encoded := outer.take(uint64(binary.LittleEndian.Uint32(length)))
	if known := d.statements[string(encoded)]; known != nil || len(encoded) == 0 {
		return known
	}
	in := &input{rest: encoded}
	use := func() profile.Use {
		kind, access := in.upTo(math.MaxUint8), in.upTo(uint64(profile.Write))
		return profile.Use{Kind: routing.Kind(kind), Access: profile.Access(access), Source: in.name()}
	}
	s := &profile.Statement{
		Verb: in.string(), Shape: in.string(), Traits: profile.Trait(in.uint32()),
		Writes: list(in, in.name), Uses: list(in, use),
	}
	if in.bit() {
		s.Columns = []string{}
	}
	s.Columns = append(s.Columns, list(in, in.string)...)
	if in.failed || len(in.rest) > 0 {
		outer.fail()
		return nil
	}
	if d.statements == nil || len(d.statements) >= maxStatements {
		d.statements = map[string]*profile.Statement{}
	}
	d.statements[string(encoded)] = s
	return s
}

// input yields zero values once it has failed, so that it needs checking only at the end.
type input struct {
	rest   []byte
	failed bool
}

func (in *input) fail() { in.rest, in.failed = nil, true }

func (in *input) upTo(limit uint64) uint64 {
	n, size := binary.Uvarint(in.rest)
	if size <= 0 || n > limit {
		in.fail()
		return 0
	}
	in.rest = in.rest[size:]
	return n
}

func (in *input) take(n uint64) []byte {
	if n > uint64(len(in.rest)) {
		in.fail()
		return nil
	}
	taken := in.rest[:n:n]
	in.rest = in.rest[n:]
	return taken
}

func (in *input) number() uint64 { return in.upTo(math.MaxUint64) }
func (in *input) uint32() uint32 { return uint32(in.upTo(math.MaxUint32)) }
func (in *input) uint16() uint16 { return uint16(in.upTo(math.MaxUint16)) }
func (in *input) time() Time     { return Time(in.upTo(math.MaxInt64)) }
func (in *input) bit() bool      { return in.upTo(1) == 1 }
func (in *input) bytes() []byte  { return in.take(in.number()) }
func (in *input) string() string { return string(in.bytes()) }

func (in *input) name() routing.Name { return routing.Name{Schema: in.string(), Table: in.string()} }

func list[T any](in *input, item func() T) (items []T) {
	for n := in.number(); n > 0 && !in.failed; n-- {
		items = append(items, item())
	}
	return items
}

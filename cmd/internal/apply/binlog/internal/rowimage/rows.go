// Package rowimage turns the row images of a binary log into the engine's values.
//
// go-mysql parses the table maps. Its decoder of values is not used, since it keeps only the first edit of a partial
// JSON update, cannot know that a column is unsigned unless the log says so, and allocates for every value.
//
// Nothing here checks a length: a read past the end of an event panics, and the caller recovers.
package rowimage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tableroute/tableroute/cmd/internal/apply"
)

// The flags of a rows event.
const (
	flagStatementEnd       = 1 << 0
	flagNoForeignKeyChecks = 1 << 1
	flagCascadesLogged     = 1 << 4 // from MySQL 9.6
)

type layout struct {
	op                          apply.Op
	extra, compressed, withJSON bool
}

var layouts = map[replication.EventType]layout{
	replication.WRITE_ROWS_EVENTv1:                      {op: apply.Insert},
	replication.UPDATE_ROWS_EVENTv1:                     {op: apply.Update},
	replication.DELETE_ROWS_EVENTv1:                     {op: apply.Delete},
	replication.WRITE_ROWS_EVENTv2:                      {op: apply.Insert, extra: true},
	replication.UPDATE_ROWS_EVENTv2:                     {op: apply.Update, extra: true},
	replication.DELETE_ROWS_EVENTv2:                     {op: apply.Delete, extra: true},
	replication.PARTIAL_UPDATE_ROWS_EVENT:               {op: apply.Update, extra: true, withJSON: true},
	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {op: apply.Insert, compressed: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {op: apply.Update, compressed: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {op: apply.Delete, compressed: true},
}

// Rows is a rows event.
type Rows struct {
	layout
	body []byte
}

// Parse returns false for an event of any other kind.
func Parse(kind replication.EventType, body []byte) (Rows, bool) {
	layout, ok := layouts[kind]
	return Rows{layout, body}, ok
}

// TableID returns the id with which a rows event or a table map starts.
func TableID(body []byte) uint64 { return mysql.FixedLengthInt(body[:6]) }

// Op returns what happened to the rows.
func (r Rows) Op() apply.Op { return r.op }

func (r Rows) flags() uint16 { return binary.LittleEndian.Uint16(r.body[6:]) }

// EndsStatement reports whether these are the last rows of their statement.
func (r Rows) EndsStatement() bool { return r.flags()&flagStatementEnd != 0 }

// IsPlaceholder reports whether the event has no columns, and serves only to end a statement.
func (r Rows) IsPlaceholder() bool {
	d := r.open()
	return d.count() == 0
}

// open returns a decoder that is at the count of columns.
func (r Rows) open() Decoder {
	d := Decoder{rest: r.body[8:len(r.body):len(r.body)]}
	if r.extra {
		d.take(int(binary.LittleEndian.Uint16(d.rest)))
	}
	return d
}

// Cascades reports whether foreign keys may have acted on the change without leaving rows in the log.
func (r Rows) Cascades() bool { return r.flags()&(flagNoForeignKeyChecks|flagCascadesLogged) == 0 }

// Decoder reads the rows of one table, as one table map describes it.
type Decoder struct {
	columns []column
	visible int // the columns after these are the server's own
	jsons   int

	rest          []byte
	text          []byte // holds the values that had to be printed
	before, after []apply.Value
}

// Decode calls use for each row, with the images in change. They are valid until it returns.
func (d *Decoder) Decode(r Rows, change *apply.Change, use func(*apply.Change) error) error {
	d.rest = r.open().rest
	if count := d.count(); count != len(d.columns) {
		return fmt.Errorf("the rows have %d columns, and their table map has %d", count, len(d.columns))
	}
	first := d.bitmap(len(d.columns))
	second := first
	if r.op == apply.Update {
		second = d.bitmap(len(d.columns))
	}
	if r.compressed {
		var err error
		if d.rest, err = mysql.DecompressMariadbData(d.rest); err != nil {
			return err
		}
	}
	change.Op = r.op
	// A minimal image of a row that has only defaults takes no bytes, and is then the event's only row.
	for more := true; more; more = len(d.rest) > 0 {
		left := len(d.rest)
		if err := d.row(r, first, second, change); err != nil {
			return err
		}
		if left > 0 && left == len(d.rest) {
			return errors.New("the rows have no columns")
		}
		if err := use(change); err != nil {
			return err
		}
	}
	d.rest = nil
	return nil
}

func (d *Decoder) row(r Rows, first, second bitmap, change *apply.Change) error {
	d.text, change.Before, change.After = d.text[:0], nil, nil
	if r.op != apply.Insert {
		change.Before = d.before[:d.visible]
		if err := d.image(d.before, first, nil); err != nil {
			return err
		}
	}
	if r.op == apply.Delete {
		return nil
	}
	var partial bitmap
	if r.withJSON && d.count()&1 != 0 {
		partial = d.bitmap(d.jsons)
	}
	change.After = d.after[:d.visible]
	err := d.image(d.after, second, partial)
	for i := 0; d.jsons > 0 && i < len(d.columns); i++ {
		d.columns[i].document = nil
	}
	return err
}

// image reads a bitmap of the NULLs among the present columns, and then their values.
// partial has a bit for each JSON column, present or not.
func (d *Decoder) image(values []apply.Value, present, partial bitmap) error {
	nulls := d.bitmap(present.ones(len(d.columns)))
	presents, jsons := 0, 0
	for i := range d.columns {
		c := &d.columns[i]
		edited := false
		if c.kind == mysql.MYSQL_TYPE_JSON {
			edited = partial != nil && partial.has(jsons)
			jsons++
		}
		if !present.has(i) {
			values[i] = apply.Value{}
			continue
		}
		var err error
		switch {
		case nulls.has(presents):
			values[i], c.document = apply.Null(), nil
		case edited:
			values[i], err = d.editedJSON(c)
		default:
			values[i], err = d.value(c)
		}
		if err != nil {
			return fmt.Errorf("column %s: %w", c.name, err)
		}
		presents++
	}
	return nil
}

func (d *Decoder) take(n int) []byte {
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *Decoder) count() int {
	count, _, size := mysql.LengthEncodedInt(d.rest)
	d.rest = d.rest[size:]
	return int(count)
}

// prefixed takes a length of some bytes, and then that many.
func (d *Decoder) prefixed(width int) []byte { return d.take(int(mysql.FixedLengthInt(d.take(width)))) }

type bitmap []byte

func (d *Decoder) bitmap(count int) bitmap { return d.take((count + 7) / 8) }

func (b bitmap) has(i int) bool { return b[i/8]&(1<<(i%8)) != 0 }

// ones counts the set bits among the first ones. Servers leave the rest in any state.
func (b bitmap) ones(count int) (ones int) {
	for _, octet := range b[:count/8] {
		ones += bits.OnesCount8(octet)
	}
	if count%8 != 0 {
		ones += bits.OnesCount8(b[count/8] & (1<<(count%8) - 1))
	}
	return ones
}

package verify

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"
)

func (c *Comparison) compareChunk(conns *pair, table *layout, part chunk) (Tally, error) {
	var sums [2][][]string
	err := conns.each(func(s side, conn *client.Conn) (err error) {
		// A sum, because two equal rows would cancel out in an exclusive or.
		sums[s], err = query(conn, fmt.Sprintf("SELECT COUNT(*), SUM(CAST(CONV(LEFT(%s, 16), 16, 10) AS UNSIGNED)) %s",
			hash(table.fields, s), table.from(s, part)))
		return err
	})
	if err != nil {
		return Tally{}, err
	}
	if !slices.Equal(sums[source][0], sums[target][0]) {
		return c.compareRows(conns, table, part)
	}
	rows, err := strconv.ParseInt(sums[source][0][0], 10, 64)
	return Tally{Rows: rows}, err
}

// compareRows merges the two sides' rows. They come in the order of their keys' hashes, which no collation affects.
func (c *Comparison) compareRows(conns *pair, table *layout, part chunk) (Tally, error) {
	var cursors [2]*cursor
	err := conns.each(func(s side, conn *client.Conn) error {
		cursors[s] = new(cursor)
		cursors[s].next, cursors[s].stop = iter.Pull2(stream(conn, table.rowsQuery(s, part)))
		cursors[s].advance()
		return cursors[s].err
	})
	from, to := cursors[source], cursors[target]
	defer from.stop()
	defer to.stop()
	if err != nil {
		return Tally{}, err
	}

	var found Tally
	note := func(kind Kind, r row, columns []string) {
		found.Count[kind]++
		if kind != Extra || !c.options.AllowExtraRows {
			found.keep(Difference{Kind: kind, Key: table.keyText(r), Columns: columns}, c.options.ShowRows)
		}
	}
	for (from.row != nil || to.row != nil) && from.err == nil && to.err == nil {
		switch {
		case from.row == nil, to.row != nil && to.row.key() < from.row.key():
			note(Extra, to.advance(), nil)
		case to.row == nil, from.row.key() < to.row.key():
			note(Missing, from.advance(), nil)
		default:
			theirs := to.advance()
			switch {
			case theirs.hash() == from.row.hash():
				from.advance()
			case to.row != nil && to.row.key() == theirs.key():
				note(Extra, theirs, nil) // The target repeats the key, and a later row may match.
			default:
				ours := from.advance()
				note(Changed, ours, table.changedColumns(ours, theirs))
			}
		}
	}
	found.Rows = from.passed
	if from.err != nil {
		return found, source.blame(from.err)
	}
	return found, target.blame(to.err)
}

// row is one answer to rowsQuery.
type row []string

func (r row) key() string          { return r[0] }
func (r row) hash() string         { return r[1] }
func (r row) columnSums() []string { return strings.Split(r[2], ",") }
func (r row) labels() []string     { return r[3:] }

// labelledFields keeps the rows that a server must sort small, in a wide table without a key.
const labelledFields = 16

func (l *layout) rowsQuery(s side, part chunk) string {
	return fmt.Sprintf("SELECT UNHEX(%s), UNHEX(%s), CONCAT_WS(',', %s), %s %s ORDER BY 1", hash(l.key, s), hash(l.fields, s),
		joinFields(l.fields, func(f field) string { return "IFNULL(CRC32(" + f.encoded(s) + "), '')" }),
		joinFields(l.key[:min(len(l.key), labelledFields)], func(f field) string { return f.label(s) }),
		l.from(s, part))
}

func (l *layout) keyText(r row) string {
	parts := make([]string, len(r.labels()))
	for i, label := range r.labels() {
		parts[i] = l.key[i][source].Name + "=" + label
	}
	return strings.Join(parts, ", ")
}

func (l *layout) changedColumns(ours, theirs row) []string {
	var names []string
	theirSums := theirs.columnSums()
	for i, sum := range ours.columnSums() {
		if sum != theirSums[i] {
			names = append(names, l.fields[i][source].Name)
		}
	}
	return names
}

type cursor struct {
	next   func() ([]string, error, bool)
	stop   func()
	row    row // nil at the end
	passed int64
	err    error
}

// advance returns the current row and moves to the next.
func (c *cursor) advance() row {
	current := c.row
	if current != nil {
		c.passed++
	}
	c.row, c.err, _ = c.next()
	return current
}

package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

const (
	// maxJoined is how much memory a server may use to join the rows of a chunk.
	maxJoined = 16 << 20
	// fewestJoined is the smallest chunk that saves more by being joined than its round trip costs.
	fewestJoined = 200
)

// checksum tells whether a chunk is equal on both servers.
//
// One hash of all its rows is far cheaper than one for each. That needs the rows in the same order, which a
// range of the whole key gives. Should a server choose another, the chunk is listed, and found equal after all.
type checksum struct {
	table    *layout
	wanted   int          // rows in a chunk
	joinable atomic.Int64 // how many rows are thought to fit in maxJoined; 0 if each row is hashed by itself
}

func newChecksum(table *layout, chunkRows int) *checksum {
	c := &checksum{table: table, wanted: chunkRows}
	if len(table.ranged) == len(table.key) {
		c.joinable.Store(int64(chunkRows))
	}
	return c
}

func (c *checksum) joins() bool { return c.joinable.Load() > 0 }

// chunkRows returns how many rows the next chunk should have.
func (c *checksum) chunkRows() int { return cmp.Or(min(int(c.joinable.Load()), c.wanted), c.wanted) }

// compare also returns how many rows the source has.
func (c *checksum) compare(ctx context.Context, conns *pair, part inspect.Range) (rows int64, equal bool, err error) {
	if c.joins() {
		rows, equal, err = c.ask(ctx, conns, part, c.joined)
		// A server warns if it has cut the string short, or left out a row with a value that it cannot handle.
		if err != nil || conns[source].Warnings()+conns[target].Warnings() == 0 {
			return rows, equal, err
		}
		c.shrink(rows)
	}
	return c.ask(ctx, conns, part, c.summed)
}

// shrink makes later chunks smaller than one that was too long.
func (c *checksum) shrink(tooMany int64) {
	if tooMany < 3*fewestJoined {
		tooMany = 0
	}
	c.joinable.Store(min(tooMany/3, c.joinable.Load()))
}

func (c *checksum) ask(ctx context.Context, conns *pair, part inspect.Range, sum func(side) string,
) (rows int64, equal bool, err error) {
	var answers [2][][]string
	err = conns.each(func(at side, conn *sqlconn.Conn) (err error) {
		answers[at], err = conn.Query(ctx, "SELECT COUNT(*), "+sum(at)+" "+c.table.fromRange(at, part))
		return err
	})
	if err != nil {
		return 0, false, err
	}
	ours, theirs := answers[source][0], answers[target][0]
	rows, err = strconv.ParseInt(ours[0], 10, 64)
	return rows, err == nil && slices.Equal(ours, theirs) && (rows == 0 || ours[1] != ""), err
}

// joined begins with bytes, so that no value is converted to another's character set.
func (c *checksum) joined(at side) string {
	values := joinFields(c.table.fields, func(f field) string { return f.joined(at) })
	return "SHA2(GROUP_CONCAT(CAST('' AS BINARY), " + values + "), 256)"
}

// summed adds the rows' hashes up, because two equal rows would cancel out in an exclusive or.
func (c *checksum) summed(at side) string {
	return fmt.Sprintf("SUM(CAST(CONV(LEFT(%s, 16), 16, 10) AS UNSIGNED))", hash(c.table.fields, at))
}

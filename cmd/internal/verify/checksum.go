package verify

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/tableroute/tableroute/internal/sqlconn"
)

// maxJoined is how much memory a server may use to join the rows of a chunk.
const maxJoined = 16 << 20

// checksum tells whether a chunk is equal on both servers.
//
// One hash of all its rows is far cheaper than one for each. That needs the rows in the same order, which a
// range of the whole key gives. Should a server choose another, the chunk is listed, and found equal after all.
type checksum struct {
	table   *layout
	tooLong atomic.Bool // some chunk's rows did not fit
}

// compare also returns how many rows the source has.
func (c *checksum) compare(ctx context.Context, conns *pair, condition string) (rows int64, equal bool, err error) {
	joined := len(c.table.ranged) == len(c.table.key) && !c.tooLong.Load()
	var sums [2][]string
	var cut [2]bool
	err = conns.each(func(at side, conn *sqlconn.Conn) error {
		answer, err := conn.Query(ctx, c.query(at, condition, joined))
		if err != nil {
			return err
		}
		sums[at] = answer[0]
		if joined && answer[0][0] != "0" {
			// A server cuts the string at or just before its limit, or gives NULL.
			length, _ := strconv.Atoi(answer[0][2])
			cut[at] = length == 0 || length > min(maxJoined, conn.Server().MaxPacket)-1024
		}
		return nil
	})
	if err != nil {
		return 0, false, err
	}
	if cut[source] || cut[target] {
		c.tooLong.Store(true)
		return c.compare(ctx, conns, condition)
	}
	rows, err = strconv.ParseInt(sums[source][0], 10, 64)
	return rows, slices.Equal(sums[source], sums[target]), err
}

func (c *checksum) query(at side, condition string, joined bool) string {
	from := c.table.from(at, condition, c.table.where)
	if joined {
		return fmt.Sprintf("SELECT n, SHA2(joined, 256), LENGTH(joined) FROM "+
			"(SELECT COUNT(*) AS n, GROUP_CONCAT(%s) AS joined %s) AS chunk", encode(c.table.fields, at), from)
	}
	// A sum, because two equal rows would cancel out in an exclusive or.
	return fmt.Sprintf("SELECT COUNT(*), SUM(CAST(CONV(LEFT(%s, 16), 16, 10) AS UNSIGNED)) %s", hash(c.table.fields, at), from)
}

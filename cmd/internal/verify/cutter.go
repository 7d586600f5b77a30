package verify

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

// guesses is how many ranges are cut by arithmetic, after one that the source was asked for has proved dense.
const guesses = 24

// cutter cuts a range of a table into smaller ones.
//
// To find where a number of rows end, the source must read them. Where the key is an integer with few gaps that is
// spared: a range as wide as the wanted rows cannot hold more.
type cutter struct {
	table   *layout
	rest    inspect.Range
	guesses int
	done    bool
}

func newCutter(table *layout, whole inspect.Range) *cutter { return &cutter{table: table, rest: whole} }

func (c *cutter) next(ctx context.Context, conn *sqlconn.Conn, rows int) (inspect.Range, error) {
	part, guessed := c.guess(rows)
	if !guessed {
		var err error
		part, err = c.table.rangeKey().First(c.table.names[source], c.rest, rows, conn.Bind(ctx))
		if err != nil {
			return part, source.blame(err)
		}
		if c.dense(part, rows) {
			c.guesses = guesses
		}
	}
	c.rest.After, c.done = part.Through, slices.Equal(part.Through, c.rest.Through)
	return part, nil
}

func (c *cutter) guess(rows int) (part inspect.Range, ok bool) {
	after, _ := c.integer(c.rest.After)
	if c.guesses == 0 || after > math.MaxInt64-int64(rows) {
		return part, false
	}
	c.guesses--
	through := after + int64(rows)
	if end, bounded := c.integer(c.rest.Through); bounded {
		through = min(through, end)
	}
	return inspect.Range{After: c.rest.After, Through: inspect.Bound{strconv.FormatInt(through, 10)}}, true
}

// dense reports whether a range's rows take at least a quarter of its keys.
func (c *cutter) dense(part inspect.Range, rows int) bool {
	after, hasStart := c.integer(part.After)
	through, hasEnd := c.integer(part.Through)
	return hasStart && hasEnd && float64(through)-float64(after) <= 4*float64(rows)
}

// integer reads a bound of a table whose whole key is one integer.
func (c *cutter) integer(bound inspect.Bound) (n int64, ok bool) {
	if len(bound) != 1 || len(c.table.key) != 1 || !strings.HasSuffix(c.table.key[0][source].TypeName(), "int") {
		return 0, false
	}
	n, err := strconv.ParseInt(bound[0], 10, 64)
	return n, err == nil
}

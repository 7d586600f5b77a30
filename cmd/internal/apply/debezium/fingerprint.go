package debezium

import (
	"regexp"
	"slices"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/routing"
)

var (
	// A restart of the server can move the counter.
	counter = regexp.MustCompile(` AUTO_INCREMENT=\d+`)
	// exchange may also match a comment, which costs only time.
	exchange = regexp.MustCompile(`(?i)\bEXCHANGE\b`)
)

// fingerprint digests all that would tell whether the statement has run. One that leaves no trace
// in it, such as TRUNCATE, does no harm by running again. Like the digests of events, it is stored.
func (c *schemaChange) fingerprint(tables []*table) (uint64, error) {
	if c.onSchema() || c.DryRun != nil {
		return 0, nil
	}
	var parts []string
	for _, t := range tables {
		rows, err := c.target.Query("SHOW CREATE TABLE " + quoted(t.target))
		switch {
		case mysqlerr.IsNoTable(err):
			parts = append(parts, "")
		case err != nil:
			return 0, err
		default:
			parts = append(parts, counter.ReplaceAllString(rows[0][1], ""))
		}
	}
	if !c.swapsRows() {
		return digestOf(parts...), nil
	}
	for _, t := range tables {
		rows, err := c.target.Query("CHECKSUM TABLE " + quoted(t.target))
		if err != nil {
			return 0, err
		}
		parts = append(parts, rows[0][1])
	}
	return digestOf(parts...), nil
}

// swapsRows reports whether tables may trade their rows and keep their definitions.
// Renames can if they go round in a circle, that is, if every name comes twice.
func (c *schemaChange) swapsRows() bool {
	if c.Verb != "RENAME" {
		return len(c.Names) > 1 && exchange.MatchString(c.SQL)
	}
	uses := map[routing.Name]int{}
	for _, name := range c.Names {
		uses[name]++
	}
	return !slices.ContainsFunc(c.Names, func(name routing.Name) bool { return uses[name]%2 == 1 })
}

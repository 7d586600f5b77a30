package debezium

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/rewrite/debezium/eventsql"
)

const account = "(?:`(?:[^`]|``)*`|'(?:[^']|'')*'|\"[^\"]*\"|[\\w.%$-]+)"

var definer = regexp.MustCompile(`(?is)^((?:CREATE|ALTER)\s+(?:OR\s+REPLACE\s+)?(?:ALGORITHM\s*=\s*\w+\s+)?)` +
	`DEFINER\s*=\s*` + account + `(?:\s*@\s*` + account + `)?\s+`)

// run completes a statement and runs it. A refusal has no effect, so it tries again where that may help.
func (c *schemaChange) run(st apply.Statement) (apply.Outcome, error) {
	st.Schema, st.Context = c.statement.Context.Schema, c.statement.Context
	st.Time, st.Restores = c.stamp.time(), c.stamp.snapshot
	st.At = apply.Position{Log: c.stamp.file, Offset: c.stamp.offset}
	for {
		if st.Context.SQLMode == eventsql.ANSIQuotes {
			st.Settings = []string{"sql_mode='" + apply.SQLMode + ",ANSI_QUOTES'"}
		}
		outcome, err := c.stream.writer.Define(st)
		switch {
		case mysqlerr.HasCode(err, mysql.ER_PARSE_ERROR) && st.Settings == nil && strings.Contains(st.SQL, `"`):
			st.Context.SQLMode = eventsql.ANSIQuotes // Only the server reads the names of columns.
		case mysqlerr.HasCode(err, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR) && definer.MatchString(st.SQL):
			st.SQL = definer.ReplaceAllString(st.SQL, "$1")
			c.stream.options.Notice(fmt.Sprintf("the account may not name another as DEFINER, "+
				"so it is itself the definer in the statement at %s", st.At))
		default:
			return outcome, unplaced(err)
		}
	}
}

// unplaced removes the engine's position from an error, so that the event's own can take its place.
func unplaced(err error) error {
	if placed, ok := err.(*apply.PositionError); ok { //nolint:errorlint // only the outermost can be removed
		return placed.Err
	}
	return err
}

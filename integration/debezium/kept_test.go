package debezium

import (
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestApplyMovesAKeptTableAside(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MariaDB)
	config := harness.File(t, "keep.toml", "[[filter.event-filters]]\nmatcher = ['s.*']\nignore-event = ['drop table']")
	s := new(eventStream).snapshot("s", "t (id INT)").create("s.t", `{"id":1}`).
		ddl("s", "DROP TABLE t").ddl("s", "CREATE TABLE t (id INT)").create("s.t", `{"id":2}`)
	target.apply(s.String(), "--config", config)
	// The DROP comes again, and must not make a kept table of the new one.
	target.apply(s.ddl("s", "CREATE TABLE IF NOT EXISTS t (id INT)").String(), "--config", config)
	tables := target.Column(t, "SHOW TABLES FROM archive")
	harness.Equal(t, len(tables), 2)
	target.want("s_t", "2")
	target.want(tables[1], "1")
	harness.Equal(t, strings.HasPrefix(tables[1], "s_t_2"), true)
}

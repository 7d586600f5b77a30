package follow

import (
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestKeptTableMovesAside(t *testing.T) {
	t.Parallel()
	source, target := startSource(t, harness.MariaDB), harness.Shared(t, harness.MariaDB)
	config := harness.File(t, "keep.toml", "[[filter.event-filters]]\nmatcher = ['shop.*']\nignore-event = ['delete', 'drop table']")
	j := newJob(t, source.Endpoint, target.Endpoint, "--config", config)
	source.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.t (id INT PRIMARY KEY)", "INSERT INTO shop.t VALUES (1)")
	j.catchUp()
	swap := func(row string) []string {
		return []string{"USE shop", "CREATE TABLE _t_gho LIKE t", "INSERT INTO _t_gho VALUES (" + row + ")",
			"CREATE TABLE _t_del (id INT PRIMARY KEY)", "DROP TABLE _t_del", "RENAME TABLE t TO _t_del, _t_gho TO t", "DROP TABLE _t_del"}
	}
	source.Exec(t, swap("2")...)
	source.Exec(t, swap("3")...)
	source.Exec(t, "DROP TABLE shop.t", "CREATE TABLE shop.t (note INT, id INT PRIMARY KEY)", "INSERT INTO shop.t VALUES (0, 4)")
	harness.Contains(t, j.catchUp().Stderr, "moved aside")

	harness.Equal(t, target.Rows(t, "SELECT * FROM copy.t"), [][]string{{"0", "4"}})
	var selects []string
	for _, table := range target.Column(t, "SHOW TABLES FROM copy") {
		selects = append(selects, "SELECT id FROM copy."+table)
	}
	harness.Equal(t, target.Column(t, strings.Join(selects, " UNION ALL ")+" ORDER BY 1"), []string{"1", "2", "3", "4"})
}

package history

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/routing"
)

func TestRemovals(t *testing.T) {
	router, err := routing.New(routing.Config{
		Rules:        []routing.Rule{{Matcher: []string{"s.*", "!s.plain"}, HistoryTable: "{table}_history"}},
		EventFilters: []routing.EventFilter{{Matcher: []string{"s.spared"}, IgnoreEvent: []string{"drop table"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ sql, names, want string }{
		{"/* DROP */ truncate a", "a", "a truncate"},
		{"DROP TABLES IF EXISTS a, plain, spared, a, _a_old", "a plain spared a _a_old", "a drop"},
		{"DROP TEMPORARY TABLE a", "a", ""},
		{"DROP VIEW a", "a", ""},
		{"SET STATEMENT foreign_key_checks = 0 FOR DROP TABLE a", "a", "a drop"},
		{"CREATE OR REPLACE TABLE a (id INT)", "a", "a drop"},
		{"ALTER TABLE a COMMENT 'DROP PARTITION p'", "a", ""},
		{"ALTER TABLE a ADD b INT AFTER truncate PARTITION BY HASH (b)", "a", ""},
		{"ALTER TABLE a /*!50100 DROP PARTITION p, `q``` */", "a", "a drop PARTITION (`p`,`q```)"},
		{"ALTER TABLE a DROP PARTITION IF EXISTS p, q", "a", "a drop PARTITION (`p`); a drop PARTITION (`q`)"},
		{"ALTER TABLE a TRUNCATE PARTITION ALL", "a", "a truncate"},
		{"ALTER TABLE a EXCHANGE PARTITION p WITH TABLE plain", "a plain", "a move PARTITION (`p`)"},
		{"ALTER TABLE plain EXCHANGE PARTITION p WITH TABLE a", "plain a", "a move"},
		{"ALTER TABLE a EXCHANGE PARTITION p WITH TABLE b", "a b", ""},
		{"ALTER TABLE a RENAME plain", "a plain", "a move"},
		{"RENAME TABLE a TO b", "a b", ""},
		{"RENAME TABLE a TO b, b TO plain", "a b b plain", "a move"},
		{"RENAME TABLE a TO _a_del, _a_gho TO a", "a _a_del _a_gho a", ""},
	} {
		var names []routing.Name
		for table := range strings.FieldsSeq(test.names) {
			names = append(names, routing.Name{Schema: "s", Table: table})
		}
		var got []string
		for _, r := range Read(test.sql, names).Removals(router) {
			got = append(got, fmt.Sprintf("%s %s%s", r.Source.Table, r.Event, r.Partitions))
		}
		if got := strings.Join(got, "; "); got != test.want {
			t.Errorf("%s: got %q, want %q", test.sql, got, test.want)
		}
	}
}

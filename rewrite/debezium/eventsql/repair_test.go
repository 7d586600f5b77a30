package eventsql

import (
	"cmp"
	"testing"
)

func TestRepair(t *testing.T) {
	for _, c := range []struct{ sql, want string }{
		{"UNIQUE INDEX u ON t (a)", "CREATE UNIQUE INDEX u ON t (a)"},
		{"index i on t (a) /*!80000 INVISIBLE", "CREATE index i on t (a) /*!80000 INVISIBLE */"},
		{"CREATE TABLE t (a INT) /*!50100 PARTITION BY KEY (a)", "CREATE TABLE t (a INT) /*!50100 PARTITION BY KEY (a) */"},
		{"ALTER TABLE t /*M!100100 COMMENT '*/'", "ALTER TABLE t /*M!100100 COMMENT '*/' */"},
		{"CREATE */ /*!50001 VIEW v AS SELECT 1", "/*! CREATE */ /*!50001 VIEW v AS SELECT 1 */"},
		{"CREATE TABLE t (a INT /*!80023 INVISIBLE */)", ""},
		{"CREATE TABLE `/*!` (a INT COMMENT '\\' /*!') # /*!", ""},
		{"CREATE VIEW v AS SELECT 2*/* two */3 /* /*! */", ""},
		{"DROP INDEX i ON t", ""},
	} {
		if got, want := string(repair([]byte(c.sql))), cmp.Or(c.want, c.sql); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

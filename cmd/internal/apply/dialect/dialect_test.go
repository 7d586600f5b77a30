package dialect

import (
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

func testPair(toMySQL bool) *Pair {
	mySQL, mariaDB := sqlconn.Server{Version: "8.4.2"}, sqlconn.Server{Version: "10.11.6-MariaDB"}
	if toMySQL {
		return &Pair{
			Source: mariaDB, Target: mySQL, defaults: map[string]string{"utf8mb4": "utf8mb4_general_ci"},
			targetCollations: map[string]bool{"utf8mb4_general_ci": true, "utf8mb4_0900_ai_ci": true},
		}
	}
	return &Pair{
		Source: mySQL, Target: mariaDB, defaults: map[string]string{"utf8mb4": "utf8mb4_0900_ai_ci"},
		targetCollations: map[string]bool{"utf8mb4_uca1400_nopad_ai_ci": true},
	}
}

// squeeze drops the blanks that erased words leave.
func squeeze(sql string) string { return strings.Join(strings.Fields(sql), " ") }

func TestTranslate(t *testing.T) {
	before := inspect.Table{Columns: []inspect.Column{{Name: "a"}}, Indexes: []inspect.Index{{Name: "k"}}}
	for _, c := range []struct {
		toMySQL   bool
		sql, want string
	}{
		{true, "CREATE TABLE t (uuid UUID, json INT, j JSON COMMENT 'JSON', KEY json (json)) ENGINE=Aria " +
			"PAGE_CHECKSUM=1",
			"CREATE TABLE t (uuid char(36) CHARACTER SET ascii, json INT, j longtext CHARACTER SET utf8mb4 " +
				"COLLATE utf8mb4_bin COMMENT 'JSON', KEY json (json)) ENGINE=InnoDB"},
		{true, "ALTER TABLE s.t CHANGE uuid json INT, ADD (n TEXT DEFAULT 'a,b', u CHAR(36) DEFAULT uuid())",
			"ALTER TABLE s.t CHANGE uuid json INT, ADD (n TEXT DEFAULT ('a,b'), u CHAR(36) DEFAULT (uuid()))"},
		{true, "ALTER ONLINE TABLE t ADD COLUMN IF NOT EXISTS a INT, ADD IF NOT EXISTS b INT, DROP IF EXISTS c, " +
			"DROP KEY IF EXISTS k, ALGORITHM=NOCOPY", "ALTER TABLE t ADD b INT , DROP KEY k"},
		{true, "CREATE INDEX IF NOT EXISTS k ON t (a)", ""},
		{true, "CREATE OR REPLACE TABLE `s`.`t` (a INT) CHARSET utf8mb4",
			"DROP TABLE IF EXISTS `s`.`t`; CREATE TABLE `s`.`t` (a INT) CHARSET utf8mb4 COLLATE utf8mb4_general_ci"},
		{true, "CREATE VIEW v AS SELECT 'COLLATE utf8mb4_uca1400_ai_ci' COLLATE utf8mb4_uca1400_ai_ci",
			"CREATE VIEW v AS SELECT 'COLLATE utf8mb4_uca1400_ai_ci' COLLATE utf8mb4_0900_ai_ci"},
		{false, "CREATE DATABASE d /*!40100 DEFAULT CHARACTER SET utf8mb4 */",
			"CREATE DATABASE d /*!40100 DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_uca1400_nopad_ai_ci */"},
		{false, "ALTER TABLE t ADD g INT AS (a IS NOT NULL) STORED NOT NULL, ADD p POINT SRID 4326, DROP CHECK c",
			"ALTER TABLE t ADD g INT AS (a IS NOT NULL) STORED , ADD p POINT , DROP CONSTRAINT c"},
	} {
		got := squeeze(strings.Join(testPair(c.toMySQL).Translate(Read(c.sql, 0), before), "; "))
		if got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.sql, got, c.want)
		}
	}
}

func TestCutKeys(t *testing.T) {
	rest, keys := CutKeys("CREATE TABLE `t` (\n  `a` int,\n  UNIQUE KEY `u` (`a`),\n" +
		"  KEY `k``1` (`a` DESC) /*!80000 INVISIBLE */,\n  KEY `k2` ((`a` + 1)) COMMENT 'x, y'\n) ENGINE=InnoDB")
	want := []Key{{"k`1", "KEY `k``1` (`a` DESC) /*!80000 INVISIBLE */"}, {"k2", "KEY `k2` ((`a` + 1)) COMMENT 'x, y'"}}
	if squeeze(rest) != "CREATE TABLE `t` ( `a` int, UNIQUE KEY `u` (`a`) ) ENGINE=InnoDB" ||
		!slices.Equal(keys, want) {
		t.Errorf("got %q and %q", rest, keys)
	}
	const child = "CREATE TABLE t (a int, KEY k (a), CONSTRAINT c FOREIGN KEY (a) REFERENCES p (a))"
	if rest, keys := CutKeys(child); rest != child || keys != nil {
		t.Errorf("a foreign key lost its index: %q", rest)
	}
}

func TestRepeatable(t *testing.T) {
	for sql, want := range map[string]bool{
		"INSERT INTO s.t (a) VALUES (NOW(), 'uuid()')": true,
		"UPDATE t SET a = a + 1 WHERE b IN (1, 2)":     true,
		"UPDATE t SET a = t(1)":                        false,
		"UPDATE t SET a = s.concat(1)":                 false,
		"UPDATE t SET a = @@hostname":                  false,
		"UPDATE t SET a = 1 /*!80000 + RAND() */":      false,
		"DELETE FROM t LIMIT 1":                        false,
		"INSERT INTO t SELECT * FROM t":                false,
	} {
		if got := Read(sql, 0).Repeatable("t"); got != want {
			t.Errorf("%s: got %t", sql, got)
		}
	}
}

// FuzzTranslate checks that any text is scanned whole, and that nothing changes between servers of one kind.
func FuzzTranslate(f *testing.F) {
	for _, seed := range []string{"CREATE TABLE t (", "ALTER TABLE", "ALTER TABLE t ADD",
		"CREATE TABLE t (a TEXT DEFAULT",
		"CREATE DATABASE d CHARSET", "DROP INDEX", "ALTER TABLE t ADD (", "CREATE OR REPLACE TABLE", "/* 'a", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		s := Read(sql, 0)
		if got := new(Pair).Translate(s, inspect.Table{}); !slices.Equal(got, []string{sql}) {
			t.Errorf("%q became %q", sql, got)
		}
		s.HidesRows()
		testPair(true).Translate(s, inspect.Table{})
		testPair(false).Translate(s, inspect.Table{})
	})
}

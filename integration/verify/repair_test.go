package verify

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// everyType has values at the edges of each type, and text that would be SQL if it were not escaped.
var everyType = []struct {
	sqlType string
	values  []string
}{
	{"TINYINT", []string{"-128", "127"}},
	{"BIGINT UNSIGNED", []string{"0", "18446744073709551615"}},
	{"INT(5) ZEROFILL", []string{"7", "123456"}},
	{"DECIMAL(65, 30)", []string{"-0.000000000000000000000000000001", "99999999999999999999999999999999999.5"}},
	{"FLOAT", []string{"1.0000001", "3.40282e38", "-1.17549e-38"}},
	{"DOUBLE", []string{"0.1e0 + 0.2e0", "1.7976931348623157e308", "5e-324"}},
	{"BIT(64)", []string{"0", "0x8000000000000027"}},
	{"YEAR", []string{"0", "2155"}},
	{"DATE", []string{"'0000-00-00'", "'2024-00-31'", "'9999-12-31'"}},
	{"TIME(6)", []string{"'-838:59:59'", "'-00:00:00.000001'"}},
	{"DATETIME(6)", []string{"'0000-00-00'", "'1000-01-01 00:00:00.000001'"}},
	{"TIMESTAMP(3) NULL ON UPDATE CURRENT_TIMESTAMP(3)", []string{"'2038-01-01 00:00:00.5'", "'2024-10-27 02:30:00'"}},
	{"CHAR(9) CHARSET latin1", []string{"''", "_latin1 0x81e9ff", "' a'"}},
	{"VARCHAR(60) CHARSET utf8mb4", []string{`'''); DROP TABLE keyless; -- \\'`, "'😀 '", "0x000a0d1a"}},
	{"VARCHAR(9) CHARSET gbk", []string{"_gbk 0xbf5c", "'N'"}},
	{"VARCHAR(9) CHARSET utf16", []string{"'é'", "''"}},
	{"BINARY(4)", []string{"''", "0x275c"}},
	{"BLOB", []string{"''", "0x00ff275c0a", "REPEAT(0xfe, 9000)"}},
	{"TEXT", []string{"'\\nDELIMITER x'", "'NULL'"}},
	{"ENUM('2', '1', 'it''s')", []string{"'1'", "'2'", "3", "'invalid'"}},
	{"SET('a', 'b')", []string{"''", "'a,b'"}},
	{"JSON", []string{`'{"a": "\\"\\\\"}'`, "'null'", "'[1, 2.5]'"}},
	{"GEOMETRY", []string{"POINT(1, 2)", "ST_GeomFromText('LINESTRING(0 0, 1 1)', 4326)"}},
}

func (p verifyPair) runFile(path string) {
	p.t.Helper()
	script, err := os.ReadFile(path)
	harness.Check(p.t, err)
	p.to.Client(p.t, "mysql").Input(string(script)).Output()
}

type randomRows struct{ *rand.Rand }

func (r randomRows) assignment(column int) string {
	values := append([]string{"NULL"}, everyType[column].values...)
	return fmt.Sprintf("c%d = %s", column, values[r.IntN(len(values))])
}

func (r randomRows) row(id int) string {
	parts := []string{fmt.Sprintf("id = %d, name = '%c''\\\\', u = %[1]d", id, "aZ"[id%2])}
	for column := range everyType {
		parts = append(parts, r.assignment(column))
	}
	return strings.Join(parts, ", ")
}

// fill makes a table on both sides. One without keys gets some rows three times.
func (r randomRows) fill(p verifyPair, table, keys string, rows int) {
	columns := "id INT NOT NULL, name VARCHAR(9) NOT NULL, u INT, twice INT AS (id * 2)"
	for i, c := range everyType {
		columns += fmt.Sprintf(", c%d %s", i, c.sqlType)
	}
	p.both("CREATE TABLE " + table + " (" + columns + keys + ")")
	for id := range rows {
		insert := "INSERT INTO " + table + " SET " + r.row(id)
		p.both(insert)
		if keys == "" && id%3 == 0 {
			p.both(insert + ";" + insert)
		}
	}
}

// damage returns SQL that removes, changes or adds a row, respells its key, or swaps two unique values.
func (r randomRows) damage(table string, rows int) string {
	id, other := r.IntN(rows), r.IntN(rows)
	return fmt.Sprintf([]string{
		"DELETE FROM %[1]s WHERE id = %[2]d LIMIT 2",
		"UPDATE %[1]s SET %[4]s WHERE id = %[2]d LIMIT 1",
		"INSERT IGNORE INTO %[1]s SET %[5]s",
		"UPDATE %[1]s SET name = UPPER(name) WHERE id = %[2]d",
		"UPDATE IGNORE %[1]s SET u = -1 WHERE u = %[2]d; UPDATE IGNORE %[1]s SET u = %[2]d WHERE u = %[3]d; " +
			"UPDATE IGNORE %[1]s SET u = %[3]d WHERE u = -1",
	}[r.IntN(5)], table, id, other, r.assignment(r.IntN(len(everyType))), r.row(id*2))
}

func TestARepairFileMakesTheTargetEqual(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		p := verifyOnOneServer(t, flavor)
		random := randomRows{rand.New(rand.NewPCG(21, 2))}
		names := []string{"composite", "keyless", "plain"}
		const rows = 30
		random.fill(p, "composite", ", PRIMARY KEY (name, id), UNIQUE (u)", rows)
		random.fill(p, "keyless", "", rows)
		random.fill(p, "plain", ", PRIMARY KEY (id)", rows)

		file := harness.File(t, "repair.sql", "")
		for range harness.Scale(3, 50) {
			for _, table := range names {
				for range 12 {
					p.target.Exec(random.damage(table, rows))
				}
			}
			harness.Equal(t, p.run("--repair", file, "--chunk-rows", "7").Code, 1)
			for range 2 { // The second run must change nothing.
				p.runFile(file)
				if got := p.run(); got.Code != 0 {
					t.Fatalf("after the repair:\n%s%s", got.Stdout, got.Stderr)
				}
			}
			for _, table := range names {
				query := "SELECT * FROM " + table + " ORDER BY id"
				harness.Equal(t, p.target.Rows(query), p.source.Rows(query))
			}
		}
	})
}

func TestARepairLeavesRowsThatHaveChangedSince(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		p := verifyOnOneServer(t, flavor)
		p.both("CREATE TABLE t (id INT PRIMARY KEY, v INT, u INT UNIQUE)")
		p.source.Exec("INSERT INTO t VALUES (1, 0, 1), (2, 0, 2), (4, 0, 4)")
		p.target.Exec("INSERT INTO t VALUES (2, 1, 2), (3, 1, 3), (4, 0, 5)")
		file := harness.File(t, "repair.sql", "")
		harness.Equal(t, p.run("--repair", file).Code, 1)

		p.target.Exec("INSERT INTO t VALUES (1, 0, 1); UPDATE t SET v = 7; DELETE FROM t WHERE id = 4")
		before := p.target.Rows("SELECT * FROM t ORDER BY id")
		p.runFile(file)
		harness.Equal(t, p.target.Rows("SELECT * FROM t ORDER BY id"), before)
	})
}

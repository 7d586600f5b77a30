package verify

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// Each row is a chunk, and differs in one value. So a checksum that overlooks any pair of values misses a row.
func TestTheChecksumTellsAnyTwoValuesApart(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		p := verifyOnOneServer(t, flavor)
		for _, table := range []string{"nullable", "strict"} {
			columns, usual := "id INT PRIMARY KEY", []string{}
			for i, c := range everyType {
				sqlType := c.sqlType
				if table == "strict" {
					sqlType = strings.Replace(sqlType, " NULL", "", 1) + " NOT NULL"
				}
				columns, usual = columns+fmt.Sprintf(", c%d %s", i, sqlType), append(usual, c.values[0])
			}
			var ours, theirs []string
			row := func(id, column int, value string) string {
				values := slices.Clone(usual)
				values[column] = value
				return fmt.Sprintf("(%d, %s)", id, strings.Join(values, ", "))
			}
			for column, c := range everyType {
				values := c.values
				if table == "nullable" {
					values = append([]string{"NULL"}, values...)
				}
				for i, value := range values {
					for _, other := range values[:i] {
						ours, theirs = append(ours, row(len(ours), column, value)),
							append(theirs, row(len(ours), column, other))
					}
				}
			}
			create := "CREATE TABLE " + table + " (" + columns + "); INSERT INTO " + table + " VALUES "
			p.source.Exec(create + strings.Join(ours, ", "))
			p.target.Exec(create + strings.Join(theirs, ", "))
			harness.Contains(t, p.run("--chunk-rows", "1", "--tables", "sales."+table).Stdout,
				fmt.Sprintf(": %d rows, %[1]d changed\n", len(ours)))
		}

		p.both("CREATE TABLE shifted (id INT PRIMARY KEY, a VARCHAR(9), b VARCHAR(9), m INT NOT NULL, n INT NOT NULL)")
		p.source.Exec("INSERT INTO shifted VALUES (1, 'a', '', 0, 0), (2, '', '', 1, 11), " +
			"(3, '0,', '', 0, 0), (4, NULL, '', 0, 0)")
		p.target.Exec("INSERT INTO shifted VALUES (1, '', 'a', 0, 0), (2, '', '', 11, 1), " +
			"(3, '', '0,', 0, 0), (4, '', NULL, 0, 0)")
		harness.Contains(t, p.run("--chunk-rows", "1", "--tables", "sales.shifted").Stdout, ": 4 rows, 4 changed\n")
	})
}

// A server cuts a joined string short, which must not hide the last rows.
func TestLongAndWideRowsAreComparedToTheEnd(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		p := verifyOnOneServer(t, flavor)
		wide := "CREATE TABLE wide (id INT PRIMARY KEY"
		for i := range 1000 {
			wide += fmt.Sprintf(", c%d VARBINARY(4)", i)
		}
		p.both(wide + "); INSERT INTO wide (id) VALUES (1), (2)")
		p.both(`CREATE TABLE lengthy (id INT PRIMARY KEY, v VARBINARY(60000) NOT NULL);
			INSERT INTO lengthy WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
			SELECT i, REPEAT('x', 60000) FROM n`)
		p.target.Exec("UPDATE lengthy SET v = REPEAT('y', 60000) WHERE id = 300; " +
			"UPDATE wide SET c999 = '' WHERE id = 2")
		p.want(1, `
FAIL sales.lengthy -> archive.lengthy: 300 rows, 1 changed
     changed id=300 (v)
FAIL sales.wide -> archive.wide: 2 rows, 1 changed
     changed id=2 (c999)
2 tables and 302 rows compared, 2 failed
`)
	})
}

// Ranges are cut by arithmetic where keys are dense, and none may be lost or read twice where they stop being so.
func TestEveryRowIsComparedOnceWhateverTheGapsInItsKey(t *testing.T) {
	t.Parallel()
	p := verifyOnOneServer(t, harness.MariaDB)
	p.both(`CREATE TABLE signed (id BIGINT PRIMARY KEY, v INT);
		CREATE TABLE plus (id BIGINT UNSIGNED PRIMARY KEY, v INT);
		INSERT INTO signed SELECT CAST(seq AS SIGNED) - 2000, 0 FROM seq_1_to_4000;
		INSERT INTO signed SELECT seq * 1000003, 0 FROM seq_1_to_2000;
		INSERT INTO signed SELECT 9223372036854775807 - seq, 0 FROM seq_0_to_3999;
		INSERT INTO plus SELECT 9223372036854770807 + seq, 0 FROM seq_1_to_10000`)
	p.target.Exec(`UPDATE signed SET v = 1 WHERE id IN (-1999, 0, 2000, 1000003, 9223372036854775807);
		INSERT INTO signed VALUES (2001, 0); DELETE FROM plus WHERE id IN (9223372036854775807, 9223372036854775808)`)
	for _, rows := range []string{"70", "3000", "50000"} {
		harness.Contains(t, p.run("--chunk-rows", rows).Stdout,
			"signed: 10000 rows, 5 changed, 1 extra\n", "plus: 10000 rows, 2 missing\n")
	}
}

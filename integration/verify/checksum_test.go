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

func TestATableOfAThousandColumnsIsCompared(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		p := verifyOnOneServer(t, flavor)
		wide := "CREATE TABLE wide (id INT PRIMARY KEY"
		for i := range 1000 {
			wide += fmt.Sprintf(", c%d VARBINARY(4)", i)
		}
		p.both(wide + "); INSERT INTO wide (id) VALUES (1), (2)")
		p.target.Exec("UPDATE wide SET c999 = '' WHERE id = 2")
		harness.Contains(t, p.run().Stdout, ": 2 rows, 1 changed\n     changed id=2 (c999)\n")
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

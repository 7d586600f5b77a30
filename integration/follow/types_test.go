package follow

import (
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// edge is a column type, and values at its edges.
type edge struct {
	definition string
	values     []string
}

func column(definition string, values ...string) edge { return edge{definition, values} }

var commonEdges = []edge{
	column("TINYINT", "-128", "127", "0"),
	column("TINYINT UNSIGNED", "255", "128"),
	column("SMALLINT", "-32768", "32767"),
	column("SMALLINT UNSIGNED", "65535"),
	column("MEDIUMINT", "-8388608", "8388607", "-1"),
	column("MEDIUMINT UNSIGNED", "16777215"),
	column("INT", "-2147483648", "2147483647"),
	column("INT(8) UNSIGNED ZEROFILL", "4294967295", "7"),
	column("BIGINT", "-9223372036854775808", "9223372036854775807"),
	column("BIGINT UNSIGNED", "18446744073709551615", "9223372036854775808"),
	column("DECIMAL(65,30)", strings.Repeat("9", 35)+"."+strings.Repeat("9", 30), "-0."+strings.Repeat("0", 29)+"1",
		"0"),
	column("DECIMAL(18,9)", "-999999999.999999999", "1000.000000001"),
	column("DECIMAL(4,4)", "-0.9999", "0.0001"),
	column("DECIMAL(10,0)", "-1000000000", "9999999999"),
	column("FLOAT", "3.40282e38", "-1.17549e-38", "1e-45", "1.2345678", "16777217"),
	column("FLOAT(7,3)", "1234.567", "-0.001"),
	column("DOUBLE", "1.7976931348623157e308", "-4.9e-324", "0.1", "0.30000000000000004"),
	column("BIT(1)", "0", "1"),
	column("BIT(13)", "8191", "256"),
	column("BIT(64)", "18446744073709551615", "1"),
	column("YEAR", "0", "1901", "2155"),
	column("DATE", "'0000-00-00'", "'0001-01-01'", "'9999-12-31'", "'2020-00-00'", "'2021-02-31'"),
	column("TIME", "'-838:59:59'", "'838:59:59'", "'00:00:00'"),
	column("TIME(1)", "'-00:00:00.1'", "'-01:00:01.9'", "'12:00:00.5'"),
	column("TIME(4)", "'-00:00:00.0001'", "'-837:59:59.9999'"),
	column("TIME(6)", "'-00:00:00.000001'", "'837:59:59.999999'", "'-00:00:01'"),
	column("DATETIME", "'0000-00-00 00:00:00'", "'9999-12-31 23:59:59'", "'2021-03-28 02:30:00'"),
	column("DATETIME(3)", "'1000-01-01 00:00:00.001'", "'1969-12-31 23:59:59.999'"),
	column("DATETIME(6)", "'9999-12-31 23:59:59.999999'", "'2020-01-00 00:00:00.000001'"),
	column("TIMESTAMP NULL", "'0000-00-00 00:00:00'", "FROM_UNIXTIME(1)", "FROM_UNIXTIME(2147483647)"),
	column("TIMESTAMP(2) NULL", "FROM_UNIXTIME(1635640200.01)", "FROM_UNIXTIME(86400.99)"),
	column("TIMESTAMP(6) NULL DEFAULT NULL ON UPDATE CURRENT_TIMESTAMP(6)", "FROM_UNIXTIME(2147483647.999999)"),
	column("CHAR(0)", "''"),
	column("CHAR(255) CHARACTER SET utf8mb4", "REPEAT('😀', 255)", "' a '", "''"),
	column("CHAR(3) CHARACTER SET ucs2", "'é '", "'中文字'"),
	column("VARCHAR(300) CHARACTER SET utf8mb4", `'it''s \\ "\0\n\Z; -- '`, "REPEAT('é', 300)", "'a  '", "'NULL'"),
	column("VARCHAR(20) CHARACTER SET latin1", "_latin1 x'80818dff5c27'", "'é'"),
	column("VARCHAR(20) CHARACTER SET utf8mb3", "'中'"),
	column("VARCHAR(20) CHARACTER SET sjis", "_sjis x'955c8f5c'"),
	column("VARCHAR(20) CHARACTER SET gbk", "_gbk x'bf5c'", "'中文'"),
	column("VARCHAR(20) CHARACTER SET cp932", "_cp932 x'879a'", "_cp932 x'81e6'"),
	column("VARCHAR(20) CHARACTER SET utf16", "'😀\\''"),
	column("VARCHAR(20) CHARACTER SET utf32", "'😀 '"),
	column("TINYTEXT CHARACTER SET cp1251", "'Привет'", "''"),
	column("TEXT", "REPEAT('x', 65535)", "''"),
	column("BINARY(4)", "x'00'", "x'27005c00'", "x'20202020'"),
	column("VARBINARY(300)", "x'ff00'", "REPEAT(x'5c', 300)", "''"),
	column("MEDIUMBLOB", "REPEAT(x'00ff27', 25000)", "''"),
	column("TINYBLOB", "REPEAT(x'00', 255)"),
	column("BLOB", "REPEAT(x'1a', 256)"),
	column("MEDIUMTEXT CHARACTER SET utf16le", "'😀'"),
	column("LONGTEXT CHARACTER SET big5", "_big5 x'b35c'"),
	column("POINT", "POINT(1e-300, 1.7976931348623157e308)"),
	column("LONGBLOB", "x'c328'"),
	column(`ENUM('b', '2', '1', 'it''s', 'é', '')`, "1", "2", "3", "4", "5", "6", "'no such label'"),
	column("SET("+setMembers()+")", "''", "'m63'", "'m0,m31,m63'"),
	column("GEOMETRY", "ST_GeomFromText('POLYGON((0 0,1 0,1 1,0 0))')", "POINT(0.1, -1e300)"),
	column("JSON", `'null'`, `'{"b": [1, -2.5, 1e100, "é\\n\\"", true], "aa": {"": null}}'`, `'"text"'`,
		`'[18446744073709551615, -9223372036854775808, 70000, 1e15, 1e-16, 0.1234567890123456]'`,
		`JSON_OBJECT('price', 1.50, 'exact', 12345678901234567890.123456789, 'a "b', JSON_ARRAY(0.10))`,
		`JSON_ARRAY(DATE '2020-01-02', TIME '-03:04:05.5', TIMESTAMP '2020-01-02 03:04:05')`,
		`JSON_OBJECT('large', REPEAT('x', 70000), 'n', 100000)`),
}

var mariaDBEdges = []edge{
	column("UUID", "'123e4567-e89b-12d3-a456-426655440000'", "'00000000-0000-0000-0000-000000000000'",
		"'01890a5d-ac96-774b-bcce-b302099a8057'"),
	column("INET6", "'::'", "'2001:db8::ff00:42:8329'", "'::ffff:1.2.3.4'", "'1:0:2:3:4:5:6:7'", "'1::'",
		"'::1.2.3.4'"),
	column("INET4", "'0.0.0.0'", "'255.1.2.0'"),
	column("VARCHAR(500) COMPRESSED", "REPEAT('ab', 250)", "'short'", "''"),
	column("BLOB COMPRESSED", "REPEAT(x'00ff', 5000)"),
	column("TEXT DEFAULT 'none'", "DEFAULT"),
	column("VARCHAR(9) COLLATE utf8mb4_uca1400_ai_ci", "'É'"),
}

func setMembers() string {
	members := make([]string, 64)
	for i := range members {
		members[i] = fmt.Sprintf("'m%d'", i)
	}
	return strings.Join(members, ",")
}

// edgeTables writes rows with every edge to two tables, one of which has no key.
type edgeTables []edge

func edgesOf(flavor harness.Flavor) edgeTables {
	if flavor == harness.MariaDB {
		return append(edgeTables(mariaDBEdges), commonEdges...)
	}
	return commonEdges
}

// edgeRows is enough rows to hold each value, and NULL.
const edgeRows = 8

func (e edgeTables) create(suffix string) []string {
	columns := ""
	for i, edge := range e {
		columns += fmt.Sprintf(", c%d %s", i, edge.definition)
	}
	return []string{
		"CREATE TABLE edges" + suffix + " (id INT PRIMARY KEY" + columns + ", twice BIGINT AS (id * 2) VIRTUAL)",
		"CREATE TABLE loose_edges" + suffix + " (id INT" + columns + ")",
	}
}

// set returns the assignments for one of the edgeRows.
func (e edgeTables) set(row int) string {
	assignments := make([]string, len(e))
	for i, edge := range e {
		value := "NULL"
		if at := row % (len(edge.values) + 1); at < len(edge.values) {
			value = edge.values[at]
		}
		assignments[i] = fmt.Sprintf("c%d = %s", i, value)
	}
	return strings.Join(assignments, ", ")
}

func (e edgeTables) insert(suffix string, id, row int) []string {
	rest := fmt.Sprintf("%s SET id = %d, %s", suffix, id, e.set(row))
	return []string{"INSERT INTO edges" + rest, "INSERT INTO loose_edges" + rest}
}

func (e edgeTables) update(suffix string, id, row int) []string {
	rest := fmt.Sprintf("%s SET %s WHERE id = %d", suffix, e.set(row), id)
	return []string{"UPDATE edges" + rest, "UPDATE loose_edges" + rest}
}

func (edgeTables) remove(suffix string, id int) []string {
	rest := fmt.Sprintf("%s WHERE id = %d", suffix, id)
	return []string{"DELETE FROM edges" + rest, "DELETE FROM loose_edges" + rest}
}

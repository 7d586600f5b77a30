package debezium

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// eventType is a column type, with values as Debezium's documentation encodes them and as the server prints them.
type eventType struct {
	declared, schema, shown string
	values                  []string // pairs
}

func logicalType(kind, name string) string { return fmt.Sprintf(`"type":%q,"name":%q`, kind, name) }

func decimalType(scale string) string {
	return logicalType("bytes", "org.apache.kafka.connect.data.Decimal") + `,"parameters":{"scale":"` + scale + `"}`
}

var (
	nines      = strings.Repeat("9", 35) + "." + strings.Repeat("9", 30)
	eventTypes = []eventType{
		{"BOOLEAN", `"type":"boolean"`, "", []string{`true`, "1", `false`, "0", `-7`, "-7"}},
		{"TINYINT", `"type":"int16"`, "", []string{`-128`, "-128", `127`, "127"}},
		{"SMALLINT UNSIGNED", `"type":"int32"`, "", []string{`65535`, "65535", `0`, "0"}},
		{"MEDIUMINT", `"type":"int32"`, "", []string{`-8388608`, "-8388608"}},
		{"INT UNSIGNED", `"type":"int64"`, "", []string{`4294967295`, "4294967295"}},
		{"BIGINT", `"type":"int64"`, "", []string{`-9223372036854775808`, "-9223372036854775808", `9007199254740993`, "9007199254740993"}},
		{"BIGINT UNSIGNED", `"type":"int64"`, "", []string{`-1`, "18446744073709551615", `-9223372036854775808`, "9223372036854775808", `9223372036854775807`, "9223372036854775807"}},
		{"DECIMAL(10,2)", decimalType("2"), "", []string{`"MDk="`, "123.45", `"/w=="`, "-0.01", `"AIA="`, "1.28", `"gA=="`, "-1.28", `"AA=="`, "0.00"}},
		{"DECIMAL(65,30)", decimalType("30"), "", []string{`"APMWJxx/w5CKi+9GTjlF73olNgn//////////w=="`, nines, `"/wzp2OOAPG91dBC5sca6EIXayfYAAAAAAAAAAQ=="`, "-" + nines}},
		{"FLOAT", `"type":"float"`, "%s+0e0", []string{`3.4028235E38`, "3.4028234663852886e38", `0.1`, "0.10000000149011612", `1.17549435E-38`, "1.1754943508222875e-38"}},
		{"FLOAT(7,2)", `"type":"double"`, "", []string{`5.610000133514404`, "5.61"}},
		{"DOUBLE", `"type":"double"`, "CONCAT(%s)", []string{`-1.7976931348623157E308`, "-1.7976931348623157e308", `0.1`, "0.1", `2.2250738585072014E-308`, "2.2250738585072014e-308"}},
		{"BIT(1)", `"type":"boolean"`, "%s+0", []string{`true`, "1", `false`, "0"}},
		{"BIT(10)", logicalType("bytes", "io.debezium.data.Bits"), "BIN(%s)", []string{`"AQI="`, "1000000001", `"AAA="`, "0"}},
		{"BIT(64)", logicalType("bytes", "io.debezium.data.Bits"), "HEX(%s)", []string{`"AQAAAAAAAP8="`, "FF00000000000001"}},
		{"DATE", logicalType("int32", "io.debezium.time.Date"), "", []string{`0`, "1970-01-01", `-354285`, "1000-01-01", `2932896`, "9999-12-31", `-141432`, "1582-10-10"}},
		{"TIME", logicalType("int64", "io.debezium.time.MicroTime"), "", []string{`3020399000000`, "838:59:59", `-3020399000000`, "-838:59:59", `0`, "00:00:00"}},
		{"TIME(6)", logicalType("int64", "io.debezium.time.MicroTime"), "", []string{`-1`, "-00:00:00.000001", `90000000001`, "25:00:00.000001"}},
		{"DATETIME", logicalType("int64", "io.debezium.time.Timestamp"), "", []string{`1529476623000`, "2018-06-20 06:37:03", `-30610224000000`, "1000-01-01 00:00:00"}},
		{"DATETIME(3)", logicalType("int64", "io.debezium.time.Timestamp"), "", []string{`-1`, "1969-12-31 23:59:59.999"}},
		{"DATETIME(4)", logicalType("int64", "io.debezium.time.MicroTimestamp"), "", []string{`100`, "1970-01-01 00:00:00.0001"}},
		{"DATETIME(6)", logicalType("int64", "io.debezium.time.MicroTimestamp"), "", []string{`253402300799999999`, "9999-12-31 23:59:59.999999"}},
		{"TIMESTAMP(6) NULL", logicalType("string", "io.debezium.time.ZonedTimestamp"), "UNIX_TIMESTAMP(%s)", []string{`"1970-01-01T00:00:01Z"`, "1.000000", `"2038-01-19T03:14:07.999999Z"`, "2147483647.999999"}},
		{"TIMESTAMP NULL", logicalType("string", "io.debezium.time.ZonedTimestamp"), "CONCAT(%s)", []string{`"1970-01-01T00:00:00Z"`, "0000-00-00 00:00:00"}},
		{"YEAR", logicalType("int32", "io.debezium.time.Year"), "%s+0", []string{`1901`, "1901", `2155`, "2155", `0`, "0", `1900`, "0"}},
		{"CHAR(3)", `"type":"string"`, "", []string{`"a"`, "a", `""`, "", `"😀😀😀"`, "😀😀😀"}},
		{"VARCHAR(40)", `"type":"string"`, "", []string{`"'); DROP TABLE t; -- \\"`, `'); DROP TABLE t; -- \`, `"a\u0000\n\ud83d\ude00 "`, "a\x00\n😀 ", `"1234"`, "1234"}},
		{"VARCHAR(5) CHARSET latin1", `"type":"string"`, "", []string{`"é€"`, "é€"}},
		{"LONGTEXT", `"type":"string"`, "", []string{`"` + strings.Repeat("é", 70000) + `"`, strings.Repeat("é", 70000)}},
		{"ENUM('2','1','a,b','')", logicalType("string", "io.debezium.data.Enum"), "", []string{`"1"`, "1", `"a,b"`, "a,b", `""`, ""}},
		{"SET('a','b','c')", logicalType("string", "io.debezium.data.EnumSet"), "", []string{`"a,c"`, "a,c", `""`, ""}},
		{"JSON", logicalType("string", "io.debezium.data.Json"), "", []string{`"{\"a\": [18446744073709551615, \"é\"]}"`, `{"a": [18446744073709551615, "é"]}`, `"null"`, "null", `"\"x\""`, `"x"`}},
		{"BINARY(4)", `"type":"bytes"`, "HEX(%s)", []string{`"/w=="`, "FF000000", `"AAAAJw=="`, "00000027"}},
		{"VARBINARY(4)", `"type":"bytes"`, "HEX(%s)", []string{`"1234"`, "D76DF8", `""`, ""}},
		{"BLOB", `"type":"bytes"`, "HEX(%s)", []string{`"AFz/"`, "005CFF"}},
		{"POINT", logicalType("struct", "io.debezium.data.geometry.Point"), "CONCAT(ST_SRID(%[1]s), ' ', HEX(SUBSTRING(%[1]s, 10)))", []string{
			`{"x":120,"y":30,"wkb":"AQEAAAAAAAAAAABeQAAAAAAAAD5A","srid":4326}`, "4326 0000000000005E400000000000003E40"}},
		{"GEOMETRY", logicalType("struct", "io.debezium.data.geometry.Geometry"), "ST_AsText(%s)", []string{`{"wkb":"AQIAAAACAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAPA/AAAAAAAA8D8=","srid":null}`, "LINESTRING(0 0,1 1)"}},
	}
)

// everyType returns a table of all types, its envelope's schema, and its rows in both forms. The last row is all NULL.
func everyType() (definition, schema, shown string, rows []string, want [][]string) {
	var columns, fields, expressions []string
	for i, c := range eventTypes {
		name := fmt.Sprint("c", i)
		columns, fields = append(columns, name+" "+c.declared), append(fields, fmt.Sprintf(`{%s,"optional":true,"field":%q}`, c.schema, name))
		expressions = append(expressions, fmt.Sprintf(cmp.Or(c.shown, "%s"), name))
	}
	const count = 6
	for n := range count {
		members, cells := []string{fmt.Sprintf(`"id":%d`, n)}, []string{}
		for i, c := range eventTypes {
			value, cell := "null", harness.Null
			if n < count-1 {
				value, cell = c.values[2*n%len(c.values)], c.values[2*n%len(c.values)+1]
			}
			members, cells = append(members, fmt.Sprintf(`"c%d":%s`, i, value)), append(cells, cell)
		}
		rows, want = append(rows, "{"+strings.Join(members, ",")+"}"), append(want, cells)
	}
	schema = fmt.Sprintf(`{"type":"struct","fields":[{"type":"struct","fields":[%[1]s],"field":"before"},{"type":"struct","fields":[%[1]s],"field":"after"}]}`, strings.Join(fields, ","))
	return strings.Join(columns, ","), schema, "CONCAT(" + strings.Join(expressions, "),CONCAT(") + ")", rows, want
}

func TestApplyEveryType(t *testing.T) {
	t.Parallel()
	definition, schema, shown, rows, want := everyType()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target := newEventTarget(t, flavor)
		target.Exec(t, "SET GLOBAL time_zone='+05:30'")
		defer target.Exec(t, "SET GLOBAL time_zone=DEFAULT")
		for database, envelope := range map[string]string{"bare": "%s", "wrapped": `{"schema":` + schema + `,"payload":%s}`} {
			s := new(eventStream).snapshot(database, "keyed (id INT AUTO_INCREMENT PRIMARY KEY,"+definition+")", "keyless (id INT,"+definition+")")
			first := len(s.lines)
			s.read(database+".keyed", rows...).read(database+".keyless", rows...)
			// Without a key, every value must also find its row again.
			for _, row := range rows {
				s.create(database+".keyless", row).update(database+".keyless", row, rows[0]).delete(database+".keyless", rows[0])
			}
			for i := first; i < len(s.lines); i++ {
				s.lines[i] = fmt.Sprintf(envelope, s.lines[i])
			}
			target.apply(s.String())
			for _, table := range []string{"keyed", "keyless"} {
				got := target.Rows(t, fmt.Sprintf("SELECT id, %s FROM archive.%s_%s ORDER BY id", shown, database, table))
				harness.Equal(t, len(got), len(want))
				for n, row := range got {
					harness.Equal(t, row[0], fmt.Sprint(n))
					for i, cell := range row[1:] {
						if cell != want[n][i] {
							t.Errorf("%s.%s, row %d, %s: got %.80q, want %.80q", database, table, n, eventTypes[i].declared, cell, want[n][i])
						}
					}
				}
			}
		}
	})
}

func TestApplyOtherModes(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MySQL)
	s := new(eventStream).snapshot("s", "t (d DECIMAL(6,2), b VARBINARY(9), at DATETIME(6), n BIGINT UNSIGNED)").
		read("s.t", `{"d":"1234","b":"6869","at":1500,"n":"AP//////////"}`)
	target.apply(s.String(), "--decimal-mode", "string", "--binary-mode", "hex", "--time-mode", "connect", "--bigint-unsigned-mode", "precise")
	target.want("s_t", "1234.00,hi,1970-01-01 00:00:01.500000,18446744073709551615")
}

func TestApplyStopsAtWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target := newEventTarget(t, flavor)
		s := new(eventStream).snapshot("s", "t (id INT PRIMARY KEY, n TINYINT, e ENUM('a'), l VARCHAR(9) CHARSET latin1, u CHAR(9) UNIQUE, j JSON)").
			create("s.t", `{"id":0,"u":"secret"}`)
		target.apply(s.String())
		for i, c := range []struct{ members, want string }{
			{`"n":128`, "'n'"},
			{`"n":"secret"`, "ErrValueDoesNotFit: field after.n: for a column of type tinyint"},
			{`"e":"secret"`, "'e'"},
			{`"l":"secret😀"`, "Incorrect string value"},
			{`"u":"secret"`, "Duplicate entry"},
			{`"u":"__debezium_unavailable_value"`, "field after.u"},
			{`"j":"{secret"`, ".j"},
			{`"extra":"secret"`, "field after.extra: archive.s_t has no such column"},
			{`"n":secret`, "ErrBadEvent: field after.n: not valid JSON"},
		} {
			s.lines = nil
			for n := range 5 {
				s.create("s.t", fmt.Sprintf(`{"id":%d}`, 1+5*i+n))
			}
			result := target.wantStop(s.create("s.t", `{"id":-1,`+c.members+`}`).create("s.t", `{"id":-1}`).String(), "line 6: ", c.want)
			harness.Contains(t, result.Stdout, "Applied 5 row changes")
			harness.Equal(t, target.Value(t, "SELECT COUNT(*) FROM archive.s_t"), fmt.Sprint(6+5*i))
			if strings.Contains(result.Stderr, "secret") {
				t.Errorf("a row value is in the error: %s", result.Stderr)
			}
		}
	})
}

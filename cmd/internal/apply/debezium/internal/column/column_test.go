package column

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/internal/jsonspan"
	"github.com/tableroute/tableroute/internal/sqltext"
)

func parse(input string) jsonspan.Value {
	v, _ := jsonspan.NewWindow(strings.NewReader(input)).Parse(0)
	return v
}

func named(logical string) string { return `{"type":"int64","name":"` + logical + `"}` }

func packed(scale string) string {
	return `{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"` + scale + `"}}`
}

// The default encodings meet a real server in the integration tests. These are the other modes, and the refusals.
var cases = []struct {
	declared, value, schema string
	modes                   Modes
	want                    string
}{
	{declared: "decimal(10,2)", value: `"1234"`, want: "-26588.24"}, // D7 6D F8
	{declared: "decimal(10,2)", value: `"1234"`, modes: Modes{Decimal: "string"}, want: "1234.00"},
	{declared: "decimal(10,2)", value: `"1234"`, schema: `{"type":"string"}`, want: "1234.00"},
	{declared: "decimal(10,2)", value: `"BNI="`, schema: packed("1"), modes: Modes{Decimal: "string"}, want: "123.40"},
	{declared: "decimal(10,2)", value: `"BNI="`, schema: packed("3"), want: "more digits after the point than the column keeps"},
	{declared: "decimal(10,2)", value: `-1.5E-1`, want: "-0.15"},
	{declared: "decimal(10,2)", value: `"12.34"`, want: "the value is not base64; check --decimal-mode"},
	{declared: "decimal(10,2)", value: `"1/2"`, modes: Modes{Decimal: "string"}, want: "not a decimal number; check --decimal-mode"},
	{declared: "decimal(3,2)", value: `10`, want: "out of range"},
	{declared: "bigint unsigned", value: `"AP//////////"`, schema: packed("0"), want: "18446744073709551615"},
	{declared: "bigint unsigned", value: `"AP//////////"`, modes: Modes{BigintUnsigned: "precise"}, want: "18446744073709551615"},
	{declared: "bigint(20) unsigned", value: `"1234"`, want: "check --bigint-unsigned-mode"},
	{declared: "bigint", value: `9.007199254740993e15`, want: "found a fraction or an exponent"},
	{declared: "bigint", value: `5`, schema: named("io.debezium.time.Date"), want: "the value is io.debezium.time.Date"},
	{declared: "int", value: `"5"`, want: "expected a whole number and found a string"},
	{declared: "int", value: `null`, want: "the column is NOT NULL"},
	{declared: "float", value: `1e39`, want: "out of range"},
	{declared: "bit(9)", value: `"AAI="`, want: "out of range"},
	{declared: "year", value: `69`, want: "out of range"},
	{declared: "date", value: `"2017-09-15Z"`, want: "'2017-09-15'"},
	{declared: "date", value: `2932897`, want: "out of range"},
	{declared: "date", value: `5`, schema: named("io.debezium.time.Timestamp"), want: "the value is io.debezium.time.Timestamp"},
	{declared: "time(3)", value: `"04:05:11.789Z"`, want: "'04:05:11.789000'"},
	{declared: "time(3)", value: `1500`, modes: Modes{Time: "connect"}, want: "'00:00:01.500000'"},
	{declared: "time(3)", value: `1500`, modes: Modes{Time: "adaptive"}, want: "'00:00:01.500000'"},
	{declared: "time(3)", value: `1500`, want: "more digits after the point than the column keeps"},
	{declared: "time", value: `9223372036854775807`, want: "out of range"},
	{declared: "datetime(6)", value: `1500`, modes: Modes{Time: "connect"}, want: "'1970-01-01 00:00:01.5'"},
	{declared: "datetime(6)", value: `1500`, schema: named("io.debezium.time.Timestamp"), want: "'1970-01-01 00:00:01.5'"},
	{declared: "datetime", value: `-1000000000`, modes: Modes{Time: "nanoseconds"}, want: "'1969-12-31 23:59:59'"},
	{declared: "datetime", value: `1529476623000000`, want: "out of range"},
	{declared: "timestamp", value: `"2018-06-20T06:37:03-07:00"`, want: "'2018-06-20 13:37:03'"},
	{declared: "timestamp", value: `"2018-06-20T06:37:03+0100"`, want: "'2018-06-20 05:37:03'"},
	{declared: "timestamp", value: `"2018-06-20T06:37:03"`, want: "not in the ISO 8601 form 2006-01-02T15:04:05Z"},
	{declared: "datetime(1)", value: `"2018-06-20 06:37:03.5"`, want: "'2018-06-20 06:37:03.5'"},
	{declared: "timestamp", value: `1529476623`, want: "expected an ISO 8601 string and found a number"},
	{declared: "blob", value: `"cafe"`, want: "X'71a7de'"},
	{declared: "blob", value: `"cafe"`, modes: Modes{Binary: "hex"}, want: "X'cafe'"},
	{declared: "blob", value: `"cafe"`, schema: `{"type":"string"}`, want: "give the connector's setting as --binary-mode"},
	{declared: "blob", value: `"-_8="`, modes: Modes{Binary: "base64-url-safe"}, want: "X'fbff'"},
	{declared: "blob", value: `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`, want: ErrUnavailable.Error()},
	{declared: "text", value: `"__debezium_unavailable_value"`, want: ErrUnavailable.Error()},
	{declared: "varchar(3)", value: `"__debezium_unavailable_value"`, want: ErrUnavailable.Error()},
	{declared: "varchar(3)", value: `"abc "`, want: "too long"},
	{declared: "text", value: `"\ud83d"`, want: "save the input as UTF-8"},
	{declared: "enum('1','2')", value: `2`, want: "expected a string and found a number"},
	{declared: "enum('a, b','c')", value: `"a\\, b"`, want: sqltext.String("a, b")},
	{declared: `enum('a,b','a\\,b')`, value: `"a\\,b"`, want: sqltext.String(`a\,b`)},
	{declared: "enum('it''s')", value: `""`, want: "0"},
	{declared: "enum('a','')", value: `""`, want: sqltext.String("")},
	{declared: "vector(2)", value: `[1,-2]`, want: "X'0000803f000000c0'"},
	{declared: "xmltype", value: `"x"`, want: "not supported"},
}

// literal shows a datum as SQL. Numbers and times go in as they are, so they must hold nothing else.
func literal(d Datum, err error) (string, error) {
	switch d.Kind {
	case Null:
		return "NULL", err
	case InvalidEnum:
		return "0", err
	case Temporal:
		return "'" + string(d.Bytes) + "'", err
	case Text:
		return sqltext.String(string(d.Bytes)), err
	case Bytes:
		return fmt.Sprintf("X'%x'", d.Bytes), err
	default:
		return string(d.Bytes), err
	}
}

func TestLiteral(t *testing.T) {
	for _, c := range cases {
		got, err := literal(New(c.declared, false).Decode(parse(c.value), c.modes.Encoding(parse(c.schema))))
		if err == nil && got != c.want || err != nil && !strings.HasSuffix(err.Error(), c.want) {
			t.Errorf("%s from %s: got %q, %v; want %s", c.declared, c.value, got, err, c.want)
		}
	}
}

var oneLiteral = regexp.MustCompile(`^(NULL|-?\d+(\.\d+)?(e[-+]\d+)?|(_utf8mb4 )?X'[0-9a-f]*'|(_utf8mb4)?'[^'\\]*')$`)

func FuzzValuesStayValues(f *testing.F) {
	for _, c := range cases {
		f.Add(c.value, c.schema)
	}
	types := []string{"bigint unsigned", "decimal(65,30)", "float", "bit(64)", "year", "date", "time(6)", "datetime(6)", "timestamp", "text", "binary(4)", "point", "vector(2)"}
	f.Fuzz(func(t *testing.T, value, schema string) {
		v, encoding := parse(value), Modes{}.Encoding(parse(schema))
		for _, declared := range types {
			if got, err := literal(New(declared, true).Decode(v, encoding)); err == nil && !oneLiteral.MatchString(got) {
				t.Errorf("%s: %q is not one literal", declared, got)
			}
		}
	})
}

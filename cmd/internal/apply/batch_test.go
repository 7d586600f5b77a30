package apply

import (
	"errors"
	"math"
	"testing"

	"github.com/tableroute/tableroute/internal/inspect"
)

// planFor has a field for each column. The first is the key.
func planFor(t testing.TB, charset string, types ...string) *TablePlan {
	p := &TablePlan{table: &table{quoted: "`t`", rollsBack: true}}
	var fields []Field
	for i, columnType := range types {
		name := string(rune('a' + i))
		p.table.definition.Columns = append(p.table.definition.Columns, inspect.Column{Name: name, Type: columnType})
		fields = append(fields, Field{name, charset})
	}
	p.table.definition.Indexes = []inspect.Index{{Unique: true, Columns: []string{"a"}}}
	if err := p.match(fields, Server{}); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestValuesAreWrittenOrRefused(t *testing.T) {
	const refused = ""
	patch := JSONPatch([]JSONEdit{{JSONInsert, "$[0]", Text([]byte(`"it's"`))}, {Op: JSONRemove, Path: "$.k"}})
	for _, test := range []struct {
		columnType, charset string
		value               Value
		want                string
	}{
		{"bigint unsigned", "", Uint(math.MaxUint64), "18446744073709551615"},
		{"int", "", Null(), refused},
		{"int", "", Value{}, "DEFAULT"},
		{"int", "", Decimal([]byte("1.5")), refused},
		{"decimal(5,2)", "", Decimal([]byte("-1.2500")), "-1.2500"},
		{"decimal(5,2)", "", Decimal([]byte("1.255")), refused},
		{"decimal(5,2)", "", Decimal([]byte("1-1")), refused},
		{"decimal(5,2)", "", Decimal([]byte("1); DO (1")), refused},
		{"float", "", Float(float64(float32(0.1))), "1.0000000149011612e-01"},
		{"float", "", Float(0.1), refused},
		{"double", "", Float(math.NaN()), refused},
		{"datetime(3)", "", Temporal([]byte("2020-01-02 03:04:05.678000")), "'2020-01-02 03:04:05.678000'"},
		{"datetime", "", Temporal([]byte("2020-01-02 03:04:05.5")), refused},
		{"date", "", Temporal([]byte("2020-01-02 00:00:01")), refused},
		{"varchar(2)", "", Text([]byte("é'")), `'é\''`},
		{"varchar(2)", "", Text([]byte("ab ")), refused},
		{"varchar(2)", "sjis", Text([]byte("\x95\x5c")), "_sjis X'955c'"},
		{"blob", "", Bytes([]byte("\x00\\\xff")), "_binary'\\0\\\\\xff'"},
		{"json", "", patch, "JSON_REMOVE(JSON_ARRAY_INSERT(`b`,_utf8mb4'$[0]',JSON_EXTRACT('\"it\\'s\"','$')),_utf8mb4'$.k')"},
	} {
		var b batch
		err := b.add(&Change{Plan: planFor(t, test.charset, "int", test.columnType), After: []Value{Int(1), test.value}})
		switch {
		case test.want == refused && errors.Is(err, ErrValue):
		case err != nil:
			t.Errorf("%s: %v", test.columnType, err)
		case string(b.bytes(b.rows[0].values)) != "(1,"+test.want+")":
			t.Errorf("%s: got %s, want %q", test.columnType, b.bytes(b.rows[0].values), test.want)
		}
	}
}

func TestAddingAChangeAllocatesNothing(t *testing.T) {
	row := []Value{Int(7), Text([]byte("text")), Decimal([]byte("1.50")), Float(0.5), Temporal([]byte("2020-01-02"))}
	change := &Change{Plan: planFor(t, "", "int", "char(9)", "decimal(5,2)", "double", "date"), Op: Update,
		Before: row, After: row}
	var b batch
	allocations := testing.AllocsPerRun(10, func() {
		b.reset()
		for range 100 {
			if err := b.add(change); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

package jsontext

import (
	"strings"
	"testing"

	"github.com/tableroute/tableroute/internal/sqltext"
)

func TestAppendDouble(t *testing.T) {
	for f, want := range map[float64]string{
		0: "0.0", -2.5: "-2.5", 1e14: "100000000000000.0", 1e15: "1e15", 1e-15: "0.000000000000001", 1.5e-16: "1.5e-16",
		1234567890123456.8: "1234567890123456.8", 1.7976931348623157e308: "1.7976931348623157e308",
	} {
		if got := string(AppendDouble(nil, f)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestExact(t *testing.T) {
	if sql := Exact([]byte(`{"1.50": [1, 2.5, -3, "\"1.50", 18446744073709551615, true]}`)); sql != nil {
		t.Errorf("a plain document needs no expression: %s", sql)
	}
	sql := string(Exact([]byte(`{"a\"b": [0, 1.50], "d": 0.30000000000000004, "n": 18446744073709551616}`)))
	want := "," + sqltext.String(`$."a\"b"[1]`) + ",1.50," + sqltext.String(`$."d"`) + ",3.0000000000000004e-01," +
		sqltext.String(`$."n"`) + ",18446744073709551616)"
	if !strings.HasSuffix(sql, want) {
		t.Errorf("got %s, want it to end in %s", sql, want)
	}
}

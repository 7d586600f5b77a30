package inspect

import (
	"strings"
	"testing"
)

func TestWidened(t *testing.T) {
	column := func(text string) Column {
		definition, collation, _ := strings.Cut(text, " / ")
		return Column{Type: definition, Collation: collation}
	}
	for _, test := range [][3]string{
		{"int", "smallint unsigned", "int"},
		{"int", "int unsigned", "bigint"},
		{"bigint", "bigint unsigned", "decimal(20,0)"},
		{"decimal(6,3)", "int", "decimal(13,3)"},
		{"decimal(65,0)", "decimal(5,2)", ""},
		{"float", "double", "double"},
		{"int", "double", ""},
		{"date", "datetime(3)", "datetime(3)"},
		{"timestamp", "datetime", ""},
		{"binary(4)", "binary(8)", "varbinary(8)"},
		{"char(9) / latin1_bin", "varchar(2) / latin1_swedish_ci", "varchar(9) / latin1_bin"},
		{"text / latin1_bin", "text / utf8mb4_general_ci", "mediumtext / utf8mb4_bin"},
		{"varchar(20000) / latin1_bin", "varchar(2) / utf8mb4_bin", "mediumtext / utf8mb4_bin"},
		{"tinytext / utf8mb4_bin", "varchar(255) / utf8mb4_bin", "text / utf8mb4_bin"},
		{"varchar(9) / utf8mb4_bin", "varbinary(9)", ""},
		{"enum('a,b','it''s') / ascii_bin", "enum('a,b') / ascii_bin", "enum('a,b','it''s') / ascii_bin"},
		{"enum('a') / ascii_bin", "enum('A') / ascii_bin", ""},
		{"point", "polygon", "geometry"},
	} {
		a, b, want := column(test[0]), column(test[1]), column(test[2])
		for _, pair := range [][2]Column{{a, b}, {b, a}} {
			got, ok := pair[0].Widened(pair[1])
			if ok != (test[2] != "") || ok && got != want {
				t.Errorf("%s and %s: got %s, %t; want %q", pair[0].TypeSQL(), pair[1].TypeSQL(), got.TypeSQL(), ok, test[2])
			}
		}
	}
}

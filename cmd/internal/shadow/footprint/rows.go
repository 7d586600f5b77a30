package footprint

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tableroute/tableroute/internal/inspect"
)

// maxRanges bounds the ranges that one statement has in one table. More are merged.
const maxRanges = 64

// Rows is a range of a table's primary key. It may hold more rows than are meant, but never fewer.
type Rows struct {
	// Low and High bound the key's first column: a whole number, or else the hash of a single value.
	Low  int64 `json:"low"`
	High int64 `json:"high"`
	// Rest is a hash of the key's other columns, or 0 for any values.
	Rest uint64 `json:"rest,omitempty"`
}

// All is every row.
var All = Rows{Low: math.MinInt64, High: math.MaxInt64}

// Overlaps reports whether two ranges of one table may share a row.
func (r Rows) Overlaps(other Rows) bool {
	return r.Low <= other.High && other.Low <= r.High && (r.Rest == other.Rest || r.Rest == 0 || other.Rest == 0)
}

// span is the values that a column may have, as Rows has them.
type span struct{ low, high int64 }

var anyValue = []span{{math.MinInt64, math.MaxInt64}}

// rowsOf returns the ranges in which the columns of a key have the values that spansOf allows.
func rowsOf(key []inspect.Column, spansOf func(inspect.Column) []span) []Rows {
	if len(key) == 0 {
		return []Rows{All}
	}
	var rest uint64
	for _, column := range key[1:] {
		spans := spansOf(column)
		if !isOneValue(spans) {
			rest = 0
			break
		}
		rest = (rest*0x100000001b3+uint64(spans[0].low))<<1 | 1
	}
	var rows []Rows
	for _, s := range spansOf(key[0]) {
		rows = append(rows, Rows{s.low, s.high, rest})
	}
	return rows
}

func isOneValue(spans []span) bool { return len(spans) == 1 && spans[0].low == spans[0].high }

// merged keeps a list of ranges short.
func merged(rows []Rows) []Rows {
	if len(rows) <= maxRanges {
		return rows
	}
	whole := Rows{Low: rows[0].Low, High: rows[0].High}
	for _, r := range rows {
		whole.Low, whole.High = min(whole.Low, r.Low), max(whole.High, r.High)
	}
	return []Rows{whole}
}

// primaryKey returns the columns by which a table's rows are told apart, or nil.
func primaryKey(table inspect.Table) []inspect.Column {
	if len(table.Indexes) == 0 || table.Indexes[0].Name != "PRIMARY" || table.Indexes[0].Prefixed {
		return nil
	}
	return columnsOf(table, table.Indexes[0].Columns)
}

// columnsOf returns nil unless all the names are of columns that hold what a statement gives them.
func columnsOf(table inspect.Table, names []string) []inspect.Column {
	var columns []inspect.Column
	for _, name := range names {
		at := table.Position(name)
		if at < 0 || table.Columns[at].Generated {
			return nil
		}
		columns = append(columns, table.Columns[at])
	}
	return columns
}

func holdsIntegers(c inspect.Column) bool {
	return slices.Contains([]string{"int", "bigint", "smallint", "tinyint", "mediumint"}, c.TypeName())
}

// code returns the number that stands for a value in a column. All values that the column
// ties have the same. If that cannot be made sure of, it reports false.
func (v value) code(column inspect.Column) (int64, bool) {
	switch {
	case holdsIntegers(column) && v.kind == integerValue:
		return v.integer, true
	case v.kind != textValue:
		return 0, false
	case holdsIntegers(column):
		n, err := strconv.ParseInt(string(v.text), 10, 53) // a server may compare it as a DOUBLE
		return n, err == nil
	case column.Class() == inspect.ClassBytes:
		return int64(xxhash.Sum64(bytes.TrimRight(v.text, "\x00 "))), true
	case column.Class() == inspect.ClassText && !hasWideCharacters(column):
		return textCode(v.text)
	}
	return 0, false
}

func hasWideCharacters(c inspect.Column) bool {
	return strings.HasPrefix(c.Collation, "ucs2") || strings.HasPrefix(c.Collation, "utf16") ||
		strings.HasPrefix(c.Collation, "utf32")
}

// textCode leaves out all of an ASCII text that some collation passes over, and joins the letters that some ties.
func textCode(text []byte) (int64, bool) {
	plain := make([]byte, 0, 64)
	for _, c := range text {
		lower := c | 0x20
		switch {
		case c >= 0x80:
			return 0, false
		case c >= '0' && c <= '9':
			plain = append(plain, c)
		case lower == 'j', lower == 'y':
			plain = append(plain, 'i')
		case lower == 'v', lower == 'w':
			plain = append(plain, 'u')
		case lower >= 'a' && lower <= 'z':
			plain = append(plain, lower)
		}
	}
	return int64(xxhash.Sum64(plain)), true
}

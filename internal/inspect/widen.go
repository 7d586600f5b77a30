package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
)

// TypeSQL returns the column's type as in CREATE TABLE, with its charset and collation.
func (c Column) TypeSQL() string {
	if c.Collation == "" {
		return c.Type
	}
	return c.Type + " CHARACTER SET " + c.Charset() + " COLLATE " + c.Collation
}

// SameType reports whether two columns have one type and collation.
func (c Column) SameType(other Column) bool {
	return c.Type == other.Type && c.Collation == other.Collation
}

// Widened returns the column with a type that also holds every value of another, unchanged.
// That is its own type if it does so already. There is none for types of different kinds.
func (c Column) Widened(other Column) (wide Column, ok bool) {
	if c.SameType(other) {
		return c, true
	}
	wide = c
	wide.Type = widerType(c, other)
	if c.Collation != other.Collation && c.Collation != "" && other.Collation != "" {
		// Only a binary collation keeps apart all that either of two others does.
		wide.Collation = "utf8mb4_bin"
		if c.Charset() == other.Charset() {
			wide.Collation = c.Charset() + "_bin"
		}
	}
	return wide, wide.Type != ""
}

// widerType returns "" if there is none.
func widerType(a, b Column) string {
	x, y := a.TypeName(), b.TypeName()
	either := func(names ...string) bool { return slices.Contains(names, x) && slices.Contains(names, y) }
	sizeA, _ := a.Size()
	sizeB, _ := b.Size()
	switch class := a.Class(); {
	case class != b.Class():
		return ""
	case class == ClassText || class == ClassBytes:
		return widerString(a, b)
	case a.Type == b.Type:
		return a.Type
	case class == ClassNumber && x != "year" && y != "year":
		return widerNumber(a, b)
	case class == ClassFloat:
		return "double"
	case either("date", "datetime"):
		return withSize("datetime", max(sizeA, sizeB))
	case either("time"), either("timestamp"), either("bit"), either("vector"):
		return withSize(x, max(sizeA, sizeB))
	case either("year"):
		return a.Type
	case either("enum"), either("set"):
		return widerLabels(a, b)
	case a.Spatial() && b.Spatial():
		return "geometry"
	}
	return ""
}

// Size returns the numbers in the type's parentheses, or 0 for one that is not there.
func (c Column) Size() (size, scale int) {
	_, _ = fmt.Sscanf(c.Type[len(c.TypeName()):], "(%d,%d)", &size, &scale)
	return size, scale
}

func withSize(name string, size int) string {
	if size == 0 {
		return name
	}
	return fmt.Sprintf("%s(%d)", name, size)
}

var (
	integerTypes  = []string{"tinyint", "smallint", "mediumint", "int", "bigint"}
	integerDigits = []int{3, 5, 8, 10, 20}
)

func widerNumber(a, b Column) string {
	rankA, rankB := slices.Index(integerTypes, a.TypeName()), slices.Index(integerTypes, b.TypeName())
	unsignedA, unsignedB := strings.Contains(a.Type, " unsigned"), strings.Contains(b.Type, " unsigned")
	if rankA >= 0 && rankB >= 0 {
		// A signed type holds an unsigned one only if it is larger.
		switch {
		case unsignedA == unsignedB && rankA >= rankB, unsignedB && !unsignedA && rankA > rankB:
			return a.Type
		case unsignedA == unsignedB, unsignedA && rankB > rankA:
			return b.Type
		case max(rankA, rankB)+1 < len(integerTypes):
			return integerTypes[max(rankA, rankB)+1]
		}
	}
	wholeA, scaleA := digits(a, rankA)
	wholeB, scaleB := digits(b, rankB)
	whole, scale := max(wholeA, wholeB), max(scaleA, scaleB)
	if whole+scale > 65 {
		return ""
	}
	return fmt.Sprintf("decimal(%d,%d)", whole+scale, scale)
}

func digits(c Column, rank int) (whole, scale int) {
	if rank >= 0 {
		return integerDigits[rank], 0
	}
	size, scale := c.Size()
	return size - scale, scale
}

var largeTypes = map[Class][]string{
	ClassText:  {"tinytext", "text", "mediumtext", "longtext"},
	ClassBytes: {"tinyblob", "blob", "mediumblob", "longblob"},
}

func widerString(a, b Column) string {
	large := largeTypes[a.Class()]
	rankA, rankB := slices.Index(large, a.TypeName()), slices.Index(large, b.TypeName())
	sizeA, _ := a.Size()
	sizeB, _ := b.Size()
	size := max(sizeA, sizeB)
	// A large type's limit is in bytes, of which utf8mb4 may take more.
	grows := func(c Column) bool { return a.Charset() != b.Charset() && c.Charset() != "utf8mb4" }
	switch {
	case rankA < 0 && rankB < 0 && a.Type == b.Type && size < 4096:
		return a.Type
	case rankA < 0 && rankB < 0 && a.TypeName() == "char" && b.TypeName() == "char":
		return withSize("char", size)
	case rankA < 0 && rankB < 0 && (a.Charset() == b.Charset() || size < 4096):
		// A longer BINARY would pad the values.
		return withSize(map[Class]string{ClassText: "varchar", ClassBytes: "varbinary"}[a.Class()], size)
	}
	rank := func(c Column, rank int) int {
		switch {
		case rank < 0 && size < 16384:
			return 1
		case rank < 0:
			return 2
		case grows(c):
			return min(rank+1, len(large)-1)
		}
		return rank
	}
	return large[max(rank(a, rankA), rank(b, rankB))]
}

// widerLabels keeps the numbers of the first column's labels.
func widerLabels(a, b Column) string {
	name := a.TypeName()
	labels := sqltext.Items(a.Type[len(name):])
	for _, label := range sqltext.Items(b.Type[len(name):]) {
		switch {
		case slices.Contains(labels, label):
		case slices.ContainsFunc(labels, func(other string) bool { return strings.EqualFold(other, label) }):
			return ""
		default:
			labels = append(labels, label)
		}
	}
	if name == "set" && len(labels) > 64 {
		return ""
	}
	return name + "(" + strings.Join(labels, ",") + ")"
}

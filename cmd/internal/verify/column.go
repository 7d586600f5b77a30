package verify

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/inspect"
)

// column is a column with what its type means for a comparison.
type column struct {
	inspect.Column
	typeName string // without its length or attributes
}

func newColumn(c inspect.Column) column {
	typeName, _, _ := strings.Cut(strings.ReplaceAll(c.Type, "(", " "), " ")
	return column{c, typeName}
}

// class groups the types whose values are written and ordered in the same way.
type class int

const (
	classOther class = iota
	classNumber
	classFloat
	classTime
	classText
	classBytes
)

func (c column) class() class {
	switch c.typeName {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "year":
		return classNumber
	case "float", "double":
		return classFloat
	case "date", "time", "datetime", "timestamp":
		return classTime
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext":
		return classText
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return classBytes
	default:
		return classOther
	}
}

// opaque reports whether the values are bytes rather than something to read.
func (c column) opaque() bool {
	return c.class() == classBytes || c.typeName == "bit" || c.typeName == "vector" || c.spatial()
}

func (c column) spatial() bool {
	return slices.ContainsFunc([]string{"geom", "point", "linestring", "polygon"}, func(part string) bool {
		return strings.Contains(c.typeName, part)
	})
}

// large reports whether a value could make a row's text longer than max_allowed_packet.
func (c column) large() bool {
	return strings.HasSuffix(c.typeName, "blob") || strings.HasSuffix(c.typeName, "text") || c.typeName == "json" || c.spatial()
}

func (c column) charset() string {
	charset, _, _ := strings.Cut(c.Collation, "_")
	return charset
}

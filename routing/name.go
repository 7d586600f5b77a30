package routing

import (
	"cmp"
	"strings"
)

// MaxNameLength is the longest schema or table name, in characters, that a server accepts.
const MaxNameLength = 64

// Name is a schema-qualified table, view or other object, in UTF-8.
// An empty Table stands for the schema itself.
type Name struct {
	Schema string
	Table  string
}

// String returns the name as messages show it: schema.table, unquoted.
func (n Name) String() string {
	if n.Table == "" {
		return n.Schema
	}
	return n.Schema + "." + n.Table
}

func (n Name) compare(other Name) int {
	return cmp.Or(strings.Compare(n.Schema, other.Schema), strings.Compare(n.Table, other.Table))
}

// Fold returns the name as a server with lower_case_table_names compares it.
func (n Name) Fold() Name {
	return Name{strings.ToLower(n.Schema), strings.ToLower(n.Table)}
}

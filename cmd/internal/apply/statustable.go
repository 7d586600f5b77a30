package apply

import (
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// StatusFormat is what a source writes in the format column of its own status tables.
const StatusFormat = statusFormat

// SQLMode is that of a writer's session, for a statement that needs to add to it.
const SQLMode = strictMode

// StatusTable is a table in the status schema that a source defines, and writes through its checkpoints.
type StatusTable struct {
	Name  string // quoted
	store *store
}

// StatusTable creates a table if it is missing, and refuses one of another format. Its name must begin with
// apply_, and one of its columns must be format.
func (w *Writer) StatusTable(name, columns string) (*StatusTable, error) {
	return &StatusTable{w.store.name(name), w.store}, w.store.openTable(name, columns)
}

// Select returns committed rows. In a dry run the table may be missing, and then has none.
func (t *StatusTable) Select(columns, clauses string) ([][]string, error) {
	return t.store.read("SELECT " + columns + " FROM " + t.Name + " " + clauses)
}

// Delete removes rows at once, except in a dry run.
func (t *StatusTable) Delete(clauses string) error {
	return t.store.write("DELETE FROM " + t.Name + " " + clauses)
}

// Digest hashes some strings. Its results are stored, so it is part of the status format.
func Digest(parts ...string) uint64 { return xxhash.Sum64String(strings.Join(parts, "\x00")) }

// Unsigned reads a cell that the server holds as an unsigned integer.
func Unsigned(cell string) uint64 {
	n, _ := strconv.ParseUint(cell, 10, 64)
	return n
}

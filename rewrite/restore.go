package rewrite

// Column holds the names in a column definition.
type Column struct{ Schema, Table, OriginalTable, Name, OriginalName []byte }

// RestoreColumn puts source names in a column definition of the step's reply.
func (st *Step) RestoreColumn(*Column) (changed bool) { return false }

// RestoreMessage puts source names in the text of the step's error.
func (st *Step) RestoreMessage(_ uint16, text []byte) []byte { return text }

// RestoreMessage puts source names in the text of a login's error.
func (s *Session) RestoreMessage(_ uint16, text []byte) []byte { return text }

// RestoresRows reports whether the rows of the step's reply hold names.
func (st *Step) RestoresRows() bool { return false }

// RestoreRow puts source names in a row, and reports whether the client is to see it.
func (st *Step) RestoreRow([][]byte) (keep bool) { return true }

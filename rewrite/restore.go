package rewrite

import "github.com/tableroute/tableroute/rewrite/internal/restore"

// Column holds the names in a column definition.
type Column struct{ Schema, Table, OriginalTable, Name, OriginalName []byte }

// RestoreColumn puts source names in a column definition of the step's reply.
// They are valid until the next call.
func (st *Step) RestoreColumn(c *Column) (changed bool) {
	return st.session.restorer.Column((*restore.Column)(c))
}

// RestoresRows reports whether the rows of the step's reply hold names.
func (st *Step) RestoresRows() bool { return st.session.restorer.ChangesRows() }

// RestoreRow puts source names in a row, and reports whether the client is to see it.
func (st *Step) RestoreRow(cells [][]byte) (keep bool) { return st.session.restorer.Row(cells) }

// RestoreMessage puts source names in the text of the step's error.
func (st *Step) RestoreMessage(code uint16, text []byte) []byte {
	return st.session.restorer.Message(code, text)
}

// RestoreMessage puts source names in the text of an error that belongs to no step, such as a login's.
func (s *Session) RestoreMessage(code uint16, text []byte) []byte {
	return s.restorer.LoginMessage(s.login.source, code, text)
}

package plan

import (
	"errors"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/state"
)

// Statement is one statement on its way through the rewriter. Its buffers are reused for the next.
type Statement struct {
	// SQL starts with the statement, and holds the rest of its packet too.
	SQL   []byte
	Shape lex.Shape
	Plan  *Plan
	// Routes is set by [Planner.Resolve].
	Routes *Routes
	// Arguments are set by the caller, for a prepared statement.
	Arguments Arguments

	conn *state.Conn
}

// Arguments are the values of a prepared statement, which narrow what a catalog query looks up.
type Arguments struct {
	Values  func() [][]byte
	Unbound bool // it is only being prepared
}

// Text returns the statement as the client wrote it, without its semicolon.
func (st *Statement) Text() []byte { return st.SQL[:st.Shape.End] }

// Tail returns the rest of the packet, from the semicolon on.
func (st *Statement) Tail() []byte { return st.SQL[st.Shape.End:] }

// Release lets go of the packet, and of buffers that only an unusual statement needed.
func (st *Statement) Release() {
	st.SQL, st.Plan, st.Routes, st.Arguments = nil, nil, nil, Arguments{}
	st.Shape.Release()
}

func (st *Statement) scan(semicolons int) {
	st.Shape.Scan(st.conn.Key(), st.SQL, &st.conn.Dialect, semicolons)
}

// find parses the statement. Only the grammar can tell where a
// compound statement ends, so the shape is lengthened until it holds all of it.
func (st *Statement) find() (*find.Statement, error) {
	semicolons := 0
	for {
		found, err := find.Parse(st.Shape.Text(), &st.conn.Dialect, st.conn.Schema)
		switch {
		case errors.Is(err, find.ErrIncomplete) && st.Shape.End < len(st.SQL):
			semicolons = 2*semicolons + 1
			st.scan(semicolons)
		case err == nil && found.Semicolons != semicolons:
			st.scan(found.Semicolons)
			return found, nil
		default:
			return found, err
		}
	}
}

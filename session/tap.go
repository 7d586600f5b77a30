package session

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/rewrite"
)

// tapStatements shows the tap a step that was made from sql.
func (r *renamer) tapStatements(step *rewrite.Step, sql []byte) {
	if r.responder.tap != nil {
		r.responder.tap.Statements(step.Pieces(nil, sql), r.rewriter.Router())
	}
}

func (r *responder) tapResult(end *result) {
	if end.failure != nil && !end.refused {
		r.target.refreshStatus()
	}
	r.tap.Result(tap.Result{
		Error: end.failure, Refused: end.refused,
		AffectedRows: end.ok.AffectedRows, InsertID: end.ok.InsertID, Status: r.target.status,
	})
}

// tapReset shows the tap a reset that the client did not ask for by that name.
func (r *responder) tapReset() {
	if r.tap != nil {
		r.tap.Begin([]byte{mysql.COM_RESET_CONNECTION})
		r.tap.Result(tap.Result{Status: r.target.status})
		r.tap.End()
	}
}

func (r *responder) closeTap() {
	if r.tap != nil {
		r.tap.Close()
		r.tap = nil
	}
}

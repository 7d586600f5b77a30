package session

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/rewrite"
)

// openTap replaces the connection's tap with the one that the options in force give it.
func (r *renamer) openTap(login tap.Connection) {
	r.responder.closeTap()
	if open := r.current().Tap; open != nil {
		login.Ask = r.target.Query
		r.responder.tap = open(login)
	}
	r.names.PauseAtCommits(r.responder.tap != nil)
}

// reopenTap follows a reload, which may have started or ended a recording. No transaction is open.
func (r *renamer) reopenTap() {
	if old := r.responder.tap; old != nil && !old.Stale() || old == nil && r.current().Tap == nil {
		return
	}
	login := r.login
	login.Late, login.Schema = true, string(r.names.Schema())
	for id, st := range r.statements.byID {
		login.Prepared = append(login.Prepared,
			tap.Prepared{ID: id, Parameters: st.parameters, Text: st.prepared.Text(), Types: st.types})
	}
	r.openTap(login)
}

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
		Error: end.failure, Refused: end.refused, Warnings: end.ok.Warnings,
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

package session

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/rewrite"
)

// tapStatements shows the tap a step that was made from sql.
func (r *renamer) tapStatements(step *rewrite.Step, sql []byte) {
	if r.tap != nil {
		r.tap.Statements(step.Pieces(nil, sql), r.rewriter.Router())
	}
}

func (r *renamer) tapResult(end *ending) {
	if end.failure != nil && !end.refused {
		r.learnStatus()
	}
	r.tap.Result(tap.Result{
		Error: end.failure, Refused: end.refused, AffectedRows: end.ok.AffectedRows, InsertID: end.ok.InsertID, Status: r.status,
	})
}

// learnStatus finds out whether a transaction has outlived an error, which carries no status. A ping keeps the warnings.
func (r *renamer) learnStatus() {
	if r.lost != nil {
		return
	}
	r.target.SetSequence(0)
	if r.lost = r.target.Send([]byte{mysql.COM_PING}); r.lost == nil {
		_, r.lost = lookup{r.Session}.readResult(new([][]string))
	}
}

// tapReset shows the tap a reset that the client did not ask for by that name.
func (r *renamer) tapReset() {
	if r.tap != nil {
		r.tap.Begin([]byte{mysql.COM_RESET_CONNECTION})
		r.tap.Result(tap.Result{Status: r.status})
		r.tap.End()
	}
}

func (r *renamer) closeTap() {
	if r.tap != nil {
		r.tap.Close()
		r.tap = nil
	}
}

package session

import (
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/internal/wire"
)

var preparePrefix = []byte{mysql.COM_STMT_PREPARE}

func (r *renamer) prepare(sql []byte) error {
	r.statements.lastID = noStatementID
	r.client.conn.LeaveLoop()
	prepared, step, err := r.names.Prepare(sql)
	if err != nil {
		return r.responder.refuse(err)
	}
	if err := r.sendStep(step, preparePrefix); err != nil {
		return err
	}
	part, payload, err := r.target.next()
	if err != nil {
		return err
	}
	if part == wire.PartEnd {
		end := r.target.result()
		return r.responder.finish(&end)
	}
	ok := r.target.reply.Prepared
	id := r.statements.add(&statement{prepared: prepared, targetID: ok.ID, parameters: ok.Parameters})
	wire.SetStatementID(payload, id)
	if err := r.responder.relayPart(part, payload); err != nil {
		return err
	}
	end, err := r.responder.relay()
	if err != nil {
		return err
	}
	if end.failure != nil {
		return r.responder.finish(&end)
	}
	r.responder.settle(nil)
	if shadow := r.responder.tap; shadow != nil {
		shadow.Result(tap.Result{Prepared: wire.PrepareOK{ID: id, Parameters: ok.Parameters}, Status: r.target.status})
	}
	return r.target.lost
}

// prepareAgain prepares st.replacement, unseen by the client. After a failure the next execution tries again.
func (r *renamer) prepareAgain(st *statement) (result, error) {
	if err := r.target.send(preparePrefix, st.replacement); err != nil {
		return result{}, err
	}
	if err := r.target.skipReply(); err != nil {
		return result{}, err
	}
	end, ok := result{failure: r.target.reply.Err}, r.target.reply.Prepared
	if end.failure != nil {
		return end, nil
	}
	unused := ok.ID
	if ok.Parameters == st.parameters {
		unused, st.targetID = st.targetID, ok.ID
		st.replacement, st.typesUnsent = nil, st.types != nil
	} else {
		end.refused = true
		end.failure = r.responder.reporter.refusal(fmt.Errorf(
			"%w: under its new route the statement has %d parameters, not %d; prepare it again",
			ErrInternal, ok.Parameters, st.parameters))
	}
	return end, r.target.post(wire.AppendStatementCommand(nil, mysql.COM_STMT_CLOSE, unused))
}

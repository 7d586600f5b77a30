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
	prepared, step, err := r.names.Prepare(sql)
	if err != nil {
		return r.refuse(err)
	}
	r.begin(step)
	if err := r.sendStep(preparePrefix); err != nil {
		return err
	}
	payload, ok, end, err := r.readPrepareReply()
	if err != nil {
		return err
	}
	if end.failure != nil {
		return r.conclude(&end)
	}
	id := r.statements.add(&statement{prepared: prepared, targetID: ok.ID, parameters: ok.Parameters})
	wire.SetStatementID(payload, id)
	if err := r.client.WritePacket(payload); err != nil {
		return err
	}
	for _, count := range [...]int{ok.Parameters, ok.Columns} {
		if count == 0 {
			continue
		}
		end, err := r.relayColumns(count)
		if end.failure != nil {
			return r.conclude(&end)
		}
		if err == nil && r.separatesColumns() {
			err = r.writeEnding(&end)
		}
		if err != nil {
			return err
		}
	}
	r.settle(nil)
	if r.tap != nil {
		r.tap.Result(tap.Result{Prepared: wire.PrepareOK{ID: id, Parameters: ok.Parameters}, Status: r.status})
	}
	return r.lost
}

// readPrepareReply reads the first packet of the reply, which is a failure or ok.
func (r *renamer) readPrepareReply() (payload []byte, ok wire.PrepareOK, end ending, err error) {
	if payload, err = r.target.ReadPacket(); err != nil {
		return nil, ok, end, err
	}
	if wire.IsErr(payload) {
		end, err = r.hold(payload)
	} else if ok, err = wire.ParsePrepareOK(payload); err != nil {
		err = r.target.Blame(err)
	}
	return payload, ok, end, err
}

// replace prepares st.replacement behind the client's back. After a failure the next execution tries again.
func (r *renamer) replace(st *statement) (ending, error) {
	if err := r.send(preparePrefix, st.replacement); err != nil {
		return ending{}, err
	}
	_, ok, end, err := r.readPrepareReply()
	for _, count := range [...]int{ok.Parameters, ok.Columns} {
		if err == nil && end.failure == nil {
			end.failure, err = r.skipDefinitions(count)
		}
	}
	if err != nil || end.failure != nil {
		return end, err
	}
	unused := ok.ID
	if ok.Parameters == st.parameters {
		unused, st.targetID = st.targetID, ok.ID
		st.replacement, st.typesUnsent = nil, st.types != nil
	} else {
		end.failure, end.refused = r.refusal(fmt.Errorf("%w: under its new route the statement has %d parameters, not %d; prepare it again",
			ErrInternal, ok.Parameters, st.parameters)), true
	}
	return end, r.post(wire.AppendStatementCommand(nil, mysql.COM_STMT_CLOSE, unused))
}

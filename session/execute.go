package session

import (
	"fmt"

	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite"
)

// execution is the COM_STMT_EXECUTE in hand. It lives in the renamer so that
// the callback for its values is allocated once, not for every execution.
type execution struct {
	wire.Execute
	statement *statement
	values    func() [][]byte
}

func (e *execution) strings() [][]byte {
	return e.Strings(e.statement.parameters, e.statement.types, e.statement.hasLongData)
}

func (r *renamer) execute(st *statement, command []byte) (err error) {
	e := &r.execution
	defer func() {
		e.Execute, e.statement = wire.Execute{}, nil
		r.statements.dropLongData(st)
	}()
	e.Execute, err = wire.ParseExecute(command, st.parameters, r.target.capabilities)
	if err != nil {
		return r.client.conn.Blame(err)
	}
	e.statement = st
	if e.Types != nil {
		st.types, st.typesUnsent = append(st.types[:0], e.Types...), true
	}
	if st.longDataLost {
		return r.responder.refuse(fmt.Errorf(
			"%w: the statement's long data is more than the proxy may hold; raise --max-packet-bytes", ErrBadPacket))
	}
	step, err := r.planExecution(st)
	if err != nil {
		return r.responder.refuse(err)
	}
	r.responder.begin(step)
	r.responder.describe(step, nil)
	r.tapStatements(step, nil)
	if step.SQL.Len() > 0 {
		st.replacement = step.SQL.AppendTo(nil)
	}
	end, err := r.runExecution(step, st, command)
	if err != nil {
		return err
	}
	return r.responder.finishStatement(&end)
}

// planExecution is planQuery for a prepared statement.
func (r *renamer) planExecution(st *statement) (*rewrite.Step, error) {
	step, cached := r.names.TryExecute(st.prepared)
	if cached {
		return step, nil
	}
	r.client.conn.LeaveLoop()
	return r.names.Execute(st.prepared, r.execution.values)
}

func (r *renamer) runExecution(step *rewrite.Step, st *statement, command []byte) (result, error) {
	if st.replacement != nil {
		end, err := r.prepareAgain(st)
		if err != nil || end.failure != nil {
			return end, err
		}
		wire.SetStatementID(command, st.targetID)
	}
	for _, data := range st.longData {
		wire.SetStatementID(data, st.targetID)
		if err := r.target.post(data); err != nil {
			return result{}, err
		}
	}
	e := &r.execution
	if step.RestoresRows() {
		e.DropCursor() // the step that knows the names in these rows is gone by the time of a fetch
	}
	r.pieces = append(r.pieces[:0], command)
	if st.typesUnsent && e.Types == nil {
		r.pieces = e.AppendWithTypes(r.pieces[:0], st.types)
	}
	st.typesUnsent = false
	if err := r.sendPieces(); err != nil {
		return result{}, err
	}
	return r.responder.relay()
}

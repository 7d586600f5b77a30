package session

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/rewrite"
)

const (
	// lastStatementID is how a MariaDB client executes a statement before it has received its id.
	lastStatementID = math.MaxUint32
	// noStatementID is one that no server gives out.
	noStatementID = 0
	// longDataOverhead is what keeping a packet costs beyond its bytes.
	longDataOverhead = 64
)

// statement is a prepared statement as the client knows it.
// The one behind it on the target is replaced whenever its route changes.
type statement struct {
	prepared   *rewrite.Prepared
	targetID   uint32
	parameters int
	// replacement is the text that must be prepared before the statement may run again.
	replacement []byte

	types       []byte // as the client last gave them
	typesUnsent bool   // the statement on the target has not been given them
	// longData waits for the execution, as only then is it known which statement it is for.
	longData     [][]byte
	longDataLost bool
}

// statementTable holds a connection's prepared statements under the ids that its client knows.
type statementTable struct {
	byID          map[uint32]*statement
	lastID        uint32
	longDataBytes int
}

// add returns the client's id for a new statement: as a rule, the target's own.
func (t *statementTable) add(st *statement) uint32 {
	if t.byID == nil {
		t.byID = map[uint32]*statement{}
	}
	for t.lastID = st.targetID; t.byID[t.lastID] != nil; {
		t.lastID++
	}
	t.byID[t.lastID] = st
	return t.lastID
}

// harmlessID returns an id that the target does not know either, so that it can answer for itself.
func (t *statementTable) harmlessID(unknown uint32) uint32 {
	for _, st := range t.byID {
		if st.targetID == unknown {
			return noStatementID
		}
	}
	return unknown
}

func (t *statementTable) keepLongData(st *statement, command []byte, limit int) {
	if st.longDataLost || t.longDataBytes+len(command) > limit {
		t.dropLongData(st)
		st.longDataLost = true
		return
	}
	t.longDataBytes += len(command) + longDataOverhead
	st.longData = append(st.longData, bytes.Clone(command))
}

func (t *statementTable) dropLongData(st *statement) {
	for _, command := range st.longData {
		t.longDataBytes -= len(command) + longDataOverhead
	}
	st.longData, st.longDataLost = nil, false
}

func (st *statement) hasLongData(parameter int) bool {
	return slices.ContainsFunc(st.longData, func(command []byte) bool {
		sentFor, _ := wire.ParseLongData(command)
		return sentFor == parameter
	})
}

// namesStatement reports whether a command starts with the id of a prepared statement.
func namesStatement(command []byte) bool {
	switch command[0] {
	case mysql.COM_STMT_EXECUTE, mysql.COM_STMT_FETCH, mysql.COM_STMT_SEND_LONG_DATA, mysql.COM_STMT_RESET,
		mysql.COM_STMT_CLOSE:
		return true
	}
	return false
}

// resolveLastStatement spells out MariaDB's "the last one", which on the target may be one that the proxy prepared.
func (r *renamer) resolveLastStatement(command []byte) {
	if !namesStatement(command) {
		return
	}
	if id, _ := wire.ParseStatementID(command); id == lastStatementID && r.target.isMariaDB() {
		wire.SetStatementID(command, r.statements.lastID)
	}
}

func (r *renamer) statementCommand(command []byte) error {
	id, err := wire.ParseStatementID(command)
	if err != nil {
		return r.client.conn.Blame(err)
	}
	st := r.statements.byID[id]
	if st == nil {
		if command[0] == mysql.COM_STMT_CLOSE || command[0] == mysql.COM_STMT_SEND_LONG_DATA {
			return nil // these have no reply, not even an error
		}
		wire.SetStatementID(command, r.statements.harmlessID(id))
		return r.forward(command, nil)
	}
	wire.SetStatementID(command, st.targetID)
	switch command[0] {
	case mysql.COM_STMT_EXECUTE:
		return r.execute(st, command)
	case mysql.COM_STMT_FETCH:
		return r.forward(command, nil)
	case mysql.COM_STMT_SEND_LONG_DATA:
		if _, err := wire.ParseLongData(command); err != nil {
			return r.client.conn.Blame(err)
		}
		r.statements.keepLongData(st, command, cmp.Or(r.options.Limits.PacketBytes, wire.MaxPacket))
		return nil
	case mysql.COM_STMT_RESET:
		r.statements.dropLongData(st)
		return r.forward(command, nil)
	}
	r.statements.dropLongData(st)
	delete(r.statements.byID, id)
	return r.target.post(command)
}

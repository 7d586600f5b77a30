package record

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/internal/wire"
)

// prepared is what an execution takes from earlier commands.
// Each recorded execution is complete, since those before it may be left out.
type prepared struct {
	parameters int
	types      []byte
	longData   [][]byte
	reserved   int // for longData
}

// preparedStatements are a client's, as the target has them.
type preparedStatements struct {
	recorder *Recorder
	byID     map[uint32]*prepared
}

func (s *preparedStatements) dropAll() {
	for _, p := range s.byID {
		s.dropLongData(p)
	}
	clear(s.byID)
}

func (s *preparedStatements) dropLongData(p *prepared) {
	s.recorder.release(p.reserved)
	p.longData, p.reserved = nil, 0
}

func (c *conversation) statementCommand(command []byte) {
	id, _ := wire.ParseStatementID(command)
	p := c.prepared.byID[id]
	if p == nil {
		return
	}
	switch command[0] {
	case mysql.COM_STMT_EXECUTE:
		c.startExecution(p, command)
	case mysql.COM_STMT_SEND_LONG_DATA:
		if _, err := wire.ParseLongData(command); err == nil {
			c.recorder.reserve(len(command))
			p.longData, p.reserved = append(p.longData, slices.Clone(command)), p.reserved+len(command)
		}
	case mysql.COM_STMT_RESET:
		c.prepared.dropLongData(p)
	case mysql.COM_STMT_CLOSE: // which has no answer
		c.prepared.dropLongData(p)
		delete(c.prepared.byID, id)
		c.start(nil, command)
		c.finish(tap.Result{Status: c.status})
	}
}

func (c *conversation) startExecution(p *prepared, command []byte) {
	execute, err := wire.ParseExecute(command, p.parameters, c.transaction.client.Capabilities)
	if err != nil { // the session ends on it
		return
	}
	if execute.Types != nil {
		p.types = append(p.types[:0], execute.Types...)
	}
	plain := execute.AppendPlain(c.current.Command[:0], p.parameters, p.types)
	c.current, c.active, c.uploaded = Request{Command: plain, LongData: p.longData}, true, p.reserved
	p.longData, p.reserved = nil, 0
}

// followPrepared takes the answer to the current request.
func (c *conversation) followPrepared(result tap.Result) {
	switch r := &c.current; {
	case result.Error != nil:
	case r.Command[0] == mysql.COM_STMT_PREPARE:
		r.Prepared = result.Prepared
		c.prepared.byID[r.Prepared.ID] = &prepared{parameters: r.Prepared.Parameters}
	case r.Command[0] == mysql.COM_RESET_CONNECTION:
		c.prepared.dropAll()
		c.variables.reset()
	}
}

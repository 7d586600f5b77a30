package shadow

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/internal/wire"
)

// prepared is what an execution takes from earlier commands. Each recorded one is complete, since those before it may be left out.
type prepared struct {
	parameters int
	types      []byte
	longData   [][]byte
	reserved   int // for longData
}

func (c *conversation) statementCommand(command []byte) {
	id, _ := wire.ParseStatementID(command)
	p := c.prepared[id]
	if p == nil {
		return
	}
	switch command[0] {
	case mysql.COM_STMT_EXECUTE:
		c.startExecution(p, command)
	case mysql.COM_STMT_SEND_LONG_DATA:
		if size := len(command) + packetOverhead; c.reserve(size) {
			p.longData, p.reserved = append(p.longData, slices.Clone(command)), p.reserved+size
		}
	case mysql.COM_STMT_RESET:
		c.dropLongData(p)
	case mysql.COM_STMT_CLOSE:
		c.dropLongData(p)
		delete(c.prepared, id)
		c.start(nil, command)
		c.finish(c.unanswered())
	}
}

// unanswered stands for the result of a command that has none.
func (c *conversation) unanswered() tap.Result {
	if c.inTransaction {
		return tap.Result{Status: mysql.SERVER_STATUS_IN_TRANS}
	}
	return tap.Result{}
}

func (c *conversation) startExecution(p *prepared, command []byte) {
	execute, err := wire.ParseExecute(command, p.parameters, c.client.capabilities)
	if err != nil { // the session ends on it
		return
	}
	if execute.Types != nil {
		p.types = append(p.types[:0], execute.Types...)
	}
	size := len(command) + 2*p.parameters
	if !c.reserve(size) {
		return
	}
	if c.start(nil); c.current == nil {
		return
	}
	r := c.current
	r.command, r.firstIsNull = execute.AppendPlain(make([]byte, 0, size), p.parameters, p.types), execute.IsNull(0)
	r.longData, r.reserved = p.longData, r.reserved+size+p.reserved
	p.longData, p.reserved = nil, 0
}

// followPrepared keeps the table of prepared statements as the target has it.
func (c *conversation) followPrepared(r *request, result tap.Result) {
	switch {
	case result.Error != nil:
	case r.command[0] == mysql.COM_STMT_PREPARE:
		r.preparedID = result.Prepared.ID
		c.prepared[r.preparedID] = &prepared{parameters: result.Prepared.Parameters}
	case r.command[0] == mysql.COM_RESET_CONNECTION:
		c.dropPrepared()
	}
}

func (c *conversation) dropPrepared() {
	for _, p := range c.prepared {
		c.dropLongData(p)
	}
	clear(c.prepared)
}

func (c *conversation) dropLongData(p *prepared) {
	c.queue.release(p.reserved)
	p.longData, p.reserved = nil, 0
}

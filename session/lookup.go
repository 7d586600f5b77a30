package session

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
)

// Query runs a statement of the proxy's own on the client's connection, with the client's grants.
// It returns the rows, with "" for NULL. The target's error is a *mysql.MyError.
func (t *targetLeg) Query(sql string) ([][]string, error) {
	if t.lost != nil {
		return nil, t.lost
	}
	rows, err := t.readRows(sql)
	switch {
	case err != nil:
		t.lost = err
		return nil, err
	case t.reply.Err != nil:
		return nil, t.reply.Err
	}
	return rows, nil
}

func (t *targetLeg) readRows(sql string) ([][]string, error) {
	if err := t.send(wire.QueryPrefix(t.capabilities), []byte(sql)); err != nil {
		return nil, err
	}
	var rows [][]string
	var cells [][]byte
	for !t.reply.Done() {
		part, payload, err := t.next()
		if err != nil {
			return nil, err
		}
		switch part {
		case wire.PartColumnCount:
			cells = make([][]byte, t.reply.Columns)
		case wire.PartUploadRequest:
			return nil, t.conn.Blame(wire.ErrMalformed)
		case wire.PartRow:
			if err := wire.ParseTextRow(payload, cells); err != nil {
				return nil, t.conn.Blame(err)
			}
			row := make([]string, len(cells))
			for i, cell := range cells {
				row[i] = string(cell)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// refreshStatus finds out whether a transaction has outlived an error, which carries no status.
// A ping keeps the warnings.
func (t *targetLeg) refreshStatus() {
	if t.lost != nil {
		return
	}
	ping := []byte{mysql.COM_PING}
	t.reply = wire.NewReply(ping, t.capabilities)
	t.lost = t.post(ping) // not send: the client is owed its statement's error, and no other
	if t.lost == nil {
		t.lost = t.conn.Flush()
	}
	if t.lost == nil {
		t.lost = t.skipReply()
	}
}

package session

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
)

// lookup runs the proxy's own statements on the client's connection, with the client's grants.
type lookup struct{ *Session }

func (l lookup) InTransaction() bool { return l.inTransaction() }

// Query returns the rows of a statement, with "" for NULL. The target's refusal is a *mysql.MyError.
func (l lookup) Query(sql string) ([][]string, error) {
	if l.lost != nil {
		return nil, l.lost
	}
	var rows [][]string
	var end ending
	l.lost = l.send(wire.QueryPrefix(l.capabilities), []byte(sql))
	for more := true; more && l.lost == nil; more = end.hasMore() {
		end, l.lost = l.readResult(&rows)
	}
	switch {
	case l.lost != nil:
		return nil, l.lost
	case end.failure != nil:
		return nil, end.failure
	}
	return rows, nil
}

func (l lookup) readResult(rows *[][]string) (ending, error) {
	payload, err := l.target.ReadPacket()
	if err != nil {
		return ending{}, err
	}
	if isVerdict(payload) {
		return l.parseEnding(payload)
	}
	columns, err := wire.ParseColumnCount(payload)
	if err != nil {
		return ending{}, l.target.Blame(err)
	}
	if failure, err := l.skipDefinitions(columns); err != nil || failure != nil {
		return ending{failure: failure}, err
	}
	cells := make([][]byte, columns)
	for {
		if payload, err = l.target.ReadPacket(); err != nil {
			return ending{}, err
		}
		if wire.EndsRows(payload) {
			return l.parseEnding(payload)
		}
		if err := wire.ParseTextRow(payload, cells); err != nil {
			return ending{}, l.target.Blame(err)
		}
		row := make([]string, columns)
		for i, cell := range cells {
			row[i] = string(cell)
		}
		*rows = append(*rows, row)
	}
}

// skipDefinitions reads a list of column definitions that the client is not to see.
func (s *Session) skipDefinitions(count int) (*mysql.MyError, error) {
	if count > 0 && s.separatesColumns() {
		count++
	}
	for range count {
		payload, err := s.target.ReadPacket()
		if err != nil {
			return nil, err
		}
		if wire.IsErr(payload) {
			end, err := s.parseEnding(payload)
			return end.failure, err
		}
	}
	return nil, nil
}

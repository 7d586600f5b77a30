package rewrite

import (
	"fmt"

	"github.com/tableroute/tableroute/rewrite/internal/find"
)

// binlog routes the row events in a BINLOG statement.
func (s *Session) binlog(_ *find.Statement, sql []byte) (Text, error) {
	if !s.rewriter.changesNothing() {
		return nil, fmt.Errorf("%w: row events cannot be routed", ErrStatementNotUnderstood)
	}
	return s.splice(nil, sql, nil), nil
}

package rewrite

import (
	"fmt"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// FieldList returns the step for COM_FIELD_LIST. Its SQL is the table name to send.
func (s *Session) FieldList(table []byte) (*Step, error) {
	step := s.newStep()
	name, err := s.conn.Decode(table)
	if err != nil {
		return s.finish(err)
	}
	show, err := s.conn.Encode("SHOW COLUMNS FROM " + sqltext.Identifier(name))
	if err == nil {
		err = s.single(show)
	}
	step.SQL = Text{table}
	if err != nil || len(s.statement.Routes.Bindings) == 0 {
		return s.finish(err)
	}
	target := s.statement.Routes.Bindings[0].Target
	if target.Schema != s.conn.TargetSchema {
		return s.finish(fmt.Errorf("%w: COM_FIELD_LIST cannot reach %s, which is outside the default schema; "+
			"use SHOW COLUMNS", routing.ErrTableRoutingFailed, target))
	}
	step.SQL[0], err = s.conn.Encode(target.Table)
	return s.finish(err)
}

package rewrite

import (
	"fmt"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// FieldList returns the step for COM_FIELD_LIST. Its SQL is the table name to send.
func (s *Session) FieldList(table []byte) (*Step, error) {
	step := s.newStep()
	name, err := s.decode(table)
	if err != nil {
		return s.finish(err)
	}
	show, err := s.encode("SHOW COLUMNS FROM " + sqltext.Identifier(name))
	if err == nil {
		err = s.alone(show, false)
	}
	if step.SQL = (Text{table}); err != nil || len(step.routes[0].bindings) == 0 {
		return s.finish(err)
	}
	target := step.routes[0].bindings[0].target
	if target.Schema != s.realSchema {
		return s.finish(fmt.Errorf("%w: COM_FIELD_LIST cannot reach %s, which is outside the default schema; use SHOW COLUMNS",
			routing.ErrTableRoutingFailed, target))
	}
	step.SQL[0], err = s.encode(target.Table)
	return s.finish(err)
}

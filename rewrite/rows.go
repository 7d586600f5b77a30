package rewrite

import (
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// RouteRows routes a change to a table's rows that comes without SQL. It
// applies the filters and checks the owner; a first write claims the table at once.
func (s *Session) RouteRows(source routing.Name, event routing.Event) (target routing.Name, skip bool, err error) {
	step := s.newStep()
	var writes []*binding
	target, skip, err = s.routeRows(&writes, source, event)
	if err == nil && !skip {
		err = s.reserveWrites(writes)
	}
	if _, err = s.finish(err); err != nil {
		return routing.Name{}, false, err
	}
	return target, skip, step.Done(nil)
}

// routeRows filters and routes one change to rows, and adds it to the writes that reserveWrites must see.
func (s *Session) routeRows(writes *[]*binding, source routing.Name, event routing.Event) (target routing.Name, skip bool, err error) {
	source = s.fold(source)
	if s.router().Ignores(source, event) {
		s.noteFiltered([]routing.Name{source})
		return routing.Name{}, true, nil
	}
	target, rule, err := s.router().Route(source)
	if err != nil {
		return routing.Name{}, false, err
	}
	if rule != 0 {
		s.rewriter.ruleHits[rule-1].Add(1)
	}
	*writes = append(*writes, &binding{Object: &find.Object{Name: source, Role: find.Write}, target: target, rule: rule})
	return target, false, nil
}

// reserveWrites checks the owners of tables that the step writes, and claims those that have none.
func (s *Session) reserveWrites(writes []*binding) error {
	return s.reserve(func() (*change, error) { return s.changeFor(&find.Statement{}, &routes{bindings: writes}, nil) })
}

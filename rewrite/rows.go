package rewrite

import (
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// RouteRows routes a change to a table's rows that comes without SQL. It
// applies the filters and checks the owner; a first write claims the table at once.
func (s *Session) RouteRows(source routing.Name, event routing.Event) (target routing.Name, skip bool, err error) {
	step := s.newStep()
	if source = s.fold(source); s.router().Ignores(source, event) {
		s.noteFiltered([]routing.Name{source})
		return routing.Name{}, true, step.Done(nil)
	}
	var writes []*binding
	if target, err = s.addWrite(&writes, source); err == nil {
		err = s.reserveWrites(writes)
	}
	if _, err = s.finish(err); err != nil {
		return routing.Name{}, false, err
	}
	return target, false, step.Done(nil)
}

// addWrite routes a table whose rows change, and adds it to the writes that reserveWrites must see.
func (s *Session) addWrite(writes *[]*binding, source routing.Name) (routing.Name, error) {
	target, rule, err := s.router().Route(source)
	if err != nil {
		return routing.Name{}, err
	}
	if rule != 0 {
		s.rewriter.ruleHits[rule-1].Add(1)
	}
	*writes = append(*writes, &binding{Object: &find.Object{Name: source, Role: find.Write}, target: target, rule: rule})
	return target, nil
}

// reserveWrites checks the owners of tables that the step writes, and claims those that have none.
func (s *Session) reserveWrites(writes []*binding) error {
	return s.reserve(func() (*change, error) { return s.changeFor(&find.Statement{}, &routes{bindings: writes}, nil) })
}

package rewrite

import (
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/routing"
)

// RouteRows routes a change to a table's rows that comes without SQL. It
// applies the filters and checks the owner; a first write claims the table at once.
func (s *Session) RouteRows(source routing.Name, event routing.Event) (target routing.Name, skip bool, err error) {
	step := s.newStep()
	source = s.conn.Fold(source)
	if s.conn.Router().Ignores(source, event) {
		s.noteFiltered([]routing.Name{source})
		return routing.Name{}, true, step.Done(nil)
	}
	var writes []*plan.Binding
	target, err = s.addWrite(&writes, source)
	if err == nil {
		err = s.owners.ClaimWrites(writes)
	}
	_, err = s.finish(err)
	if err != nil {
		return routing.Name{}, false, err
	}
	return target, false, step.Done(nil)
}

// addWrite routes a table whose rows change, and adds it to the writes that must be claimed.
func (s *Session) addWrite(writes *[]*plan.Binding, source routing.Name) (routing.Name, error) {
	target, rule, err := s.conn.Router().Route(source)
	if err != nil {
		return routing.Name{}, err
	}
	if rule != 0 {
		s.rewriter.ruleHits[rule-1].Add(1)
	}
	*writes = append(*writes, &plan.Binding{
		Object: &find.Object{Name: source, Role: find.Write}, Target: target, Rule: rule,
		Untracked: s.conn.Router().IsExempt(target.Schema),
	})
	return target, nil
}

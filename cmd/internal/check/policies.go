package check

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/routing"
)

// reportPolicies finds the tables that cannot have the history, merge or conflict of their rule.
func (s *survey) reportPolicies(report *Report, query inspect.Query) error {
	histories := map[key]route{}
	for _, r := range s.routes {
		if r.policy == (routing.Policy{}) || r.skipped || r.view {
			continue
		}
		table, err := inspect.ReadTable(r.name, query)
		if err != nil {
			return err
		}
		var reserved []string
		if r.policy.Merge {
			reserved = append(reserved, merged.Column)
		}
		if r.policy.HasHistory() {
			reserved = append(reserved, history.EventColumn, history.TimeColumn)
			s.reportHistory(report, r, histories)
		}
		for _, column := range reserved {
			if table.Position(column) >= 0 {
				report.problem(invalidPolicy, fmt.Sprintf("%s has a column %s, which rule %d needs for itself; "+
					"rename the column, or give the table a rule of its own", r.name, column, r.rule), r.name)
			}
		}
		if r.policy.Sharing() == routing.ByKey &&
			(table.Position(r.policy.Conflict.Column) < 0 || len(table.Keys()) == 0) {
			report.problem(invalidPolicy, fmt.Sprintf("conflict = %q needs that column and a primary key in %s; "+
				"add them, or give the table a rule of its own", r.policy.Conflict, r.name), r.name)
		}
	}
	return nil
}

func (s *survey) reportHistory(report *Report, r route, histories map[key]route) {
	at := s.key(routing.KindTable, r.policy.History)
	rivals := slices.Clone(s.byTarget[at])
	if other, taken := histories[at]; taken && other.target != r.target {
		rivals = append(rivals, other)
	}
	histories[at] = r
	for _, rival := range rivals {
		report.problem(nameConflict, fmt.Sprintf(
			"%s: the history of %s would be %s, which %s needs too; change history-table",
			routing.ErrTableRouteConflict, r.name, r.policy.History, rival.name), r.name, rival.name)
	}
}

// claimHistories gives each history on the target to its table's source. It returns the names of all that the
// rules make, which no table may take.
func (a *adoption) claimHistories() (map[key]bool, error) {
	names := map[key]bool{}
	var claims []routing.Entry
	for _, o := range a.content.objects {
		if o.kind != routing.KindTable || !a.router.HasPolicies() {
			continue
		}
		for _, source := range a.sourcesOf(o.name) {
			policy, _ := a.router.Policy(source) // With an error it has none.
			at := a.key(routing.KindTable, policy.History)
			_, exists := a.listed[at]
			_, owned := a.ledger.Owner(routing.KindTable, a.fold(policy.History))
			if exists && !owned && !names[at] {
				claims = append(claims, routing.Entry{
					Source: a.fold(source), Target: a.fold(policy.History), History: true, Folded: a.folds,
				})
			}
			names[at] = true
		}
	}
	return names, a.claim(claims)
}

// sourcesOf returns the source tables that are known to lead to a table of the target.
func (a *adoption) sourcesOf(target routing.Name) []routing.Name {
	sources := a.router.Sources(target)
	if a.source != nil {
		sources = nil
		for _, r := range a.source.byTarget[a.key(routing.KindTable, target)] {
			sources = append(sources, r.name)
		}
	}
	return sources
}

// isShared reports whether the rules fill a table from several sources. Each claims it at its next write.
func (a *adoption) isShared(target routing.Name) bool {
	shares := func(rule routing.Rule) bool { return rule.Merge || rule.Conflict != "" }
	if !slices.ContainsFunc(a.router.Rules(), shares) {
		return false
	}
	table, err := inspect.ReadTable(target, a.target.query)
	return err == nil && table.Position(merged.Column) >= 0 ||
		slices.ContainsFunc(a.sourcesOf(target), func(source routing.Name) bool {
			policy, _ := a.router.Policy(source)
			return policy.Sharing() != routing.Exclusive
		})
}

// sharedWithOthers is [routing.Router.Shared], but the source's own histories do not count.
func (a *adoption) sharedWithOthers(source, target string) bool {
	plain, err := routing.New(history.Without(a.router.Config()))
	return err != nil || plain.Shared(source, target)
}

package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/routing"
)

// survey is where a source's tables, routines and events would go.
type survey struct {
	naming
	defaults map[string]defaults // by schema
	routes   []route
	byTarget map[key][]route // those that would be written
}

type route struct {
	object
	target  routing.Name
	rule    int
	policy  routing.Policy
	err     error
	skipped bool // outside the filter's scope
}

// newSurvey routes a source's content. On a server that is also the target, routed copies are not
// sources, and an unrouted table is no evidence of who owns its name.
func newSurvey(router *routing.Router, content inventory, folds, isTarget bool) *survey {
	s := &survey{naming: newNaming(router, folds), byTarget: map[key][]route{}}
	s.defaults = s.schemas(content)
	copies := map[key]bool{}
	for _, o := range content.objects {
		if o.parent != "" {
			continue
		}
		r := route{object: o, skipped: !router.InScope(o.name)}
		r.target, r.rule, r.err = s.route(o.kind, o.name)
		if o.kind == routing.KindTable && r.err == nil {
			r.policy, r.err = s.router.Policy(o.name)
			copies[s.key(o.kind, r.policy.History)] = isTarget
		}
		s.routes = append(s.routes, r)
		if target := s.key(o.kind, r.target); isTarget && target != s.key(o.kind, o.name) {
			copies[target] = true
		}
	}
	s.routes = slices.DeleteFunc(s.routes, func(r route) bool { return copies[s.key(r.kind, r.name)] })
	for _, r := range s.routes {
		if r.err == nil && !r.skipped && (r.rule > 0 || !isTarget) {
			s.byTarget[s.key(r.kind, r.target)] = append(s.byTarget[s.key(r.kind, r.target)], r)
		}
	}
	return s
}

func (s *survey) report(report *Report) {
	for _, r := range s.routes {
		if r.kind == routing.KindTable {
			report.Tables = append(report.Tables, Table{
				Source: Name(r.name), Target: Name(r.target), Rule: r.rule, View: r.view, Skipped: r.skipped,
				History: Name(r.policy.History), Merge: r.policy.Merge, Conflict: conflictText(r.policy),
			})
		}
		if r.err != nil && !r.skipped {
			report.problem(invalidName, r.err.Error(), r.name)
		}
		if rivals := s.byTarget[s.key(r.kind, r.target)]; len(rivals) > 1 && rivals[0].name == r.name {
			s.reportConflict(report, rivals)
		}
	}
	for _, schema := range slices.Sorted(maps.Keys(s.defaults)) {
		s.reportSchema(report, schema)
	}
	s.reportIdleRules(report)
	s.reportIdleFilters(report)
}

func conflictText(policy routing.Policy) string {
	if policy.Sharing() != routing.ByKey {
		return ""
	}
	return policy.Conflict.String()
}

func (s *survey) reportConflict(report *Report, rivals []route) {
	first := rivals[0]
	for _, other := range rivals[1:] {
		if sharing := first.policy.Sharing(); sharing != routing.Exclusive && sharing == other.policy.Sharing() &&
			!other.view {
			continue
		}
		conflict := &routing.ConflictError{Wanted: first.name,
			Holder: routing.Entry{Kind: other.kind, Source: other.name, Target: other.target}}
		report.problem(nameConflict, s.router.Annotate(conflict).Error(), first.name, other.name)
	}
}

func (s *survey) reportSchema(report *Report, schema string) {
	name := routing.Name{Schema: schema}
	if !s.router.InScope(name) {
		return
	}
	switch route, err := s.router.Schema(schema); {
	case err != nil:
		report.problem(invalidName, err.Error(), name)
	case route.PerTable:
		report.note(ambiguousSchema, fmt.Sprintf(
			"each table of %s gets a schema of its own, so CREATE, ALTER and DROP DATABASE would fail; "+
				"create the targets directly, and filter those events", schema), name)
	case len(route.Targets) > 1 && !s.router.FanOut():
		report.problem(ambiguousSchema, fmt.Sprintf(
			`%s: the schema %s has several targets (%s), so CREATE, ALTER and DROP DATABASE would fail; set ambiguous-database-ddl = "fan-out", or give its rules one target-schema`,
			routing.ErrTableRoutingFailed, schema, strings.Join(route.Targets, ", ")), name)
	}
}

func (s *survey) reportIdleRules(report *Report) {
	if len(report.Tables) == 0 {
		report.note(idleRule, "the source shows no tables; if it has some, grant its account a privilege on them")
		return
	}
	used := map[int]bool{}
	for _, table := range report.Tables {
		used[table.Rule] = true
	}
	for i, rule := range s.router.Rules() {
		if !used[i+1] {
			report.note(idleRule, fmt.Sprintf("rule %d (%s) takes no table: it matches none that the source shows, "+
				"or earlier rules take them all",
				i+1, strings.Join(slices.Concat(rule.Matcher, rule.Like), ", ")))
		}
	}
}

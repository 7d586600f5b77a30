package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/routing"
)

// reportIdleFilters finds the matchers of filters that take nothing. One that spells a name out is most likely
// misspelt, and lets through what it should stop. A pattern may be meant for tables that come and go.
func (s *survey) reportIdleFilters(report *Report) {
	if len(report.Tables) == 0 {
		return
	}
	config := s.router.Config()
	look := func(where, pattern string, rule routing.Rule) {
		if strings.HasPrefix(strings.TrimSpace(pattern), "!") || s.takesAnything(rule) {
			return
		}
		message := fmt.Sprintf("%s: %s matches nothing on the source; filters go by source names", where, pattern)
		if name, isLiteral := inspect.LiteralMatcher(pattern); isLiteral && len(rule.Like) == 0 {
			report.problem(idleFilter, message+", so check its spelling", name)
		} else {
			report.note(idleFilter, message)
		}
	}
	for _, pattern := range config.Scope {
		look("filter.rules", pattern, routing.Rule{Matcher: []string{pattern}})
	}
	for i, filter := range config.EventFilters {
		where := fmt.Sprintf("event filter %d", i+1)
		for _, pattern := range filter.Matcher {
			look(where, pattern, routing.Rule{Matcher: []string{pattern}})
		}
		for _, pattern := range filter.Like {
			look(where, pattern, routing.Rule{Like: []string{pattern}})
		}
	}
}

// takesAnything reports whether a rule's matcher takes a table of the source, or the whole of an empty schema.
func (s *survey) takesAnything(rule routing.Rule) bool {
	rule.TargetTable = "{table}"
	router, err := routing.New(routing.Config{CaseSensitive: s.router.Config().CaseSensitive,
		Rules: []routing.Rule{rule}})
	if err != nil {
		return true // It means something only beside the other matchers.
	}
	takes := func(name routing.Name) bool {
		_, number, _ := router.Route(name)
		return number > 0
	}
	for schema := range s.defaults {
		if takes(routing.Name{Schema: schema}) {
			return true
		}
	}
	return slices.ContainsFunc(s.routes, func(r route) bool { return r.kind == routing.KindTable && takes(r.name) })
}

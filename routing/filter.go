package routing

import (
	"errors"
	"regexp"
	"slices"

	"github.com/tableroute/tableroute/routing/internal/match"
)

// eventFilter is a compiled EventFilter.
type eventFilter struct {
	matcher    match.List
	events     map[Event]bool
	statements []*regexp.Regexp
}

func (r *Router) compileFilters(scope []string, filters []EventFilter) (err error) {
	at := place{section: SectionScope, dialect: r.dialect}
	if r.scope, err = at.list("rules", scope); err != nil {
		return err
	}
	r.scoped = len(scope) > 0 && !r.scope.MatchesEverything()
	if r.scoped && !slices.ContainsFunc(r.scope, func(e match.Entry) bool { return !e.Negated }) {
		return at.fault("rules", "",
			errors.New(`rules takes no table, so every write would be skipped; put "*.*" before the exceptions`))
	}
	for i, written := range filters {
		filter, err := place{SectionEventFilters, i, r.dialect}.eventFilter(written)
		if err != nil {
			return err
		}
		r.filters = append(r.filters, filter)
	}
	return nil
}

func (p place) eventFilter(written EventFilter) (eventFilter, error) {
	matcher, err := p.matcherOrLike(written.Matcher, written.Like)
	if err != nil {
		return eventFilter{}, err
	}
	filter := eventFilter{matcher: matcher, events: map[Event]bool{}}
	for _, name := range written.IgnoreEvent {
		event, err := parseEvent(name)
		if err != nil {
			return eventFilter{}, p.fault("ignore-event", name, err)
		}
		filter.events[event] = true
	}
	for _, expression := range written.IgnoreSQL {
		pattern, err := regexp.Compile("(?i)" + expression)
		if err != nil {
			return eventFilter{}, p.fault("ignore-sql", expression, err)
		}
		filter.statements = append(filter.statements, pattern)
	}
	return filter, nil
}

// Filters reports whether any statement at all can be skipped.
func (r *Router) Filters() bool { return r.scoped || len(r.filters) > 0 }

// WithoutFilters returns a router with the same rules that skips nothing.
func (r *Router) WithoutFilters() *Router {
	unfiltered := *r
	unfiltered.scoped, unfiltered.filters = false, nil
	return &unfiltered
}

// InScope reports whether the scope holds a table or, for a name without one, any table of the schema.
func (r *Router) InScope(source Name) bool {
	return !r.scoped || r.IsExempt(source.Schema) || r.takes(r.scope, source)
}

// WhollyInScope reports whether the scope holds every table that a schema may ever have.
func (r *Router) WhollyInScope(schema string) bool {
	return !r.scoped || r.IsExempt(schema) || r.scope.Covers(r.dialect.Key(schema)) == match.All
}

// Ignores reports whether an event on a table is to be skipped, because of the scope or an event filter.
// As in TiCDC, a filter applies to a schema if it matches any table of it.
func (r *Router) Ignores(source Name, event Event) bool {
	if source.Schema == "mysql" && eventGroups[event] == allDML && slices.Contains(accountTables, source.Table) {
		return r.IgnoresAccounts()
	}
	return !r.InScope(source) || r.anyFilter(source, func(f *eventFilter) bool {
		for e := event; e != ""; e = eventGroups[e] {
			if f.events[e] {
				return true
			}
		}
		return false
	})
}

// IgnoresAccounts reports whether changes to users, roles and grants are to be skipped. An account belongs to
// no table, and a grant needs its account, so one filter that names the event is enough, whatever it matches.
func (r *Router) IgnoresAccounts() bool {
	return slices.ContainsFunc(r.filters, func(f eventFilter) bool { return f.events[EventAccount] })
}

// accountTables are the tables of the schema mysql in which the servers keep accounts.
var accountTables = []string{
	"user", "global_priv", "global_grants", "db", "tables_priv", "columns_priv", "procs_priv", "proxies_priv",
	"default_roles", "role_edges", "roles_mapping", "password_history",
}

// IgnoresSQL reports whether an ignore-sql pattern for a table matches the text of a DDL statement.
func (r *Router) IgnoresSQL(source Name, ddl []byte) bool {
	return r.anyFilter(source, func(f *eventFilter) bool {
		return slices.ContainsFunc(f.statements, func(pattern *regexp.Regexp) bool { return pattern.Match(ddl) })
	})
}

func (r *Router) anyFilter(source Name, ignores func(*eventFilter) bool) bool {
	for i := range r.filters {
		if f := &r.filters[i]; r.takes(f.matcher, source) && ignores(f) {
			return !r.IsExempt(source.Schema)
		}
	}
	return false
}

func (r *Router) takes(list match.List, source Name) bool {
	schema := r.dialect.Key(source.Schema)
	if source.Table == "" {
		return list.Covers(schema) != match.None
	}
	return list.Matches(schema, r.dialect.Key(source.Table))
}

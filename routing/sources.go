package routing

import (
	"cmp"
	"slices"

	"github.com/tableroute/tableroute/routing/internal/template"
)

// Sources returns every routed source name whose route is target, as far as the templates and the literal
// names in matchers tell. For a target without a table, it returns the source schemas that send tables there.
func (r *Router) Sources(target Name) []Name {
	var sources []Name
	for i := range r.rules {
		for _, source := range r.rules[i].candidates(target) {
			if !slices.Contains(sources, source) && r.leadsTo(source, target) {
				sources = append(sources, source)
			}
		}
	}
	return sources
}

func (r *Router) leadsTo(source, target Name) bool {
	if target.Table == "" {
		route, err := r.Schema(source.Schema)
		return err == nil && (route.PerTable || slices.Contains(route.Targets, target.Schema))
	}
	routed, rule, err := r.Route(source)
	return err == nil && rule > 0 && routed == target
}

// candidates returns the names for which the rule's templates give target, whether or not it takes them.
func (r *rule) candidates(target Name) []Name {
	var names []Name
	for _, values := range r.schema.Invert(target.Schema, template.Values{}) {
		if target.Table == "" {
			for _, schema := range r.spellings(Name{Schema: values.Schema, Table: "any"}) {
				names = append(names, Name{Schema: schema.Schema})
			}
			continue
		}
		for _, values := range r.table.Invert(target.Table, values) {
			names = append(names, r.spellings(Name(values))...)
		}
	}
	return names
}

// spellings completes a name whose empty parts the templates did not tell, from the matcher's literals.
func (r *rule) spellings(partial Name) []Name {
	if partial.Schema != "" && partial.Table != "" {
		return []Name{partial}
	}
	var names []Name
	for _, e := range r.matcher {
		name := Name{cmp.Or(partial.Schema, e.Schema.Name), cmp.Or(partial.Table, e.Table.Name)}
		if !e.Negated && name.Schema != "" && name.Table != "" {
			names = append(names, name)
		}
	}
	return names
}

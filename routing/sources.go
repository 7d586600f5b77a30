package routing

import (
	"cmp"
	"slices"

	"github.com/tableroute/tableroute/routing/internal/match"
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

// SourceIn returns the routed table of one source schema whose route is target. Unlike [Router.Sources],
// it also finds it under a rule whose matcher and templates both leave the schema open.
func (r *Router) SourceIn(schema string, target Name) (Name, bool) {
	for i := range r.rules {
		for _, values := range r.rules[i].table.Invert(target.Table, template.Values{Schema: schema}) {
			if source := Name(values); source.Table != "" && r.leadsTo(source, target) {
				return source, true
			}
		}
	}
	return Name{}, false
}

// Traceable reports whether [Router.Sources] is complete for a table. It is not if a rule could send
// a table there while dropping a part of its name that the matcher leaves open.
func (r *Router) Traceable(target Name) bool {
	for i := range r.rules {
		for _, partial := range r.rules[i].inversions(target) {
			isOpen := func(e match.Entry) bool {
				return !e.Negated && r.fits(e.Schema, partial.Schema) && r.fits(e.Table, partial.Table) &&
					(partial.Schema == "" && !e.Schema.IsLiteral() || partial.Table == "" && !e.Table.IsLiteral())
			}
			if slices.ContainsFunc(r.rules[i].matcher, isOpen) {
				return false
			}
		}
	}
	return true
}

// fits reports whether a part of a matcher may take a name; an empty one could be any.
func (r *Router) fits(part match.Part, name string) bool {
	return name == "" || part.Matches(r.dialect.Key(name))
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
func (r *rule) candidates(target Name) (names []Name) {
	for _, partial := range r.inversions(target) {
		names = append(names, r.spellings(partial, target.Table != "")...)
	}
	return names
}

// inversions returns what the templates tell about a target's source. The parts that they do not tell are empty.
func (r *rule) inversions(target Name) (partials []Name) {
	for _, values := range r.schema.Invert(target.Schema, template.Values{}) {
		if target.Table == "" {
			partials = append(partials, Name{Schema: values.Schema})
			continue
		}
		for _, values := range r.table.Invert(target.Table, values) {
			partials = append(partials, Name(values))
		}
	}
	return partials
}

// spellings completes a partial name from the matcher's literals.
func (r *rule) spellings(partial Name, withTable bool) (names []Name) {
	for _, e := range r.matcher {
		name := Name{Schema: cmp.Or(partial.Schema, e.Schema.Name)}
		if withTable {
			name.Table = cmp.Or(partial.Table, e.Table.Name)
		}
		if !e.Negated && name.Schema != "" && (name.Table != "" || !withTable) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

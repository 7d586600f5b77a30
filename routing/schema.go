package routing

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/routing/internal/match"
	"github.com/tableroute/tableroute/routing/internal/template"
)

// SchemaRoute is what the rules do to a source schema as a whole.
type SchemaRoute struct {
	// Home is where the first rule for the whole schema sends it, or empty if there is none.
	// A rule that takes schema.* and then excepts some tables counts as one.
	Home string
	// Targets are the distinct target schemas of every rule that covers any of its tables, in rule order.
	Targets []string
	// Leftover is set if some of its tables may match no rule, and so stay where they are.
	Leftover bool
	// PerTable is set if a covering rule's target-schema holds {table}. That rule adds nothing to Targets.
	PerTable bool
	// InPlace is set if a covering rule renames tables inside the schema itself.
	InPlace bool
}

// Schema returns what the rules do to a source schema.
func (r *Router) Schema(source string) (SchemaRoute, error) {
	route := SchemaRoute{Leftover: true}
	if r.IsExempt(source) {
		return route, nil
	}
	key, homeDecided := r.dialect.Key(source), false
	for i := range r.rules {
		rule := &r.rules[i]
		coverage := rule.matcher.Covers(key)
		if coverage == match.None {
			continue
		}
		isHome := coverage >= match.Most && !homeDecided
		homeDecided = homeDecided || isHome
		route.Leftover = route.Leftover && coverage != match.All
		if rule.schema.Uses(template.Table) {
			route.PerTable = true
			continue
		}
		target, err := r.apply(i, Name{Schema: source})
		if err != nil {
			return SchemaRoute{}, err
		}
		if isHome {
			route.Home = target.Schema
		}
		if !slices.Contains(route.Targets, target.Schema) {
			route.Targets = append(route.Targets, target.Schema)
		}
		route.InPlace = route.InPlace || strings.EqualFold(target.Schema, source) && !rule.table.Is(template.Table)
	}
	return route, nil
}

// Shared reports whether a rule may put anything but the tables of source in the schema target: those of another
// schema or origin, histories, or tables that sources share. When the rules leave that open, the answer is yes.
func (r *Router) Shared(source, target string) bool {
	if r.sendsOthers(source, target) || r.sendsPolicies(source, target) {
		return true
	}
	return slices.ContainsFunc(r.origins, func(other *Router) bool {
		return other.origin != r.origin && (other.sends(source, target) || other.sendsOthers(source, target))
	})
}

// sends reports whether a rule takes tables of the schema source to the schema target.
func (r *Router) sends(source, target string) bool {
	route, err := r.Schema(source)
	isTarget := func(schema string) bool { return strings.EqualFold(schema, target) }
	return err == nil && slices.ContainsFunc(route.Targets, isTarget)
}

func (r *Router) sendsPolicies(source, target string) bool {
	for i := range r.rules {
		rule := &r.rules[i]
		if rule.hasPolicy() && rule.matcher.Covers(r.dialect.Key(source)) != match.None &&
			strings.EqualFold(rule.schema.Expand(template.Values{Schema: source}), target) {
			return true
		}
	}
	return false
}

func (r *Router) sendsOthers(source, target string) bool {
	// Folded, because the server may compare names that way.
	source, target = strings.ToLower(source), strings.ToLower(target)
	for i := range r.rules {
		rule := &r.rules[i]
		for _, values := range rule.schema.Folded().Invert(target, template.Values{}) {
			if values.Schema != source && r.takesOther(rule, values.Schema, source) {
				return true
			}
		}
	}
	return false
}

// takesOther reports whether a rule may take tables of candidate or, if that is unknown, of any schema but source.
func (r *Router) takesOther(rule *rule, candidate, source string) bool {
	if candidate != "" && !r.dialect.CaseSensitive {
		return rule.matcher.Covers(candidate) != match.None
	}
	return slices.ContainsFunc(rule.matcher, func(e match.Entry) bool {
		name := strings.ToLower(e.Schema.Name)
		return !e.Negated && (!e.Schema.IsLiteral() || name != source && (candidate == "" || name == candidate))
	})
}

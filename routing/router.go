package routing

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/routing/internal/match"
	"github.com/tableroute/tableroute/routing/internal/template"
)

// Router applies rules and filters to source names. It is immutable and safe for concurrent use.
type Router struct {
	config         Config
	dialect        match.Dialect
	exempt         map[string]bool
	rules          []rule
	index          *match.Index
	scope          match.List
	scoped         bool
	filters        []eventFilter
	fanOut         bool
	protectUnowned bool

	origin    string
	anyOrigin []rule    // the rules before an origin was filled in
	origins   []*Router // for each of Config.Origins
}

var systemSchemas = []string{
	"mysql", "sys", "information_schema", "performance_schema", "metrics_schema", "ndbinfo", "oceanbase",
}

var defaultExempt = []string{"tidb_cdc", "dm_meta", "percona"}

// New compiles a config. Its error is a [*ConfigError].
func New(config Config) (*Router, error) {
	r := &Router{
		config:         config,
		dialect:        match.Dialect{CaseSensitive: config.CaseSensitive},
		exempt:         map[string]bool{},
		fanOut:         config.FanOut,
		protectUnowned: config.ProtectUnowned,
	}
	if config.Exempt == nil {
		config.Exempt = defaultExempt
	}
	for _, schema := range config.Exempt {
		r.exempt[r.dialect.Key(schema)] = true
	}
	if err := r.compileRules(config.Rules); err != nil {
		return nil, err
	}
	if err := checkOrigins(config); err != nil {
		return nil, err
	}
	if err := r.compileFilters(config.Scope, config.EventFilters); err != nil {
		return nil, err
	}
	r.origins = make([]*Router, len(config.Origins))
	for i, name := range config.Origins {
		r.origins[i] = r.withOrigin(name)
	}
	return r.withOrigin(config.Origin), nil
}

func (r *Router) compileRules(rules []Rule) error {
	for i, written := range rules {
		if !written.counts() {
			continue
		}
		at := place{SectionRules, i, r.dialect}
		compiled, err := at.rule(written)
		if err != nil {
			return err
		}
		if r.IsExempt(written.TargetSchema) {
			return at.fault("target-schema",
				written.TargetSchema, errors.New("nothing is routed into a system or exempt schema; choose another"))
		}
		r.anyOrigin = append(r.anyOrigin, compiled)
	}
	return nil
}

// Route returns where a table goes, and the number of the rule that sends it there, counted from 1.
// If no rule does, rule is 0 and the target is the source. A name without a table goes to its schema's home.
func (r *Router) Route(source Name) (target Name, rule int, err error) {
	if len(r.rules) == 0 || r.IsExempt(source.Schema) {
		return source, 0, nil
	}
	i, found := r.firstRule(source)
	if !found {
		return source, 0, nil
	}
	if target, err = r.apply(i, source); err != nil {
		return Name{}, i + 1, err
	}
	return target, i + 1, nil
}

func (r *Router) firstRule(source Name) (position int, found bool) {
	schema := r.dialect.Key(source.Schema)
	if source.Table != "" {
		return r.index.First(schema, r.dialect.Key(source.Table))
	}
	for i := range r.rules {
		if r.rules[i].matcher.Covers(schema) >= match.Most {
			return i, !r.rules[i].schema.Uses(template.Table)
		}
	}
	return 0, false
}

// apply expands the templates of the rule at a position, and refuses a result that cannot be used.
func (r *Router) apply(position int, source Name) (Name, error) {
	rule, values := &r.rules[position], template.Values(source)
	target := Name{Schema: rule.schema.Expand(values)}
	if source.Table != "" {
		target.Table = rule.table.Expand(values)
	}
	var fault string
	switch {
	case rule.schema.Uses(template.Origin) || rule.table.Uses(template.Origin):
		fault = "but the source server has no name; give --origin"
	case tooLong(target.Schema):
		fault = fmt.Sprintf("whose schema is longer than %d characters; shorten target-schema", MaxNameLength)
	case tooLong(target.Table):
		fault = fmt.Sprintf("whose table is longer than %d characters; "+
			"shorten target-table or give this table a rule of its own", MaxNameLength)
	case r.IsExempt(target.Schema):
		fault = "in a system or exempt schema; change target-schema"
	default:
		return target, nil
	}
	return Name{}, fmt.Errorf("%w: rule %d sends %s to %s, %s",
		ErrTableRoutingFailed, position+1, source, target, fault)
}

// Rules returns the rules that count, in the order in which [Router.Route] numbers them.
func (r *Router) Rules() []Rule {
	rules := make([]Rule, len(r.rules))
	for i := range r.rules {
		rules[i] = r.rules[i].written.clone()
	}
	return rules
}

// IsExempt reports whether a schema is a server's own or an applier's bookkeeping, and so never routed or filtered.
func (r *Router) IsExempt(schema string) bool {
	return slices.Contains(systemSchemas, strings.ToLower(schema)) || r.exempt[r.dialect.Key(schema)]
}

// Config returns what [New] makes an equal router from. The caller must not change its lists.
func (r *Router) Config() Config {
	config := r.config
	config.Origin = r.origin
	if !r.Filters() {
		config.Scope, config.EventFilters = nil, nil
	}
	return config
}

// FanOut reports whether database DDL with several targets applies to each of them.
func (r *Router) FanOut() bool { return r.fanOut }

// ProtectsUnowned reports whether a routed table without an owner may not be dropped or truncated.
func (r *Router) ProtectsUnowned() bool { return r.protectUnowned }

// Folded returns the router for a target with lower_case_table_names: it routes folded names to folded names.
func (r *Router) Folded() *Router {
	folded := *r
	folded.rules = slices.Clone(r.rules)
	for i := range folded.rules {
		rule := &folded.rules[i]
		rule.schema, rule.table, rule.history = rule.schema.Folded(), rule.table.Folded(), rule.history.Folded()
	}
	return &folded
}

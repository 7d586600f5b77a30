package routing

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tableroute/tableroute/routing/internal/match"
	"github.com/tableroute/tableroute/routing/internal/template"
)

// Origin returns the name of the source server whose tables the router routes. It may be empty.
func (r *Router) Origin() string { return r.origin }

// ForOrigin returns the router for another source server. Rules keep their numbers.
func (r *Router) ForOrigin(name string) *Router {
	if name == r.origin {
		return r
	}
	return r.withOrigin(name)
}

// NeedsOrigin reports whether a rule depends on the origin, and the router has none.
func (r *Router) NeedsOrigin() bool {
	return r.origin == "" && slices.ContainsFunc(r.anyOrigin, func(rule rule) bool {
		return len(rule.written.Origin) > 0 ||
			slices.Concat(rule.schema, rule.table, rule.history).Uses(template.Origin)
	})
}

// RoutesForOthers reports whether the rules can send a table of another of the configured origins to a target.
func (r *Router) RoutesForOthers(target Name) bool {
	return slices.ContainsFunc(r.origins, func(other *Router) bool {
		return other.origin != r.origin && (len(other.Sources(target)) > 0 || !other.Traceable(target))
	})
}

func (r *Router) withOrigin(name string) *Router {
	bound := *r
	bound.origin, bound.rules = name, slices.Clone(r.anyOrigin)
	matchers := make([]match.List, len(bound.rules))
	for i := range bound.rules {
		rule := &bound.rules[i]
		if only := rule.written.Origin; len(only) > 0 && !slices.Contains(only, name) {
			rule.matcher = nil
		}
		if name != "" {
			rule.schema, rule.table = rule.schema.WithOrigin(name), rule.table.WithOrigin(name)
			rule.history = rule.history.WithOrigin(name)
		}
		matchers[i] = rule.matcher
	}
	bound.index = match.NewIndex(matchers)
	return &bound
}

// checkOrigins refuses a name that is invalid, repeated or, where all origins are listed, not among them.
func checkOrigins(config Config) error {
	for i, name := range config.Origins {
		err := checkOriginName(name, nil)
		if slices.ContainsFunc(config.Origins[:i], func(other string) bool { return strings.EqualFold(other, name) }) {
			err = errors.New("another origin has this name; give each its own")
		}
		if err != nil {
			return place{section: SectionOrigins, index: i}.fault("name", name, err)
		}
	}
	for i, rule := range config.Rules {
		for _, name := range rule.Origin {
			if err := checkOriginName(name, config.Origins); err != nil {
				return place{section: SectionRules, index: i}.fault("origin", name, err)
			}
		}
	}
	if config.Origin == "" {
		return nil
	}
	if err := checkOriginName(config.Origin, config.Origins); err != nil {
		return place{section: SectionOrigin}.fault("name", config.Origin, err)
	}
	return nil
}

func checkOriginName(name string, known []string) error {
	isOdd := func(r rune) bool {
		return r > 0xFFFF || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
	}
	switch {
	case name == "":
		return errors.New(`an origin needs a name, such as "eu"`)
	case tooLong(name) || strings.ContainsFunc(name, isOdd):
		return fmt.Errorf("use up to %d letters, digits, dots, dashes and underscores", MaxNameLength)
	case len(known) > 0 && !slices.Contains(known, name):
		return fmt.Errorf("there is no such origin; the config has %s", strings.Join(known, ", "))
	}
	return nil
}

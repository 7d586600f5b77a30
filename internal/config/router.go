package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/routing"
)

// Router compiles the rules and filters. Rules from route come before the dispatchers.
func (c *Config) Router() (*routing.Router, error) {
	config := c.matching()
	for _, route := range c.Route {
		rule, err := parseRoute(route)
		if err != nil {
			return nil, fmt.Errorf("route %q: %w", route, err)
		}
		config.Rules = append(config.Rules, rule)
	}
	return c.compile(config, "sink", c.Sink.Dispatchers)
}

// ShadowRouter compiles the shadow's own rules, with the same filters.
func (c *Config) ShadowRouter() (*routing.Router, error) {
	return c.compile(c.matching(), "shadow", c.Shadow.Dispatchers)
}

// LedgerOptions says where the ledger lives.
func (c *Config) LedgerOptions() routing.LedgerOptions {
	return routing.LedgerOptions{Dir: c.State.Dir, URL: c.State.URL, Lease: c.State.Lease}
}

func (c *Config) matching() routing.Config {
	config := routing.Config{CaseSensitive: c.CaseSensitive, Exempt: c.Exempt}
	config.FanOut = c.AmbiguousDatabaseDDL == "fan-out"
	config.ProtectUnowned = c.DropUnowned == "refuse"
	config.Origin, config.Origins = c.Origin, c.originNames()
	config.Scope = c.imports(c.Filter.Rules)
	for _, f := range c.Filter.EventFilters {
		f.Matcher, f.Like = c.imports(f.Matcher), c.imports(f.Like)
		config.EventFilters = append(config.EventFilters, routing.EventFilter(f))
	}
	return config
}

// compile adds a section's dispatchers to config, and finds any fault in the file.
func (c *Config) compile(config routing.Config, section string, dispatchers []Dispatcher) (*routing.Router, error) {
	routes := len(config.Rules)
	for _, d := range dispatchers {
		d.Matcher, d.Like = c.imports(d.Matcher), c.imports(d.Like)
		config.Rules = append(config.Rules, routing.Rule(d))
	}
	router, err := routing.New(config)
	fault, ok := errors.AsType[*routing.ConfigError](err)
	if !ok {
		return router, err
	}
	var at keyPath
	switch {
	case fault.Section == routing.SectionOrigin: // It may have come from a flag.
		return nil, err
	case fault.Section == routing.SectionOrigins:
		at = keyPath{"origins", strconv.Itoa(fault.Index)}
	case fault.Section == routing.SectionScope:
		at = keyPath{"filter"}
	case fault.Section == routing.SectionEventFilters:
		at = keyPath{"filter", "event-filters", strconv.Itoa(fault.Index)}
	case fault.Index < routes:
		return nil, fmt.Errorf("route %q: %w", c.Route[fault.Index], err)
	default:
		at = keyPath{section, "dispatchers", strconv.Itoa(fault.Index - routes)}
	}
	return nil, c.file.fault(at.with(fault.Key), fault.Value, err)
}

// imports returns a matcher with each @file made relative to the config file.
func (c *Config) imports(matcher []string) []string {
	var resolved []string
	for _, entry := range matcher {
		if path, ok := strings.CutPrefix(strings.TrimSpace(entry), "@"); ok {
			entry = "@" + c.file.resolve(path)
		}
		resolved = append(resolved, entry)
	}
	return resolved
}

// parseRoute reads matcher=schema.table. A target that is left out, or is *, keeps the source's name.
func parseRoute(route string) (routing.Rule, error) {
	equals := strings.LastIndexByte(route, '=')
	schema, table, _ := strings.Cut(strings.TrimSpace(route[equals+1:]), ".")
	if equals <= 0 || schema == "" && table == "" {
		return routing.Rule{}, fmt.Errorf("%w: write a matcher, = and a target, such as 'sales.*=archive.{table}'",
			routing.ErrInvalidTableRoutingRule)
	}
	for _, name := range []string{schema, table} {
		if name != "*" && strings.Contains(name, "*") && !strings.HasPrefix(name, "`") {
			return routing.Rule{}, fmt.Errorf("%w: a target is no pattern; in %s write {schema} or {table} for *, "+
				"or quote a name that holds * in backticks", routing.ErrInvalidTableRoutingRule, name)
		}
	}
	return routing.Rule{
		Matcher:      []string{route[:equals]},
		TargetSchema: routeTarget(schema, "{schema}"),
		TargetTable:  routeTarget(table, "{table}"),
	}, nil
}

func routeTarget(text, same string) string {
	if text == "*" {
		return same
	}
	return strings.Trim(text, "`")
}

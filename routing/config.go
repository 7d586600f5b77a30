package routing

import (
	"errors"
	"fmt"

	"github.com/tableroute/tableroute/routing/internal/match"
)

// Config is everything that a [Router] is built from. The zero value routes and filters nothing.
type Config struct {
	CaseSensitive  bool     // affects matching only
	Exempt         []string // bookkeeping schemas that are never routed or filtered; nil means the defaults
	Rules          []Rule   // the first that matches wins
	Scope          []string // a matcher; writes and DDL outside it are skipped. Empty means everything
	EventFilters   []EventFilter
	FanOut         bool // database DDL with several targets applies to each, instead of failing
	ProtectUnowned bool // a routed table without an owner may not be dropped or truncated

	Origin  string   // the name of the source server whose tables are routed; it may be empty
	Origins []string // the names of all servers that write to the target, if they are known
}

// Rule sends the tables that it matches to a target. A target holds text, {schema}, {table} and {origin};
// an empty one keeps the source's name, and a rule that sets no target and no policy does not count.
type Rule struct {
	Matcher      []string // TiCDC's table filter syntax
	Like         []string // LIKE patterns, in place of Matcher
	TargetSchema string
	TargetTable  string
	Origin       []string // the origins that it applies to; empty means all

	// The rest is the rule's [Policy].
	HistoryTable   string // written like TargetTable; it lies in the target's schema
	HistoryUpdates bool   // the history also keeps the old versions of updated rows
	Merge          bool
	Conflict       string // old(column), max(column) or max-delete-win(column)
}

// EventFilter skips some kinds of statement for the tables that it matches.
type EventFilter struct {
	Matcher     []string
	Like        []string
	IgnoreEvent []string // the names of [Event] values, "all dml" or "all ddl"
	IgnoreSQL   []string // regexps on the text of DDL, in any letter case
}

// Section is a part of a [Config].
type Section string

// The sections in which a [ConfigError] can lie.
const (
	SectionRules        Section = "rule"
	SectionScope        Section = "filter"
	SectionEventFilters Section = "event filter"
	SectionOrigins      Section = "origins"
	SectionOrigin       Section = "origin"
)

// ConfigError is a fault in a [Config], and where it lies. It wraps [ErrInvalidTableRoutingRule].
type ConfigError struct {
	Section Section
	Index   int    // position in the section, from 0
	Key     string // as a config file spells it
	Value   string // the offending text, if any
	Reason  error
}

func (e *ConfigError) Error() string {
	if e.Value == "" {
		return fmt.Sprintf("%s: %s: %v", ErrInvalidTableRoutingRule, e.Section, e.Reason)
	}
	return fmt.Sprintf("%s: %s %s %q: %v", ErrInvalidTableRoutingRule, e.Section, e.Key, e.Value, e.Reason)
}

func (e *ConfigError) Unwrap() []error { return []error{ErrInvalidTableRoutingRule, e.Reason} }

// place is the part of a Config that is being compiled.
type place struct {
	section Section
	index   int
	dialect match.Dialect
}

func (p place) fault(key, value string, reason error) error {
	return &ConfigError{Section: p.section, Index: p.index, Key: key, Value: value, Reason: reason}
}

func (p place) matcherOrLike(matcher, like []string) (match.List, error) {
	switch {
	case len(matcher) > 0 && len(like) > 0:
		return nil, p.fault("like", "", errors.New("it has both matcher and like; keep one"))
	case len(like) > 0:
		p.dialect.Like = true
		return p.list("like", like)
	case len(matcher) > 0:
		return p.list("matcher", matcher)
	}
	return nil, p.fault("matcher", "", errors.New(`it has no matcher; add one such as matcher = ["sales.*"]`))
}

func (p place) list(key string, lines []string) (match.List, error) {
	var list match.List
	for _, line := range lines {
		entries, err := p.dialect.Parse(line)
		if err != nil {
			return nil, p.fault(key, line, err)
		}
		list = append(list, entries...)
	}
	return list, nil
}

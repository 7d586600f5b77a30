package move

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// private returns the entries that a client of this origin can name.
func private(ledger *routing.Ledger) []routing.Entry {
	return slices.DeleteFunc(ledger.Entries(),
		func(e routing.Entry) bool { return !ledger.IsPrivate(e) || isMarker(e) })
}

// scratchRules returns a rewriter whose ledger lives in memory and holds the given entries.
func scratchRules(config routing.Config, entries []routing.Entry) (*rewrite.Rewriter, *routing.Ledger, error) {
	router, err := routing.New(config)
	if err != nil {
		return nil, nil, err
	}
	ledger := routing.NewLedger().For(router)
	if err := record(ledger, routing.Change{Claim: entries}); err != nil {
		return nil, nil, err
	}
	return rewrite.New(router, rewrite.Options{Ledger: ledger}), ledger, nil
}

// oldRules stands in for the rules that the ledger was built under, with one rule for each table. Programs need
// none: in a schema that is routed table by table, the ledger says where they are.
func oldRules(ledger *routing.Ledger, router *routing.Router, objects []inspect.Object) (*rewrite.Rewriter, error) {
	config := routing.Config{CaseSensitive: true, Exempt: router.Config().Exempt, Origin: router.Origin()}
	add := func(source, target routing.Name) {
		config.Rules = append(config.Rules, routing.Rule{
			Matcher:      []string{sqltext.Qualified(source.Schema, source.Table)},
			TargetSchema: target.Schema, TargetTable: target.Table,
		})
	}
	entries := private(ledger)
	routed := map[string]bool{}
	for _, e := range entries {
		switch {
		case e.Source == e.Target:
			continue
		case e.Kind == routing.KindTable:
			add(e.Source, e.Target)
		case !routed[e.Source.Schema]:
			add(routing.Name{Schema: e.Source.Schema, Table: journalSchema}, routing.Name{Schema: e.Target.Schema})
		}
		routed[e.Source.Schema] = true
	}
	// A rule for a whole schema also places its programs, so it fits only if they are all with its tables.
	for _, rule := range likelyRules(entries, objects) {
		astray := func(e routing.Entry) bool {
			return rule.Matcher[0] == sqltext.Identifier(e.Source.Schema)+".*" && e.Target.Schema != rule.TargetSchema
		}
		if !slices.ContainsFunc(entries, astray) {
			config.Rules = append(config.Rules, rule)
		}
	}
	rewriter, _, err := scratchRules(config, entries)
	if err != nil {
		return nil, fmt.Errorf("cannot work out the old rules from the ledger: %w", err)
	}
	return rewriter, nil
}

// pattern is how a source table's name was changed.
type pattern struct{ schema, prefix, suffix string }

// likelyRules cover the tables that a program names but that do not exist, such as temporary ones. They matter only
// for a program whose original text is not known. A source gets one if all its tables, and no other's,
// follow one pattern.
// A table that exists without an owner is left out, since it stays where it is.
func likelyRules(entries []routing.Entry, objects []inspect.Object) (rules []routing.Rule) {
	patterns, sources := map[string]map[pattern]bool{}, map[pattern]map[string]bool{}
	owned := map[routing.Name]bool{}
	for _, e := range entries {
		if e.Kind != routing.KindTable {
			continue
		}
		p := pattern{}
		if at := strings.LastIndex(e.Target.Table, e.Source.Table); at >= 0 && e.Source != e.Target {
			p = pattern{e.Target.Schema, e.Target.Table[:at], e.Target.Table[at+len(e.Source.Table):]}
		}
		addTo(patterns, e.Source.Schema, p)
		addTo(sources, p, e.Source.Schema)
		owned[e.Target] = true
	}
	for _, source := range slices.Sorted(maps.Keys(patterns)) {
		p := slices.Collect(maps.Keys(patterns[source]))[0]
		if len(patterns[source]) > 1 || len(sources[p]) > 1 || p == (pattern{}) {
			continue
		}
		matcher := []string{sqltext.Identifier(source) + ".*"}
		for _, o := range objects {
			rest, hasPrefix := strings.CutPrefix(o.Name.Table, p.prefix)
			table, hasSuffix := strings.CutSuffix(rest, p.suffix)
			if o.Kind == routing.KindTable && o.Name.Schema == p.schema && !owned[o.Name] &&
				hasPrefix && hasSuffix && table != "" {
				matcher = append(matcher, "!"+sqltext.Qualified(source, table))
			}
		}
		rules = append(rules,
			routing.Rule{Matcher: matcher, TargetSchema: p.schema, TargetTable: p.prefix + "{table}" + p.suffix})
	}
	return rules
}

func addTo[Key, Member comparable](sets map[Key]map[Member]bool, key Key, member Member) {
	if sets[key] == nil {
		sets[key] = map[Member]bool{}
	}
	sets[key][member] = true
}

// newRules returns the new rules with a ledger as it will be after the moves. They only rename.
func newRules(ledger *routing.Ledger, router *routing.Router, moves []routing.Move,
) (*rewrite.Rewriter, *routing.Ledger, error) {
	after := map[routing.Entry]routing.Entry{}
	for _, move := range moves {
		after[move.From] = move.To
	}
	entries := private(ledger)
	for i, e := range entries {
		if moved, moves := after[e]; moves {
			entries[i] = moved
		}
	}
	return scratchRules(history.Without(router.WithoutFilters().Config()), entries)
}

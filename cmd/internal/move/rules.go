package move

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// private returns the entries that a client of this origin can name.
func private(ledger *routing.Ledger) []routing.Entry {
	return slices.DeleteFunc(ledger.Entries(), func(e routing.Entry) bool { return !ledger.IsPrivate(e) || isMarker(e) })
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
func oldRules(ledger *routing.Ledger, router *routing.Router) (*rewrite.Rewriter, error) {
	config := routing.Config{CaseSensitive: true, Exempt: router.Config().Exempt, Origin: router.Origin()}
	add := func(source, target routing.Name) {
		config.Rules = append(config.Rules, routing.Rule{
			Matcher: []string{sqltext.Qualified(source.Schema, source.Table)}, TargetSchema: target.Schema, TargetTable: target.Table,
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
	rewriter, _, err := scratchRules(config, entries)
	if err != nil {
		return nil, fmt.Errorf("cannot work out the old rules from the ledger: %w", err)
	}
	return rewriter, nil
}

// newRules returns the new rules with a ledger as it will be after the moves. They only rename.
func newRules(ledger *routing.Ledger, router *routing.Router, moves []routing.Move) (*rewrite.Rewriter, *routing.Ledger, error) {
	config := router.WithoutFilters().Config()
	config.Rules = slices.Clone(config.Rules)
	for i, rule := range config.Rules {
		config.Rules[i] = routing.Rule{
			Matcher: rule.Matcher, Like: rule.Like, Origin: rule.Origin, Merge: rule.Merge, Conflict: rule.Conflict,
			TargetSchema: rule.TargetSchema, TargetTable: rule.TargetTable,
		}
		if rule.HistoryTable != "" && rule.TargetTable == "" {
			config.Rules[i].TargetTable = "{table}" // so that the rule still counts
		}
	}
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
	return scratchRules(config, entries)
}

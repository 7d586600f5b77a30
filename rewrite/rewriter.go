// Package rewrite changes the names in SQL, and nothing else.
//
// A statement is reduced to its shape in one pass. The shape selects a cached
// plan, which says what spans to replace; the result is spliced from the
// statement's own bytes. On a cache miss a scope-aware finder locates the
// names, and the TiDB parser gives a second opinion. What is not understood
// and may name a routed table is refused.
//
// A [Rewriter] is shared. Each conversation has a [Session], which follows the
// state that gives names their meaning, applies filters and keeps the ledger.
package rewrite

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/rewrite/internal/keeper"
	"github.com/tableroute/tableroute/rewrite/internal/placement"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/routing"
)

const (
	// ErrStatementNotUnderstood is a statement that may name a routed table in a way that cannot be seen.
	ErrStatementNotUnderstood routing.Cause = refusal.ErrStatementNotUnderstood
	// ErrStatementTooDeep is a statement that nests deeper than the limit.
	ErrStatementTooDeep routing.Cause = refusal.ErrStatementTooDeep
	// ErrCannotFilter is a statement that a filter would skip in part, and that cannot be split.
	ErrCannotFilter routing.Cause = refusal.ErrCannotFilter
	// ErrNotOwned is a statement that would reach an object which the ledger does not give to its source.
	ErrNotOwned routing.Cause = refusal.ErrNotOwned
)

const defaultCacheBytes = 64 << 20

// Options adjust a Rewriter. The zero value is ready to use.
type Options struct {
	// Ledger records who owns each target. Without one, that is kept in memory.
	Ledger *routing.Ledger
	// CacheBytes bounds the plan cache. The default is 64 MiB.
	CacheBytes int
	// Guard serves the proxy's shadow, which keeps its copy of the traffic off the primary's tables.
	Guard profile.Guard
	// KeepHistories makes each Session with a Target honour the rules' history-table, with triggers on the target.
	KeepHistories bool
}

// Rewriter applies one set of rules. It is safe for concurrent use.
type Rewriter struct {
	rules     *placement.Rules
	folded    *placement.Rules // for a target with lower_case_table_names
	ledger    *routing.Ledger
	cache     *plan.Cache
	guard     profile.Guard
	histories *keeper.Shared // nil unless they are kept

	skipped  atomic.Uint64
	ruleHits []atomic.Uint64
	reported sync.Map // the names whose first skipped write was noticed
}

// New returns a Rewriter with an empty cache.
func New(router *routing.Router, options Options) *Rewriter {
	if options.Ledger == nil {
		options.Ledger = routing.NewLedger()
	}
	ledger := options.Ledger.For(router)
	var histories *keeper.Shared
	if options.KeepHistories && router.HasPolicies() {
		histories = &keeper.Shared{}
	}
	return &Rewriter{
		histories: histories,
		rules:     placement.New(router, ledger),
		folded:    placement.New(router.Folded(), ledger),
		ledger:    ledger,
		cache:     plan.NewCache(cmp.Or(options.CacheBytes, defaultCacheBytes)),
		guard:     options.Guard,
		ruleHits:  make([]atomic.Uint64, len(router.Rules())),
	}
}

// Router returns the rules that the Rewriter applies.
func (r *Rewriter) Router() *routing.Router { return r.rules.Router }

// Stats counts what a Rewriter has done since it was made.
type Stats struct {
	CacheHits, CacheMisses uint64
	// CacheBytes is the cache's present size.
	CacheBytes uint64
	// ParserFallbacks counts the shapes on which the TiDB parser could give no opinion.
	ParserFallbacks uint64
	// Skipped counts the statements and row changes that filters dropped.
	Skipped uint64
	// RuleHits counts, for each rule, the statements in which it routed a table.
	RuleHits []uint64
}

// Stats returns the current counts.
func (r *Rewriter) Stats() Stats {
	stats := Stats{
		CacheHits: r.cache.Hits.Load(), CacheMisses: r.cache.Misses.Load(), CacheBytes: r.cache.Size(),
		ParserFallbacks: r.cache.Fallbacks.Load(), Skipped: r.skipped.Load(),
		RuleHits: make([]uint64, len(r.ruleHits)),
	}
	for i := range r.ruleHits {
		stats.RuleHits[i] = r.ruleHits[i].Load()
	}
	return stats
}

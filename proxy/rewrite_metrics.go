package proxy

import (
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tableroute/tableroute/rewrite"
)

var (
	cacheHits       = describe("tableroute_cache_hits_total", "Statements rewritten by a cached plan.")
	cacheMisses     = describe("tableroute_cache_misses_total", "Statements that needed a new plan.")
	cacheBytes      = describe("tableroute_cache_bytes", "Size of the plan cache.")
	parserFallbacks = describe("tableroute_parser_fallbacks_total", "Plans made without the parser's opinion.")
	skipped         = describe("tableroute_skipped_statements_total", "Statements that a filter dropped.")
	ruleHits        = describe("tableroute_rule_hits_total", "Uses of each rule, by its position.", "rule")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// rewriteCollector reports the rewriter's counters.
// A reload brings a new rewriter, and they carry on from the old one's.
type rewriteCollector struct {
	mu      sync.Mutex
	current *rewrite.Rewriter
	earlier rewrite.Stats
}

func (c *rewriteCollector) follow(next *rewrite.Rewriter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil {
		c.earlier = c.totals()
	}
	c.current = next
}

func (c *rewriteCollector) totals() rewrite.Stats {
	total := c.current.Stats()
	total.CacheHits += c.earlier.CacheHits
	total.CacheMisses += c.earlier.CacheMisses
	total.ParserFallbacks += c.earlier.ParserFallbacks
	total.Skipped += c.earlier.Skipped
	hits := make([]uint64, max(len(total.RuleHits), len(c.earlier.RuleHits)))
	copy(hits, total.RuleHits)
	for i, n := range c.earlier.RuleHits {
		hits[i] += n
	}
	total.RuleHits = hits
	return total
}

func (c *rewriteCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{cacheHits, cacheMisses, cacheBytes, parserFallbacks, skipped, ruleHits} {
		out <- desc
	}
}

func (c *rewriteCollector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	total := c.totals()
	c.mu.Unlock()
	count := func(desc *prometheus.Desc, n uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
	}
	count(cacheHits, total.CacheHits)
	count(cacheMisses, total.CacheMisses)
	count(parserFallbacks, total.ParserFallbacks)
	count(skipped, total.Skipped)
	for i, n := range total.RuleHits {
		count(ruleHits, n, strconv.Itoa(i+1))
	}
	out <- prometheus.MustNewConstMetric(cacheBytes, prometheus.GaugeValue, float64(total.CacheBytes))
}

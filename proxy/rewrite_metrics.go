package proxy

import (
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tableroute/tableroute/rewrite"
)

var (
	cacheHits       = prometheus.NewDesc("tableroute_cache_hits_total", "Statements rewritten by a cached plan.", nil, nil)
	cacheMisses     = prometheus.NewDesc("tableroute_cache_misses_total", "Statements that needed a new plan.", nil, nil)
	cacheBytes      = prometheus.NewDesc("tableroute_cache_bytes", "Size of the plan cache.", nil, nil)
	parserFallbacks = prometheus.NewDesc("tableroute_parser_fallbacks_total", "Plans made without the parser's second opinion.", nil, nil)
	skipped         = prometheus.NewDesc("tableroute_skipped_statements_total", "Statements that a filter dropped.", nil, nil)
	ruleHits        = prometheus.NewDesc("tableroute_rule_hits_total", "Uses of each rule, by its position.", []string{"rule"}, nil)
)

// rewriteCollector reports the rewriter's counters. A reload brings a new rewriter, and they carry on from the old one's.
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

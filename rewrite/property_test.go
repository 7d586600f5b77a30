package rewrite_test

import (
	"flag"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

func TestMain(m *testing.M) {
	// Fixed, so that a run is repeatable; the command line can still choose others.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var unmatchedRules = routing.Config{Rules: []routing.Rule{{Matcher: []string{"elsewhere.*"}, TargetSchema: "far"}}}

func expectRewrite(t *rapid.T, r *rewrite.Rewriter, source, want string) {
	t.Helper()
	if got, err := r.Rewrite(source, "sales"); got != want || err != nil {
		t.Fatalf("%s\n got %s (%v)\nwant %s", source, got, err, want)
	}
}

func TestWithNoMatchingRuleTheOutputIsTheInput(t *testing.T) {
	rewriter := newRewriter(t, unmatchedRules)
	rapid.Check(t, func(t *rapid.T) {
		source, _ := join(generate(t))
		expectRewrite(t, rewriter, source, source)
	})
}

func TestOnlyNamesChange(t *testing.T) {
	rewriter := newRewriter(t, foldRules)
	rapid.Check(t, func(t *rapid.T) {
		source, routed := join(generate(t))
		expectRewrite(t, rewriter, source, routed)
	})
	if stats := rewriter.Stats(); stats.ParserFallbacks*2 > stats.CacheMisses {
		t.Errorf("the second opinion was missing for %d of %d shapes", stats.ParserFallbacks, stats.CacheMisses)
	}
}

// A plan made for one set of literals is used for another, and must give what a fresh one gives.
func TestLiteralsAndTheCacheChangeNothing(t *testing.T) {
	cached := newRewriter(t, foldRules)
	uncached := rewrite.New(cached.Router(), rewrite.Options{CacheBytes: 1})
	rapid.Check(t, func(t *rapid.T) {
		pieces := generate(t)
		for range 3 {
			source, routed := join(pieces)
			expectRewrite(t, cached, source, routed)
			expectRewrite(t, uncached, source, routed)
			for i := range pieces {
				if pieces[i].isLiteral {
					value := literals.Draw(t, "other literal")
					pieces[i] = piece{value, value, true, ""}
				}
			}
		}
	})
	if with, without := cached.Stats(), uncached.Stats(); with.CacheHits == 0 || without.CacheHits > 0 {
		t.Errorf("cache hits: %d with a cache and %d without", with.CacheHits, without.CacheHits)
	}
}

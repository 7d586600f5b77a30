package rewrite_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/rewrite"
)

var nestings = map[string]func(levels int) string{
	"parentheses": func(n int) string { return "DO " + nest("(", "SELECT 1 FROM orders", ")", n) },
	"joins":       func(n int) string { return "SELECT 1 FROM " + nest("(", "orders", ")", n) },
	"queries":     func(n int) string { return nest("(", "TABLE orders", ")", n) },
	"subqueries":  func(n int) string { return nest("SELECT (", "TABLE orders", ") AS x", n) },
	"derived":     func(n int) string { return nest("SELECT * FROM (", "TABLE orders", ") d", n) },
	"cases":       func(n int) string { return "SELECT " + nest("CASE WHEN ", "1", " THEN 1 END", n) + " FROM orders" },
	"blocks":      func(n int) string { return "CREATE PROCEDURE p() " + nest("BEGIN ", "DELETE FROM orders", "; END", n) },
}

func nest(opening, inner, closing string, levels int) string {
	return strings.Repeat(opening, levels) + inner + strings.Repeat(closing, levels)
}

func TestNesting(t *testing.T) {
	for name, build := range nestings {
		t.Run(name, func(t *testing.T) {
			rewriter := newRewriter(t, foldRules)
			sql := build(10_000)
			if routed, err := rewriter.Rewrite(sql, "sales"); routed != strings.Replace(sql, "orders", "`archive`.`sales_orders`", 1) {
				t.Errorf("10,000 levels were not routed: %v", err)
			}
			for _, levels := range []int{10_010, 300_000} {
				_, err := rewriter.Rewrite(build(levels), "sales")
				if !errors.Is(err, rewrite.ErrStatementTooDeep) || !strings.Contains(err.Error(), "10000") {
					t.Errorf("%d levels: %v", levels, err)
				}
			}
		})
	}
}

// repeat numbers an item n times.
func repeat(item, separator string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, separator)
}

// wideStatements name n routed tables each, or one and n qualifiers.
var wideStatements = map[string]func(n int) string{
	"joins":      func(n int) string { return "SELECT 1 FROM d JOIN " + repeat("t# ON t#.id = d.id", " JOIN ", n) },
	"columns":    func(n int) string { return "SELECT " + repeat("t.c# + 1", ", ", n) + " FROM t" },
	"unions":     func(n int) string { return repeat("SELECT t#.id FROM t#", " UNION ", n) },
	"ctes":       func(n int) string { return "WITH " + repeat("c# AS (TABLE t#)", ", ", n) + " TABLE c0" },
	"statements": func(n int) string { return repeat("UPDATE t# SET n = #", ";", n) },
	"programs":   func(n int) string { return repeat("CREATE PROCEDURE p#() BEGIN DELETE FROM t; END", ";", n) },
	"body":       func(n int) string { return "CREATE PROCEDURE p() BEGIN " + repeat("DELETE FROM t#;", "", n) + " END" },
	"drops":      func(n int) string { return "DROP TABLE " + repeat("t#", ", ", n) },
	"renames":    func(n int) string { return "RENAME TABLE " + repeat("t# TO u#", ", ", n) },
	"rows":       func(n int) string { return "INSERT INTO u VALUES " + repeat("(#, NOW(), (TABLE t))", ", ", n) },
}

func TestWideStatements(t *testing.T) {
	const n = 10_000
	for name, build := range wideStatements {
		t.Run(name, func(t *testing.T) {
			routed, err := newRewriter(t, foldRules).Rewrite(build(n), "sales")
			if got := strings.Count(routed, "`sales_t"); err != nil || got < n {
				t.Errorf("%d of %d names were routed: %v", got, n, err)
			}
		})
	}
}

func TestCacheKeepsToItsBytes(t *testing.T) {
	const limit = 64 << 10
	rewriter := rewrite.New(newRewriter(t, foldRules).Router(), rewrite.Options{CacheBytes: limit})
	const shapes = 500
	for i := range shapes {
		if _, err := rewriter.Rewrite(fmt.Sprintf("TABLE hot; TABLE t%d", i), "sales"); err != nil {
			t.Fatal(err)
		}
	}
	// The shape in steady use must outlive all the others.
	if stats := rewriter.Stats(); stats.CacheBytes > limit || stats.CacheBytes < limit/2 || stats.CacheHits != shapes-1 {
		t.Errorf("the cache holds %d bytes after %d hits", stats.CacheBytes, stats.CacheHits)
	}
}

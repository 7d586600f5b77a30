package rewrite_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// FuzzFinder sends any text through the finder and the splice.
func FuzzFinder(f *testing.F) {
	files, _ := filepath.Glob("testdata/sql/*")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			if !strings.Contains(line, "archive") && !strings.HasPrefix(line, "error") {
				f.Add(line, strings.Contains(file, "dialect"))
			}
		}
	}
	filtered := foldRules
	filtered.Scope = []string{"sales.*", "crm.*"}
	routers := []*routing.Router{newRewriter(f, foldRules).Router(), newRewriter(f, filtered).Router()}
	empty := newRewriter(f, routing.Config{}).Router()

	f.Fuzz(func(t *testing.T, sql string, mariaDB bool) {
		run := func(router *routing.Router, cacheBytes int) (string, bool) {
			version := map[bool]string{true: "10.11.6-MariaDB"}[mariaDB]
			s := rewrite.New(router, rewrite.Options{CacheBytes: cacheBytes}).NewSession(version, nil)
			s.Assume(rewrite.Context{Schema: "sales"})
			routed, err := s.Script([]byte(sql), nil)
			return string(routed), err == nil
		}
		if routed, ok := run(empty, 1); ok && routed != sql {
			t.Errorf("with no rules, %q became %q", sql, routed)
		}
		for _, router := range routers {
			with, _ := run(router, 1<<17)
			if without, _ := run(router, 1); with != without {
				t.Errorf("%q became %q with a cache and %q without", sql, with, without)
			}
		}
	})
}

package rewrite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/tableroute/tableroute/internal/config"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// foldRules send two schemas to one.
var foldRules = routing.Config{Rules: []routing.Rule{
	{Matcher: []string{"sales.*", "crm.*"}, TargetSchema: "archive", TargetTable: "{schema}_{table}"},
}}

func newRewriter(tb testing.TB, rules routing.Config) *rewrite.Rewriter {
	tb.Helper()
	router, err := routing.New(rules)
	if err != nil {
		tb.Fatal(err)
	}
	return rewrite.New(router, rewrite.Options{})
}

// TestSQL runs the files in testdata/sql, one for each family of statements; -rewrite updates them.
//
//	config                          the input is a config file, in place of foldRules; the ledger is emptied
//	rewrite [schema=S] [server=V]   each line is a statement, and so is each line of the output
//	script  [schema=S] [server=V]   the input is one script
func TestSQL(t *testing.T) {
	datadriven.Walk(t, "testdata/sql", func(t *testing.T, path string) {
		rewriter := newRewriter(t, foldRules)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "config" {
				rewriter = rewrite.New(routerOf(t, d.Input), rewrite.Options{})
				return ""
			}
			var schema, server string
			d.MaybeScanArgs(t, "schema", &schema)
			d.MaybeScanArgs(t, "server", &server)
			session := rewriter.NewSession(server, nil)
			session.Assume(rewrite.Context{Schema: schema})
			scripts := []string{d.Input}
			if d.Cmd == "rewrite" {
				scripts = strings.Split(d.Input, "\n")
			}
			var out strings.Builder
			for _, script := range scripts {
				out.WriteString(transcript(session, script))
			}
			return out.String()
		})
	})
}

func transcript(session *rewrite.Session, script string) string {
	var notices string
	routed, err := session.Script([]byte(script), func(step *rewrite.Step) {
		for _, notice := range step.Notices {
			notices += "notice: " + notice + "\n"
		}
	})
	if err != nil {
		return fmt.Sprintf("%serror: %s\n", routed, strings.TrimPrefix(err.Error(), "line 1: "))
	}
	return string(routed) + "\n" + notices
}

func routerOf(t *testing.T, toml string) *routing.Router {
	t.Helper()
	path := filepath.Join(t.TempDir(), "routes.toml")
	if err := os.WriteFile(path, []byte(toml), 0o600); err != nil {
		t.Fatal(err)
	}
	settings, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	router, err := settings.Router()
	if err != nil {
		t.Fatal(err)
	}
	return router
}

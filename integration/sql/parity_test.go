package sql

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
	"github.com/tableroute/tableroute/integration/internal/parity"
	"github.com/tableroute/tableroute/routing"
)

// parityRules is a config and, written independently of it, where it must put each table.
type parityRules struct {
	name, config string
	route        func(routing.Name) routing.Name
	// Where sources share a target, a schema that was never created cannot be told from an empty one.
	sharedTarget bool
}

const (
	parityRule    = "case-sensitive = true\n[[sink.dispatchers]]\n"
	parityArchive = "target-schema = 'archive'\ntarget-table = '{schema}_{table}'\n"
)

func parityFold(n routing.Name) routing.Name {
	return routing.Name{Schema: "archive", Table: n.Schema + "_" + n.Table}
}

var parityRuleSets = []parityRules{
	{
		name:   "rename",
		config: parityRule + "matcher = ['*.*']\ntarget-schema = 'r_{schema}'\ntarget-table = '{table}_x'\n",
		route:  func(n routing.Name) routing.Name { return routing.Name{Schema: "r_" + n.Schema, Table: n.Table + "_x"} },
	},
	{name: "fold", config: parityRule + "matcher = ['*.*']\n" + parityArchive, route: parityFold, sharedTarget: true},
	{
		name:   "partial",
		config: parityRule + "matcher = ['*.orders', '*.item', '*.a', '*.t', '*.t1']\n" + parityArchive,
		route: func(n routing.Name) routing.Name {
			if slices.Contains([]string{"orders", "item", "a", "t", "t1"}, n.Table) {
				return parityFold(n)
			}
			return n
		},
		sharedTarget: true,
	},
}

// TestParity plays every case directly and through the proxy. The client must see the same, and
// the server must hold the same under the routed names. Subtests are named case/flavor/protocol/rules.
func TestParity(t *testing.T) {
	paths, err := filepath.Glob("../testdata/cases/*.sql")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".sql"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			harness.Check(t, err)
			script := parity.Parse(string(text))
			harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
				for _, protocol := range []string{"text", "prepared"} {
					c := parityCase{path: path, script: script, flavor: flavor, prepared: protocol == "prepared"}
					if !c.skips(string(flavor)) && !c.skips(protocol) {
						t.Run(protocol, c.run)
					}
				}
			})
		})
	}
}

type parityCase struct {
	path     string
	script   parity.Script
	flavor   harness.Flavor
	prepared bool
}

// skips takes a prefix, so that "mysql" covers every version and "mysql-8.0" one series.
func (c parityCase) skips(name string) bool {
	return slices.ContainsFunc(c.script.Skip, func(word string) bool { return strings.HasPrefix(name, word) })
}

func (c parityCase) run(t *testing.T) {
	server := harness.Shared(t, c.flavor)
	statements := slices.Concat(parity.Preamble, c.script.Statements)
	answers := parity.Play(t, server.Endpoint, statements, c.prepared)
	state := parity.Inspect(t, server.Endpoint)
	if !slices.ContainsFunc(answers[len(parity.Preamble):], func(a parity.Answer) bool { return a.Error == 0 }) {
		t.Fatalf("%s: the server accepts none of its statements", c.path)
	}
	for _, rules := range parityRuleSets {
		if !c.skips(rules.name) {
			t.Run(rules.name, func(t *testing.T) {
				server.Wipe(t)
				c.runProxied(t, server.Endpoint, rules, statements, answers, state)
			})
		}
	}
}

func (c parityCase) runProxied(t *testing.T, server harness.Endpoint, rules parityRules, all []parity.Statement, direct []parity.Answer, state parity.State) {
	var statements []parity.Statement
	var want []parity.Answer
	for i, answer := range direct {
		if !rules.sharedTarget || !answer.LacksSchema() {
			statements, want = append(statements, all[i]), append(want, answer)
		}
	}
	proxy := harness.Serve(t, server, rules.config)
	got := parity.Play(t, proxy.Endpoint, statements, c.prepared)
	for i, statement := range statements {
		if diff := parity.Diff(statement, want[i], got[i], !c.skips("names")); diff != "" {
			t.Fatalf("%s:%d: %.500s\ndifferent %s", c.path, statement.Line, statement.SQL, diff)
		}
	}
	left := parity.Inspect(t, server).Lines(func(n routing.Name) routing.Name { return n })
	if diff := parity.FirstDifference(state.Lines(rules.route), left); diff != "" {
		t.Fatalf("%s: the server is left in a different state%s", c.path, diff)
	}
}

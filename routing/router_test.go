package routing_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tableroute/tableroute/routing"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[V any](t failer, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func wantError(t failer, err error, cause routing.Cause, text string) {
	t.Helper()
	if !errors.Is(err, cause) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v\nwant %s with %q", err, cause, text)
	}
}

func name(text string) routing.Name {
	schema, table, _ := strings.Cut(text, ".")
	return routing.Name{Schema: schema, Table: table}
}

// rules reads rules written as "matcher matcher=schema.table".
func rules(texts ...string) (rules []routing.Rule) {
	for _, text := range texts {
		matcher, target, _ := strings.Cut(text, "=")
		rules = append(rules, routing.Rule{Matcher: strings.Fields(matcher), TargetSchema: name(target).Schema, TargetTable: name(target).Table})
	}
	return rules
}

func compile(t failer, config routing.Config) *routing.Router {
	t.Helper()
	router, err := routing.New(config)
	must(t, err)
	return router
}

func routerOf(t failer, texts ...string) *routing.Router {
	t.Helper()
	return compile(t, routing.Config{Rules: rules(texts...)})
}

func TestRoute(t *testing.T) {
	router := routerOf(t, "sales.*=", "sales.orders=hot", "sales.* crm.*=archive.{schema}_{table}", "archive.*=.{table}_again", "*.log=logs")
	for source, want := range map[string]string{
		"sales.orders":  "hot.orders 1",
		"SALES.Items":   "archive.SALES_Items 2",
		"crm.{schema}":  "archive.crm_{schema} 2",
		"archive.x":     "archive.x_again 3",
		"other.log":     "logs.log 4",
		"other.t":       "other.t 0",
		"mysql.log":     "mysql.log 0",
		"NDBINFO.log":   "NDBINFO.log 0",
		"tidb_cdc.log":  "tidb_cdc.log 0",
		"sales":         "archive 2",
		"other":         "other 0",
		"crm." + long60: "archive.crm_" + long60 + " 2",
	} {
		target, rule, err := router.Route(name(source))
		must(t, err)
		equal(t, fmt.Sprint(target, " ", rule), want)
	}
	_, _, err := router.Route(name("crm." + long60 + "x"))
	wantError(t, err, routing.ErrTableRoutingFailed, "longer than 64 characters")
	_, _, err = routerOf(t, "s.*={table}").Route(name("s.mysql"))
	wantError(t, err, routing.ErrTableRoutingFailed, "system or exempt schema")
}

var long60 = strings.Repeat("é", 60)

func TestExemptReplacesOnlyTheBookkeepingDefaults(t *testing.T) {
	router := compile(t, routing.Config{Exempt: []string{"Meta"}})
	equal(t, []bool{router.IsExempt("meta"), router.IsExempt("percona"), router.IsExempt("sys")}, []bool{true, false, true})
}

func TestInvalidConfigs(t *testing.T) {
	filter := func(f routing.EventFilter) routing.Config {
		return routing.Config{EventFilters: []routing.EventFilter{f}}
	}
	all := []string{"*.*"}
	for want, config := range map[string]routing.Config{
		"{db} is not a placeholder":     {Rules: rules("a.*={db}")},
		"{table is not a placeholder":   {Rules: rules("a.*=.x{table")},
		"} is not a placeholder":        {Rules: rules("a.*=.{table}}")},
		"every result would be longer":  {Rules: rules("a.*=" + long60 + "12345")},
		"no space at the end":           {Rules: rules("a.*=b ")},
		"into a system or exempt":       {Rules: rules("a.*=mysql")},
		"it has no matcher":             {Rules: rules("=b")},
		"both matcher and like":         {Rules: []routing.Rule{{Matcher: all, Like: all, TargetSchema: "b"}}},
		"the wildcards of like":         {Rules: []routing.Rule{{Like: all, TargetSchema: "b"}}},
		"every write would be skipped":  {Scope: []string{"!a.*"}},
		`the nearest is "drop table"`:   filter(routing.EventFilter{Matcher: all, IgnoreEvent: []string{"drop tables"}}),
		`ignore-sql "(": error parsing`: filter(routing.EventFilter{Matcher: all, IgnoreSQL: []string{"("}}),
	} {
		_, err := routing.New(config)
		wantError(t, err, routing.ErrInvalidTableRoutingRule, want)
	}
}

func TestSchema(t *testing.T) {
	for texts, want := range map[string]routing.SchemaRoute{
		"t.*=a":                   {Leftover: true},
		"s.*=a":                   {Home: "a", Targets: []string{"a"}},
		"s.x=a":                   {Targets: []string{"a"}, Leftover: true},
		"s.* !s.x=a":              {Home: "a", Targets: []string{"a"}, Leftover: true},
		"s.x=b;s.*=a;*.*=c;s.y=b": {Home: "a", Targets: []string{"b", "a", "c"}},
		"s.*=.{table}_shadow":     {Home: "s", Targets: []string{"s"}, InPlace: true},
		"s.*=s":                   {Home: "s", Targets: []string{"s"}},
		"s.*=db_{table}":          {PerTable: true},
	} {
		got, err := routerOf(t, strings.Split(texts, ";")...).Schema("s")
		must(t, err)
		equal(t, got, want)
	}
}

func TestShared(t *testing.T) {
	for texts, want := range map[string]bool{
		"s.*=r_s": false, "*.*=r_{schema}": false, "s.*=r_s;t.*=other": false, "s.*=r_s;u.*=r_{schema}": false,
		"s.* t.*=r_s": true, "s*.*=r_s": true, "s.*=r_s;t.x=R_S": true, "s.*=r_s;r_s.*=.{table}_x": true, "s.*=r_s;t.*=r_{table}": true,
	} {
		if routerOf(t, strings.Split(texts, ";")...).Shared("s", "r_s") != want {
			t.Errorf("%s: want %t", texts, want)
		}
	}
}

func TestSources(t *testing.T) {
	for _, c := range []struct {
		rules, target, want string
		traceable           bool
	}{
		{"*.*=a.{schema}_{table}", "a.x_y_z", "[x.y_z x_y.z]", true},
		{"s.* t.*=a", "a.x", "[s.x t.x]", true},
		{"s.x=b;s.* t.*=a", "a.x", "[t.x]", true},
		{"s.x=a.y", "a.y", "[s.x]", true},
		{"s*.*=a", "a.x", "[]", false},
		{"s*.y=a", "a.x", "[]", true},
		{"s.*=a", "s.x", "[]", true},
		{"*.*=r_{schema}", "r_s", "[s]", true},
		{"s.* t.x=a", "a", "[s t]", true},
	} {
		router := routerOf(t, strings.Split(c.rules, ";")...)
		equal(t, fmt.Sprint(router.Sources(name(c.target))), c.want)
		if name(c.target).Table != "" {
			equal(t, router.Traceable(name(c.target)), c.traceable)
		}
	}
	equal(t, routerOf(t, "s.*=Archive.T_{table}").Folded().Sources(name("archive.t_x")), []routing.Name{name("s.x")})
}

// Whatever the rules, the answers about schemas and sources must not contradict the route of any table.
func TestAnswersAgreeWithRoute(t *testing.T) {
	rule := rapid.StringMatching(`(!?(a|b|\*|a\*)\.(a|b|\*|\?_b) ){1,3}=(a|c|\{schema\}|\{schema\}_b|\{table\})\.(a|\{table\}|\{schema\}_\{table\})?`)
	part := rapid.SampledFrom([]string{"a", "b", "a_b"})
	rapid.Check(t, func(t *rapid.T) {
		router := routerOf(t, rapid.SliceOfN(rule, 1, 4).Draw(t, "rules")...)
		source := routing.Name{Schema: part.Draw(t, "schema"), Table: part.Draw(t, "table")}
		target, number, err := router.Route(source)
		must(t, err)
		schema, err := router.Schema(source.Schema)
		must(t, err)
		switch {
		case number == 0 && !schema.Leftover:
			t.Fatalf("unrouted, but not left over: %+v", schema)
		case number == 0:
		case !schema.PerTable && !slices.Contains(schema.Targets, target.Schema):
			t.Fatalf("%s is not among %+v", target, schema)
		case !router.Shared("other", target.Schema):
			t.Fatalf("%s is said to be for another schema alone", target)
		case router.Traceable(target) && !slices.Contains(router.Sources(target), source):
			t.Fatalf("%s is not among the sources of %s", source, target)
		}
	})
}

func TestFilters(t *testing.T) {
	router := compile(t, routing.Config{
		Scope: []string{"*.*", "!tmp.*", "!s.skip"},
		EventFilters: []routing.EventFilter{
			{Matcher: []string{"*.keep"}, IgnoreEvent: []string{"DELETE", "drop database", "alter table"}, IgnoreSQL: []string{"^truncate"}},
			{Like: []string{"s.ro%"}, IgnoreEvent: []string{"all dml"}},
			{Matcher: []string{"frozen.*"}, IgnoreEvent: []string{"all ddl"}},
		},
	})
	for text, want := range map[string]bool{
		"tmp.t insert": true, "tmp create schema": true, "s.skip update": true, "s.t insert": false, "s create schema": false,
		"s.keep delete": true, "s.keep insert": false, "s.keep drop index": true, "s.keep drop table": false, "s drop schema": true,
		"s.rows update": true, "s.rows drop table": false,
		"frozen.t add column": true, "frozen.t trigger": true, "frozen.t insert": false,
		"mysql.keep delete": false,
	} {
		if source, event, _ := strings.Cut(text, " "); router.Ignores(name(source), routing.Event(event)) != want {
			t.Errorf("%s: want %t", text, want)
		}
	}
	ddl := []byte("TRUNCATE keep")
	equal(t, []bool{router.IgnoresSQL(name("s.keep"), ddl), router.IgnoresSQL(name("s.t"), ddl)}, []bool{true, false})
	equal(t, []bool{router.Filters(), compile(t, routing.Config{Scope: []string{"*.*"}}).Filters()}, []bool{true, false})
}

func TestConflictNamesRulesAndFix(t *testing.T) {
	router := routerOf(t, "sales.*=archive", "crm.*=archive")
	for holder, want := range map[string]string{
		"sales.orders":   "crm.orders and sales.orders both route to archive.orders (rules 1 and 2); add {schema} to target-table",
		"archive.orders": "crm.orders and archive.orders both route to archive.orders (rule 2 and no rule); change the rule's target, or drop or rename archive.orders",
	} {
		err := router.Annotate(&routing.ConflictError{Holder: table(holder, "archive.orders"), Wanted: name("crm.orders")})
		equal(t, err.Error(), "ErrTableRouteConflict: "+want)
	}
}

func BenchmarkRoute(b *testing.B) {
	for _, form := range []string{"s%d.*=a", "*.t%d=a", "s%d*.*=a"} {
		for _, count := range []int{1, 1000} {
			var texts []string
			for i := range count {
				texts = append(texts, fmt.Sprintf(form, 1999-count+1+i))
			}
			router, source := routerOf(b, texts...), name("s1999.t1999")
			b.Run(fmt.Sprintf("%s/rules=%d", strings.ReplaceAll(form, "%d", "N"), count), func(b *testing.B) {
				for b.Loop() {
					if _, rule, _ := router.Route(source); rule != count {
						b.Fatalf("rule %d", rule)
					}
				}
			})
		}
	}
}

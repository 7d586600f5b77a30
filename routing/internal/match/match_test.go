package match

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func parseAll(t interface{ Fatalf(string, ...any) }, d Dialect, lines ...string) List {
	var list List
	for _, line := range lines {
		entries, err := d.Parse(line)
		if err != nil {
			t.Fatalf("Parse(%q): %v", line, err)
		}
		list = append(list, entries...)
	}
	return list
}

func TestMatches(t *testing.T) {
	like, exact := Dialect{Like: true}, Dialect{CaseSensitive: true}
	for _, c := range []struct {
		dialect Dialect
		lines   []string
		yes, no []string // schema/table
	}{
		{lines: []string{"sales.*"}, yes: []string{"sales/a", "SALES/a.b", "sales/a\nb"}, no: []string{"sales2/a", "xsales/a"}},
		{dialect: exact, lines: []string{"Sales.O*", "/^C/.x"}, yes: []string{"Sales/Orders", "Crm/x"}, no: []string{"sales/Orders", "Sales/orders", "crm/x"}},
		{lines: []string{"s?.t[0-9]"}, yes: []string{"s1/t2", "sé/T9"}, no: []string{"s/t1", "s1/tx", "s1/t12"}},
		{lines: []string{"s.[!a-c]", "s.[^]z", `s.[\]\-]y`}, yes: []string{"s/d", "s/^z", "s/]y", "s/-y"}, no: []string{"s/B", "s/az", "s/ay"}},
		{lines: []string{`a\-b.c\.d\*`, "$x.ÉTÉ*"}, yes: []string{"a-b/c.d*", "$x/été1"}, no: []string{"a-b/c.dx"}},
		{lines: []string{"`a.*`.\"x\"\"y\"", "`q``r`.*"}, yes: []string{`a.*/x"y`, "q`r/t"}, no: []string{`a.b/x"y`}},
		{lines: []string{`/^db\d{2}$/./mid/`, `/\D/.only`}, yes: []string{"DB12/amidst", "x/only"}, no: []string{"db123/mid", "1/only"}},
		{lines: []string{"*.*", "!s.*", "s.keep"}, yes: []string{"t/a", "s/keep"}, no: []string{"s/a"}},
		{lines: []string{"s.keep", "!s.*"}, no: []string{"s/keep"}},
		{lines: []string{"!s.a"}, no: []string{"s/a", "s/b"}},
		{lines: []string{"# s.a", "", " \ts.b "}, yes: []string{"s/b"}, no: []string{"s/a"}},
		{dialect: like, lines: []string{"test.t%", `a-b.x\_y`, "s_.[a]"}, yes: []string{"test/t", "TEST/t1", "a-b/x_y", "s1/[a]"}, no: []string{"test/u", "a-b/xzy", "s1/a"}},
	} {
		list := parseAll(t, c.dialect, c.lines...)
		for want, names := range map[bool][]string{true: c.yes, false: c.no} {
			for _, name := range names {
				if schema, table, _ := strings.Cut(c.dialect.Key(name), "/"); list.Matches(schema, table) != want {
					t.Errorf("%q on %q: want %t", c.lines, name, want)
				}
			}
		}
	}
}

func TestErrorsNameTheFix(t *testing.T) {
	for line, want := range map[string]string{
		"sales":        "write sales.*",
		"sales-eu.*":   "quote the name as `sales-eu`",
		"sales-*.*":    `escape it as \-`,
		"sales.t%":     "use like in place of matcher",
		"a.*, b.*":     "its own entry",
		"a.b.c":        `unexpected ".c"`,
		"a.":           "a name is missing",
		".a":           "a name is missing",
		"!":            "a name is missing",
		`a.\d`:         "write a regexp between slashes",
		`a.b\`:         "nothing follows",
		"a.[a":         "no closing ]",
		"a.[]":         "class is empty",
		"a.[z-a]":      "runs backwards",
		"a.`b":         "no closing `",
		`"".b`:         "is empty",
		"/a.b":         "no closing /",
		"//.b":         "is empty",
		"/(/.b":        "missing closing )",
		"a.\xff":       "not UTF-8",
		"@/no/such.db": "cannot import",
	} {
		if _, err := (Dialect{}).Parse(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want %q", line, err, want)
		}
	}
}

func TestImport(t *testing.T) {
	file := filepath.Join(t.TempDir(), "list")
	write := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("\ufeffs.*\r\n# comment\r\n\r\n!s.b\r\n")
	if list := parseAll(t, Dialect{}, "@"+file); !list.Matches("s", "a") || list.Matches("s", "b") {
		t.Errorf("wrong list: %+v", list)
	}
	write("s.*\n@" + file)
	if _, err := (Dialect{}).Parse("@" + file); err == nil || !strings.Contains(err.Error(), file+":2: an imported list cannot import") {
		t.Errorf("nested import: %v", err)
	}
}

func TestCovers(t *testing.T) {
	for lines, want := range map[string]Coverage{
		"s.*": All, "*.*": All, "s./.*/": All, "!s.a s.*": All, "s.* !t.*": All,
		"s.* !s.a": Most,
		"s.a":      Some, "*.a*": Some, "s.* !s.* s.a": Some,
		"t.*": None, "s.* !*.*": None, "s.a !s.a*": None, "!s.a": None,
	} {
		if got := parseAll(t, Dialect{}, strings.Fields(lines)...).Covers("s"); got != want {
			t.Errorf("%s covers %d, want %d", lines, got, want)
		}
	}
}

func TestGlobsAgreeWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		glob := rapid.StringMatching(`(a|b|é|\*|\?|\[a-b\]|\[!a\]){1,5}`).Draw(t, "glob")
		name := rapid.StringMatching(`[abcé]{1,5}`).Draw(t, "name")
		want, _ := path.Match(strings.ReplaceAll(glob, "!", "^"), name)
		if parseAll(t, Dialect{}, "s."+glob).Matches("s", name) != want {
			t.Fatalf("want %t", want)
		}
	})
}

func TestIndexAgreesWithAScan(t *testing.T) {
	line := rapid.StringMatching(`!?(a|b|\*|a\*)\.(a|b|\*|\?b)`)
	name := rapid.SampledFrom([]string{"a", "b", "ab"})
	rapid.Check(t, func(t *rapid.T) {
		var lists []List
		for _, lines := range rapid.SliceOfN(rapid.SliceOfN(line, 1, 3), 0, 6).Draw(t, "lists") {
			lists = append(lists, parseAll(t, Dialect{}, lines...))
		}
		schema, table := name.Draw(t, "schema"), name.Draw(t, "table")
		want := 0
		for want < len(lists) && !lists[want].Matches(schema, table) {
			want++
		}
		if got, found := NewIndex(lists).First(schema, table); got != want || found != (want < len(lists)) {
			t.Fatalf("got %d, %t; want %d", got, found, want)
		}
	})
}

func FuzzMatcher(f *testing.F) {
	for _, line := range []string{"a.*", "!a?.[!x-z]", "`a``b`.\"c\"", `/^a\/+/./b/`, `a\..b\_%`} {
		f.Add(line, "a", "b", false, false)
		f.Add(line, "A`b", "İ", true, true)
	}
	f.Fuzz(func(t *testing.T, line, schema, table string, like, caseSensitive bool) {
		d := Dialect{Like: like, CaseSensitive: caseSensitive}
		if schema == "" || table == "" || !utf8.ValidString(schema) || !utf8.ValidString(table) {
			return
		}
		quote := func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
		if !parseAll(t, Dialect{CaseSensitive: caseSensitive}, quote(schema)+"."+quote(table)).Matches(d.Key(schema), d.Key(table)) {
			t.Error("a quoted name does not match itself")
		}
		list, err := d.parseLine(line) // not Parse, which would open files
		if err != nil {
			return
		}
		schema, table = d.Key(schema), d.Key(table)
		matches := list.Matches(schema, table)
		if _, found := NewIndex([]List{list}).First(schema, table); found != matches {
			t.Errorf("the index says %t and the list %t", found, matches)
		}
		if coverage := list.Covers(schema); coverage == All && !matches || coverage == None && matches {
			t.Errorf("coverage %d, but the match is %t", coverage, matches)
		}
	})
}

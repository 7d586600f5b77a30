package catalog

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// patterns are LIKE patterns of which a name must match one. Nil allows any name.
type patterns []string

var wildcards = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`)

func exactly(name string) string { return wildcards.Replace(name) }

// names returns the only names that match, if no pattern has a wildcard.
func (p patterns) names() (names []string, exact bool) {
	for _, pattern := range p {
		var name []byte
		for i := 0; i < len(pattern); i++ {
			if pattern[i] == '%' || pattern[i] == '_' {
				return nil, false
			}
			if pattern[i] == '\\' && i+1 < len(pattern) {
				i++
			}
			name = append(name, pattern[i])
		}
		names = append(names, string(name))
	}
	return names, p != nil
}

// mostPatterns bounds a look-up's condition. Beyond it, listing everything is as quick.
const mostPatterns = 64

// on returns the condition that a column matches, in a form that the server can look up by index.
func (p patterns) on(column string) string {
	p = slices.Compact(slices.Sorted(slices.Values(p)))
	if names, exact := p.names(); exact {
		return isOneOf(column, names)
	}
	if len(p) == 0 || len(p) > mostPatterns || slices.Contains(p, "%") {
		return "TRUE"
	}
	tests := make([]string, len(p))
	for i, pattern := range p {
		tests[i] = like(column, pattern)
	}
	return "(" + strings.Join(tests, " OR ") + ")"
}

// like spells out the escape character, since NO_BACKSLASH_ESCAPES takes it away.
func like(column, pattern string) string {
	return column + " LIKE " + sqltext.String(pattern) + " ESCAPE " + sqltext.String(`\`)
}

// demand is what a query asks of the source names in a table. Nothing else need be looked up or shown.
type demand struct {
	schemas, names patterns
	statements     [][]byte // that it looks for by their text
}

// patternsFor returns what a search finds for the first of some columns that it restricts.
func (q *Query) patternsFor(search find.Search, table string, columns ...string) patterns {
	for _, column := range columns {
		if found := q.evaluate(search.Values(table, column)); found != nil {
			return found
		}
	}
	return nil
}

// evaluate returns nil if any value is unknown.
func (q *Query) evaluate(values []find.Value) (found patterns) {
	for _, value := range values {
		for _, raw := range q.texts(value.Token) {
			text, ok := q.Dialect.Charset.Decode(raw)
			isPlain := q.Dialect.Mode&lex.NoBackslashEscapes == 0 || !value.Like || !strings.Contains(text, `\`)
			if !ok || len(raw) == 0 || !isPlain || text != representable(text) {
				return nil
			}
			text = q.fold(routing.Name{Table: text}).Table
			if !value.Like {
				text = exactly(text)
			}
			found = append(found, text)
		}
	}
	return found
}

// representable replaces what information_schema's charset cannot hold, as the server does.
func representable(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneError {
			return '?'
		}
		return r
	}, text)
}

// texts returns the strings that a token stands for, in the client's charset, with nil for any other value.
func (q *Query) texts(token lex.Token) [][]byte {
	if token.Kind == lex.Word { // DATABASE()
		schema, _ := q.Dialect.Charset.Encode(q.Schema)
		return [][]byte{schema}
	}
	var before, list lex.Shape
	before.Scan(nil, q.Shape.Source(lex.Span{End: token.Start}), &q.Dialect, 0)
	list.Scan(nil, q.Shape.Source(token.Span), &q.Dialect, 0)
	var texts [][]byte
	lexer, marker := lex.NewLexer(list.Text(), &q.Dialect), before.Markers
	for item := lexer.At(0); item.Kind != lex.EOF; item = lexer.At(item.End) {
		switch {
		case item.Text == ",":
		case item.Text == "?":
			texts = append(texts, q.parameter(marker))
			marker++
		case item.Kind == lex.String && !bytes.HasPrefix(list.Source(item.Span), []byte("$")):
			texts = append(texts, q.Dialect.Unquote(list.Source(item.Span)))
		default:
			texts = append(texts, nil)
		}
	}
	return texts
}

func (q *Query) parameter(index int) []byte {
	if q.Parameters == nil {
		return nil
	}
	if values := q.Parameters(); index < len(values) {
		return values[index]
	}
	return nil
}

// consider makes the names that a query asks for the first choice for targets that have no owner.
// If it names every table, they are returned.
func (q *Query) consider(d demand, s subject) (tables []routing.Name, complete bool) {
	schemas, exactSchemas := d.schemas.names()
	names, exactNames := d.names.names()
	complete = s == aTable && exactSchemas && exactNames && len(schemas)*len(names) <= mostPatterns
	var asked []Pair
	for _, schema := range schemas {
		asked = append(asked, Pair{Source: routing.Name{Schema: schema}})
		for i := 0; complete && i < len(names); i++ {
			source := routing.Name{Schema: schema, Table: names[i]}
			if target, _, err := q.Router.Route(source); err == nil {
				asked, tables = append(asked, Pair{Source: source, Target: target}), append(tables, target)
			}
		}
	}
	if exactSchemas {
		q.Pairs, q.programs = asked, nil
	}
	return tables, complete
}

// targetSchemas returns patterns for every schema that can hold something of the demanded sources.
func (q *Query) targetSchemas(d demand) patterns {
	sources, exact := d.schemas.names()
	if !exact {
		templates := q.templates("{schema}", func(r routing.Rule) string { return r.TargetSchema })
		return q.expand(append(templates, "{schema}"), demand{schemas: d.schemas})
	}
	var targets patterns
	for _, source := range sources {
		route, err := q.Router.Schema(source)
		if err != nil || route.PerTable {
			return nil
		}
		if route.Leftover {
			targets = append(targets, exactly(source))
		}
		for _, target := range route.Targets {
			targets = append(targets, exactly(target))
		}
	}
	return targets
}

// targetNames returns patterns for every name that the demanded objects can have.
func (q *Query) targetNames(d demand, s subject) patterns {
	if s != aTable {
		return d.names
	}
	sources, exact := d.schemas.names()
	templates := q.tableTemplates()
	if !exact || slices.ContainsFunc(sources, q.keepsTables) {
		templates = append(templates, "{table}")
	}
	return q.expand(templates, d)
}

func (q *Query) tableTemplates() []string {
	return q.templates("{table}", func(r routing.Rule) string { return r.TargetTable })
}

// keepsTables reports whether some tables of a source may match no rule.
func (q *Query) keepsTables(source string) bool {
	route, err := q.Router.Schema(source)
	return err != nil || route.Leftover
}

// templates returns the distinct forms of one template of the rules.
func (q *Query) templates(unchanged string, of func(routing.Rule) string) (templates []string) {
	for _, rule := range q.Router.Rules() {
		templates = append(templates, strings.ReplaceAll(exactly(cmp.Or(of(rule), unchanged)), "{origin}", "%"))
	}
	slices.Sort(templates)
	return slices.Compact(templates)
}

// expand puts the demanded patterns through templates. It returns nil if that would make too many.
func (q *Query) expand(templates []string, d demand) (expanded patterns) {
	if len(templates)*max(len(d.schemas), 1)*max(len(d.names), 1) > mostPatterns {
		return nil
	}
	orAny := func(p patterns) patterns {
		if p == nil {
			return patterns{"%"}
		}
		return p
	}
	for _, t := range templates {
		for _, schema := range orAny(d.schemas) {
			for _, name := range orAny(d.names) {
				pattern := strings.NewReplacer("{schema}", closed(schema), "{table}", closed(name)).Replace(t)
				expanded = append(expanded, q.fold(routing.Name{Table: pattern}).Table)
			}
		}
	}
	return expanded
}

// closed keeps a backslash at a pattern's end from escaping what is put after it.
func closed(pattern string) string {
	if trailing := len(pattern) - len(strings.TrimRight(pattern, `\`)); trailing%2 == 1 {
		return pattern + `\`
	}
	return pattern
}

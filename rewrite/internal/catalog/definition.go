package catalog

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// definition is a CREATE statement from the target, and the edits that put source names in it.
type definition struct {
	*Names
	text    []byte
	dialect lex.Dialect
	shape   lex.Shape
	found   *find.Statement
	edits   []edit
}

// edit replaces a span of a definition's own bytes.
type edit struct {
	lex.Span
	text []byte
}

// read parses a definition whose bare names are in a target schema. It returns nil if that fails.
func (n *Names) read(text []byte, dialect lex.Dialect, schema string) *definition {
	d := &definition{Names: n, text: text, dialect: dialect}
	d.shape.Scan(nil, text, &d.dialect, math.MaxInt)
	var err error
	d.found, err = find.Parse(d.shape.Text(), &d.dialect, schema)
	if err != nil || len(d.found.Objects) == 0 {
		return nil
	}
	return d
}

func (d *definition) result() []byte {
	slices.SortFunc(d.edits, func(a, b edit) int { return cmp.Compare(a.Start, b.Start) })
	var out []byte
	copied := 0
	for _, e := range d.edits {
		if e.Start >= copied {
			out = append(append(out, d.text[copied:e.Start]...), e.text...)
			copied = e.End
		}
	}
	return append(out, d.text[copied:]...)
}

func (d *definition) replace(span lex.Span, text string) {
	if encoded, ok := d.dialect.Charset.Encode(text); ok {
		inSource := lex.Span{Start: d.shape.Offset(span.Start), End: d.shape.Offset(span.End)}
		d.edits = append(d.edits, edit{inSource, encoded})
	}
}

// write puts a name, with its schema if it has one, in place of [schema.]name.
func (d *definition) write(schemaSpan, nameSpan lex.Span, name routing.Name) {
	text := d.quote(name.Table, nameSpan)
	if name.Schema != "" {
		text = d.quote(name.Schema, cmp.Or(schemaSpan, nameSpan)) + "." + text
	}
	d.replace(lex.Span{Start: cmp.Or(schemaSpan, nameSpan).Start, End: nameSpan.End}, text)
}

var needsNoQuotes = regexp.MustCompile(`^[A-Za-z_][\w$]*$`)

// quote writes a name in the style of the one that it replaces.
func (d *definition) quote(name string, like lex.Span) string {
	mark := string(d.shape.Text()[like.Start : like.Start+1])
	if mark != "`" && mark != `"` {
		if needsNoQuotes.MatchString(name) &&
			!d.dialect.NeedsQuotes(lex.Token{Kind: lex.Word, Text: strings.ToUpper(name)}) {
			return name
		}
		mark = "`"
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

func (d *definition) source(o *find.Object) routing.Name { return d.sourceOf(o.Kind, o.Name) }

// spelling decides whether a name gets its schema, given whether the target's text has one there.
type spelling func(o *find.Object, source routing.Name, qualified bool) bool

// rename gives every object and qualifier its source name. A call keeps its form, as it does on the server.
func (d *definition) rename(objects, qualifiers spelling) {
	for _, o := range d.found.Objects {
		source, qualified := d.source(o), !o.SchemaSpan.Empty()
		isCall := o.Kind == routing.KindFunction && o != d.found.Objects[0]
		if !isCall {
			qualified = objects(o, source, qualified)
		}
		if !o.IsSchema() && (source != o.Name || qualified == o.SchemaSpan.Empty() && o.Kind == routing.KindTable) {
			d.write(o.SchemaSpan, o.NameSpan, withSchema(source, qualified))
		}
	}
	for _, q := range d.found.Qualifiers {
		table, qualified := q.Scopes[0][0].Table, !q.SchemaSpan.Empty()
		if table == nil {
			continue
		}
		switch source := d.source(table); {
		case source == table.Name && qualifiers(table, source, qualified) == qualified:
		case table.InScope:
			d.write(q.SchemaSpan, q.NameSpan, withSchema(source, !q.InHint && qualifiers(table, source, qualified)))
		case qualified: // schema.alias.column
			d.replace(q.SchemaSpan, d.quote(source.Schema, q.SchemaSpan))
		}
	}
	for _, c := range d.found.Constraints {
		if source := d.constraint(c.Name, c.Table.Name); source != c.Name {
			d.replace(c.Span, d.quote(source, c.Span))
		}
	}
}

func withSchema(name routing.Name, qualified bool) routing.Name {
	if !qualified {
		name.Schema = ""
	}
	return name
}

func asWritten(_ *find.Object, _ routing.Name, qualified bool) bool { return qualified }

// Printer is the connection for which the target prints a definition.
type Printer struct {
	// Dialect has the charset of results.
	Dialect lex.Dialect
	// Schema is the default schema.
	Schema Pair
}

// ImplicitIndex is the comment of an index that the server would have made for a foreign key, had that kept its name.
// Answers leave it out.
const (
	ImplicitIndex       = "tableroute: implicit"
	ImplicitIndexClause = " COMMENT '" + ImplicitIndex + "'"
)

var sequenceCall = regexp.MustCompile(`\b((?:next|last|set)val\()` + backticked + `\.` + backticked)

// Default restores the sequences in a column's default, as MariaDB shows it.
func (n *Names) Default(text string) string {
	return sequenceCall.ReplaceAllStringFunc(text, func(call string) string {
		parts := sequenceCall.FindStringSubmatch(call)
		source, _ := n.Table(routing.Name{Schema: undouble(parts[2]), Table: undouble(parts[3])})
		return parts[1] + sqltext.Name(source)
	})
}

// CreateTable restores what SHOW CREATE TABLE or SHOW CREATE VIEW gives for a target.
func (n *Names) CreateTable(text []byte, target routing.Name, p Printer) []byte {
	text = bytes.ReplaceAll(text, []byte(ImplicitIndexClause), nil)
	p.Dialect.Mode &^= lex.NoBackslashEscapes // the server escapes its strings all the same
	d := n.read(text, p.Dialect, target.Schema)
	if d != nil && d.found.Objects[0].View {
		d = n.read(text, p.Dialect, p.Schema.Target.Schema)
		if d != nil {
			d.renameView(p.Schema.Source.Schema)
			return d.result()
		}
	}
	source, _ := n.Table(target)
	if d == nil { // its own name comes first, and matters most
		return replaceFirst(text, target.Table, source.Table, p.Dialect.Charset)
	}
	d.rename(func(o *find.Object, name routing.Name, qualified bool) bool {
		alwaysQualified := qualified && o.Name.Schema == target.Schema // as a sequence is
		return name.Schema != source.Schema || alwaysQualified
	}, asWritten)
	return sortConstraints(d.result(), p.Dialect.Flavor)
}

func replaceFirst(text []byte, old, replacement string, charset *lex.Charset) []byte {
	for _, mark := range []string{"`", `"`} {
		from, _ := charset.Encode(mark + strings.ReplaceAll(old, mark, mark+mark) + mark)
		to, ok := charset.Encode(mark + strings.ReplaceAll(replacement, mark, mark+mark) + mark)
		if ok && len(from) > 0 && bytes.Contains(text, from) {
			return bytes.Replace(text, from, to, 1)
		}
	}
	return text
}

// renameView leaves out the default schema where the source would: MySQL does
// so name by name, and MariaDB only if the view and all its tables are there.
func (d *definition) renameView(defaultSchema string) {
	elsewhere := func(_ *find.Object, source routing.Name, _ bool) bool { return source.Schema != defaultSchema }
	if d.dialect.Flavor != lex.MariaDB {
		d.rename(elsewhere, elsewhere)
		return
	}
	spread := slices.ContainsFunc(d.found.Objects, func(o *find.Object) bool {
		return o.Kind == routing.KindTable && d.source(o).Schema != defaultSchema
	})
	d.rename(func(o *find.Object, source routing.Name, _ bool) bool {
		return source.Schema != defaultSchema || spread && !o.View
	}, func(table *find.Object, _ routing.Name, qualified bool) bool {
		entry, _ := d.Ledger.Owner(routing.KindTable, table.Name)
		return spread && (qualified || !entry.View)
	})
}

// viewQuery restores information_schema's text of a view, in which every table has its schema.
func (n *Names) viewQuery(query string, target routing.Name, dialect lex.Dialect) string {
	const header = "CREATE VIEW v AS "
	dialect.Charset, dialect.Mode = lex.UTF8, 0
	d := n.read([]byte(header+query), dialect, target.Schema)
	if d == nil {
		return query
	}
	d.found.Objects[0].Name.Table = "" // the header is not part of the result
	d.rename(asWritten, asWritten)
	return string(d.result()[len(header):])
}

var constraintLine = regexp.MustCompile(`^  CONSTRAINT (.+?) (FOREIGN KEY|CHECK) \(`)

// sortConstraints puts a table's keys and checks in the order of their new names, as the server lists them.
func sortConstraints(text []byte, flavor lex.Flavor) []byte {
	lines := bytes.Split(text, []byte("\n"))
	part := func(line []byte, group int) []byte {
		if parts := constraintLine.FindSubmatch(line); parts != nil {
			return parts[group]
		}
		return nil
	}
	name := func(line []byte) []byte {
		unquoted := bytes.Trim(part(line, 1), "`\"")
		if flavor == lex.MariaDB {
			return unquoted
		}
		return bytes.ToLower(unquoted)
	}
	for start, end := 0, 1; start < len(lines); start, end = end, end+1 {
		kind := part(lines[start], 2)
		if kind == nil || flavor == lex.TiDB || flavor == lex.MariaDB && string(kind) == "CHECK" {
			// Listed as they were defined.
			continue
		}
		for end < len(lines) && bytes.Equal(part(lines[end], 2), kind) {
			end++
		}
		sortItems(lines[start:end], name)
	}
	return bytes.Join(lines, []byte("\n"))
}

// sortItems sorts the lines of a list, and leaves each comma where it is.
func sortItems(lines [][]byte, key func([]byte) []byte) {
	comma := []byte(",")
	sorted := slices.Clone(lines)
	slices.SortStableFunc(sorted, func(a, b []byte) int { return bytes.Compare(key(a), key(b)) })
	for i, line := range sorted {
		line = bytes.TrimSuffix(line, comma)
		if bytes.HasSuffix(lines[i], comma) {
			line = slices.Concat(line, comma)
		}
		lines[i] = line
	}
}

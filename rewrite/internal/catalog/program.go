package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// CreateProgram restores what SHOW CREATE gives for a trigger, routine or event
// that was defined under an SQL mode. What the ledger kept comes back byte for byte.
func (n *Names) CreateProgram(text []byte, program Pair, sqlMode string, p Printer) []byte {
	p.Dialect.SetMode(sqlMode)
	entry, _ := n.Ledger.Owner(program.Kind, program.Target)
	written, routed := n.bodies(entry, p.Dialect)
	d := n.read(text, p.Dialect, program.Target.Schema)
	if d == nil {
		return text
	}
	d.renameProgram(program.Source.Schema)
	d.restore(d.found.Body, routed, written)
	if keepsHeader(entry.Kind, p.Dialect) {
		// Name by name, since the server takes FOLLOWS out and puts a table's new name in.
		before, after := n.readTrigger(entry.Body, p.Dialect), n.readTrigger(entry.RoutedBody, p.Dialect)
		for i := 0; before != nil && after != nil && i < min(len(d.found.Objects), 2); i++ {
			d.restore(spanOf(d.found.Objects[i]), after.written(i), before.written(i))
		}
	}
	return d.result()
}

func spanOf(o *find.Object) lex.Span {
	return lex.Span{Start: cmp.Or(o.SchemaSpan, o.NameSpan).Start, End: o.NameSpan.End}
}

func (d *definition) written(object int) string {
	return string(d.shape.Source(spanOf(d.found.Objects[object])))
}

// restore puts written text back in a span that still holds what was sent for it.
func (d *definition) restore(span lex.Span, routed, written string) {
	if text, _ := d.dialect.Charset.Decode(d.shape.Source(span)); routed == "" || text != routed {
		return
	}
	start, end := d.shape.Offset(span.Start), d.shape.Offset(span.End)
	d.edits = slices.DeleteFunc(d.edits, func(e edit) bool { return start <= e.Start && e.Start < end })
	d.replace(span, written)
}

// renameProgram is for text of which no original was kept. Routing qualifies
// every table, so the program's own schema is left out again.
func (d *definition) renameProgram(schema string) {
	elsewhere := func(o *find.Object, source routing.Name, qualified bool) bool {
		if source == o.Name {
			return qualified
		}
		return source.Schema != schema && o.Kind != routing.KindTrigger
	}
	d.rename(elsewhere, func(o *find.Object, source routing.Name, qualified bool) bool {
		return qualified && elsewhere(o, source, qualified)
	})
}

// Original returns the part of a program's definition that the ledger must keep for it to come back as it was written.
func Original(found *find.Statement, dialect lex.Dialect) lex.Span {
	if len(found.Objects) == 0 || !keepsHeader(found.Objects[0].Kind, dialect) {
		return found.Body
	}
	return lex.Span{Start: spanOf(found.Objects[0]).Start, End: found.Body.End}
}

// keepsHeader reports whether the server shows a program as it was written from its name on, and not only its body.
func keepsHeader(kind routing.Kind, dialect lex.Dialect) bool {
	return kind == routing.KindTrigger && dialect.Flavor == lex.MariaDB
}

// bodies returns a program's body as it was written and as it was sent, or nothing if they are the same.
func (n *Names) bodies(entry routing.Entry, dialect lex.Dialect) (written, routed string) {
	if !keepsHeader(entry.Kind, dialect) {
		return entry.Body, entry.RoutedBody
	}
	before, after := n.readTrigger(entry.Body, dialect), n.readTrigger(entry.RoutedBody, dialect)
	if before == nil || after == nil {
		return "", ""
	}
	return string(before.shape.Source(before.found.Body)), string(after.shape.Source(after.found.Body))
}

// readTrigger parses what the ledger kept of a trigger with its header.
func (n *Names) readTrigger(text string, dialect lex.Dialect) *definition {
	dialect.Charset = lex.UTF8
	return n.read([]byte("CREATE TRIGGER "+text), dialect, "")
}

// body restores information_schema's text of a program's body.
func (n *Names) body(text string, program Pair, sqlMode string, dialect lex.Dialect) string {
	const header = "CREATE PROCEDURE p() "
	dialect.Charset = lex.UTF8
	dialect.SetMode(sqlMode)
	program.Target.Schema = n.fold(program.Target).Schema
	entry, _ := n.Ledger.Owner(program.Kind, program.Target)
	switch written, routed := n.bodies(entry, dialect); {
	case routed == "":
	case text == routed:
		return written
	case text == respelled(routed, dialect):
		return respelled(written, dialect)
	}
	d := n.read([]byte(header+text), dialect, program.Target.Schema)
	if d == nil {
		return text
	}
	d.found.Objects[0].Name.Table = "" // the header is not part of the result
	d.renameProgram(program.Source.Schema)
	return string(d.result()[len(header):])
}

// respelled returns a body as information_schema shows it, which writes each string anew.
func respelled(body string, dialect lex.Dialect) string {
	var shape lex.Shape
	shape.Scan(nil, []byte(body), &dialect, len(body))
	var out strings.Builder
	copied := 0
	lexer := lex.NewLexer(shape.Text(), &dialect)
	for token := lexer.At(0); token.Kind != lex.EOF; token = lexer.At(token.End) {
		start, end := shape.Offset(token.Start), shape.Offset(token.End)
		switch source := body[start:end]; {
		case token.Kind == lex.List:
			out.WriteString(body[copied:start] + respelled(source, dialect))
		case token.Kind == lex.String && dialect.IsTerminated([]byte(source)):
			out.WriteString(body[copied:start+1] + shownString(source, dialect) + source[:1])
		default:
			continue
		}
		copied = end
	}
	return out.String() + body[copied:]
}

var controlEscapes = strings.NewReplacer("\x00", `\0`, "\t", `\t`, "\r", `\r`, "\n", `\n`, "\x1a", `\Z`, `\`, `\\`)

// shownString returns what stands between a string's quotes: for MySQL its bare value, and for MariaDB the value
// escaped.
func shownString(literal string, dialect lex.Dialect) string {
	value, quote := string(dialect.Unquote([]byte(literal))), literal[:1]
	if dialect.Flavor != lex.MariaDB {
		return value
	}
	if dialect.Mode&lex.NoBackslashEscapes == 0 {
		value = controlEscapes.Replace(value)
	}
	return strings.ReplaceAll(value, quote, quote+quote)
}

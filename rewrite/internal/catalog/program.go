package catalog

import (
	"bytes"
	"cmp"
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
	if restored, ok := withSuffix(text, entry.RoutedBody, entry.Body, p.Dialect.Charset); ok && keepsHeader(entry.Kind, p.Dialect) {
		return restored
	}
	d := n.read(text, p.Dialect, program.Target.Schema)
	if d == nil {
		return text
	}
	d.renameProgram(program.Source.Schema)
	written, routed := n.bodies(entry, p.Dialect)
	if body, _ := p.Dialect.Charset.Decode(d.shape.Source(d.found.Body)); routed != "" && body == routed {
		d.dropEditsFrom(d.shape.Offset(d.found.Body.Start))
		d.replace(d.found.Body, written)
	}
	return d.result()
}

func withSuffix(text []byte, old, replacement string, charset *lex.Charset) ([]byte, bool) {
	from, _ := charset.Encode(old)
	to, ok := charset.Encode(replacement)
	head, found := bytes.CutSuffix(text, from)
	return append(bytes.Clone(head), to...), ok && found && len(from) > 0
}

func (d *definition) dropEditsFrom(offset int) {
	kept := d.edits[:0]
	for _, e := range d.edits {
		if e.Start < offset {
			kept = append(kept, e)
		}
	}
	d.edits = kept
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
	program := found.Objects[0]
	return lex.Span{Start: cmp.Or(program.SchemaSpan, program.NameSpan).Start, End: found.Body.End}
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
	dialect.Charset = lex.UTF8
	body := func(text string) string {
		if d := n.read([]byte("CREATE TRIGGER "+text), dialect, entry.Source.Schema); d != nil {
			return string(d.shape.Source(d.found.Body))
		}
		return ""
	}
	if written = body(entry.Body); written == "" {
		return "", ""
	}
	return written, body(entry.RoutedBody)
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
	case text == unescaped(routed, dialect):
		return unescaped(written, dialect)
	}
	d := n.read([]byte(header+text), dialect, program.Target.Schema)
	if d == nil {
		return text
	}
	d.found.Objects[0].Name.Table = "" // the header is not part of the result
	d.renameProgram(program.Source.Schema)
	return string(d.result()[len(header):])
}

// unescaped returns a body as information_schema shows it: with the value of each string between its quotes.
func unescaped(body string, dialect lex.Dialect) string {
	var shape lex.Shape
	shape.Scan(nil, []byte(body), &dialect, len(body))
	var out strings.Builder
	copied := 0
	lexer := lex.NewLexer(shape.Text(), &dialect)
	for token := lexer.At(0); token.Kind != lex.EOF; token = lexer.At(token.End) {
		start, end := shape.Offset(token.Start), shape.Offset(token.End)
		switch source := body[start:end]; {
		case token.Kind == lex.List:
			out.WriteString(body[copied:start] + unescaped(source, dialect))
		case token.Kind == lex.String && dialect.IsTerminated([]byte(source)):
			out.WriteString(body[copied:start+1] + string(dialect.Unquote([]byte(source))) + source[:1])
		default:
			continue
		}
		copied = end
	}
	return out.String() + body[copied:]
}

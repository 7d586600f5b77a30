package rewrite

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"sync"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// edit replaces a span of a shape. No edit starts or ends inside a literal or
// a comment, so it fits every statement of that shape.
type edit struct {
	lex.Span
	text []byte
	// label is a select item to spell out, values and all, as an alias. It takes the place of text.
	label lex.Span
}

func sortEdits(edits []edit) {
	slices.SortStableFunc(edits, func(a, b edit) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End))
	})
}

// splice appends the statement in s.shape to text, with edits applied.
func (s *Session) splice(text Text, sql []byte, edits []edit) Text {
	return s.spliceRange(text, sql, edits, 0, s.shape.End)
}

// spliceRange is splice for sql[from:to], which must hold all the edits.
func (s *Session) spliceRange(text Text, sql []byte, edits []edit, from, to int) Text {
	for i := range edits {
		e := &edits[i]
		replacement := e.text
		if !e.label.Empty() {
			replacement = s.alias(e.label)
		}
		text = append(text, sql[from:s.shape.Offset(e.Start)], replacement)
		from = s.shape.Offset(e.End)
	}
	return append(text, sql[from:to])
}

// edit returns the edit that puts UTF-8 text in place of a span.
func (s *Session) edit(span lex.Span, text string) (edit, error) {
	encoded, err := s.encode(text)
	// Backticks that touch would be read as one inside a name.
	shape := s.shape.Text()
	if bytes.HasSuffix(shape[:span.Start], backtick) && bytes.HasPrefix(encoded, backtick) {
		encoded = slices.Insert(encoded, 0, ' ')
	}
	if bytes.HasPrefix(shape[span.End:], backtick) && bytes.HasSuffix(encoded, backtick) {
		encoded = append(encoded, ' ')
	}
	return edit{Span: span, text: encoded}, err
}

var backtick = []byte{'`'}

func (pl *planner) replace(span lex.Span, text string) {
	e, err := pl.edit(span, text)
	pl.fail(err)
	pl.routes.nonASCII = pl.routes.nonASCII || !lex.IsASCII(e.text)
	pl.routes.edits = append(pl.routes.edits, e)
}

func (pl *planner) insert(at int, text string) { pl.replace(lex.Span{Start: at, End: at}, text) }

// digitName matches what follows t in t.1st.
var digitName = regexp.MustCompile(`^\.[0-9]`)

// quoteAfterDots quotes a name such as t.1st once t has quotes, after which .1 would be read as a number.
func (pl *planner) quoteAfterDots() {
	shape := pl.shape.Text()
	lexer := sync.OnceValue(func() *lex.Lexer { return lex.NewLexer(shape, &pl.dialect) })
	edited := map[int]bool{}
	for _, e := range pl.routes.edits {
		edited[e.Start] = true
	}
	for _, e := range pl.routes.edits {
		for end := e.End; digitName.Match(shape[end:]) && !edited[end+1]; {
			token := lexer().At(end + 1)
			name, _ := lexer().Name(token)
			pl.replace(token.Span, sqltext.Identifier(name))
			end = token.End
		}
	}
}

// erase removes a span, except for its comments: the other bracket of a version comment may lie outside.
func (pl *planner) erase(span lex.Span) {
	start := span.Start
	for i := span.Start; i < span.End; i++ {
		source := pl.shape.Source(lex.Span{Start: i, End: i + 1})
		if pl.shape.Text()[i] == ' ' && len(source) > 1 {
			pl.replace(lex.Span{Start: start, End: i}, "")
			start = i + 1
		}
	}
	pl.replace(lex.Span{Start: start, End: span.End}, "")
}

package plan

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"sync"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// Edit replaces a span of a shape. No edit starts or ends inside a literal or
// a comment, so it fits every statement of that shape.
type Edit struct {
	lex.Span
	text []byte
	// label is a select item to spell out, values and all, as an alias. It takes the place of text.
	label lex.Span
}

func sortEdits(edits []Edit) {
	slices.SortStableFunc(edits, func(a, b Edit) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End))
	})
}

// Splice appends the statement to text, in pieces, with edits applied. Most pieces alias the packet.
func (st *Statement) Splice(text [][]byte, edits []Edit) [][]byte {
	if st.Shape.IsFolded() && st.editsRepeat(edits) {
		return st.spliceRepeats(text, edits)
	}
	return st.SpliceRange(text, edits, 0, st.Shape.End)
}

// SpliceRange is Splice for SQL[from:to], which must hold all the edits.
func (st *Statement) SpliceRange(text [][]byte, edits []Edit, from, to int) [][]byte {
	for i := range edits {
		e := &edits[i]
		text = append(text, st.SQL[from:st.Shape.Offset(e.Start)], st.replacement(e, 0))
		from = st.Shape.Offset(e.End)
	}
	return append(text, st.SQL[from:to])
}

// replacement returns the text of an edit, for a place that is shift bytes further on in the shape.
func (st *Statement) replacement(e *Edit, shift int) []byte {
	if e.label.Empty() {
		return e.text
	}
	return st.alias(lex.Span{Start: e.label.Start + shift, End: e.label.End + shift})
}

// Edit returns the edit that puts UTF-8 text in place of a span.
func (st *Statement) Edit(span lex.Span, text string) (Edit, error) {
	encoded, err := st.conn.Encode(text)
	// Backticks that touch would be read as one inside a name.
	shape := st.Shape.Text()
	if bytes.HasSuffix(shape[:span.Start], backtick) && bytes.HasPrefix(encoded, backtick) {
		encoded = slices.Insert(encoded, 0, ' ')
	}
	if bytes.HasPrefix(shape[span.End:], backtick) && bytes.HasSuffix(encoded, backtick) {
		encoded = append(encoded, ' ')
	}
	return Edit{Span: span, text: encoded}, err
}

var backtick = []byte{'`'}

func (rs *resolver) replace(span lex.Span, text string) {
	e, err := rs.st.Edit(span, text)
	rs.fail(err)
	rs.routes.nonASCII = rs.routes.nonASCII || !lex.IsASCII(e.text)
	rs.routes.Edits = append(rs.routes.Edits, e)
}

func (rs *resolver) insert(at int, text string) { rs.replace(lex.Span{Start: at, End: at}, text) }

// digitName matches what follows t in t.1st.
var digitName = regexp.MustCompile(`^\.[0-9]`)

// quoteAfterDots quotes a name such as t.1st once t has quotes, after which .1 would be read as a number.
func (rs *resolver) quoteAfterDots() {
	shape := rs.st.Shape.Text()
	lexer := sync.OnceValue(func() *lex.Lexer { return lex.NewLexer(shape, &rs.conn.Dialect) })
	edited := map[int]bool{}
	for _, e := range rs.routes.Edits {
		edited[e.Start] = true
	}
	for _, e := range rs.routes.Edits {
		for end := e.End; digitName.Match(shape[end:]) && !edited[end+1]; {
			token := lexer().At(end + 1)
			name, _ := lexer().Name(token)
			rs.replace(token.Span, sqltext.Identifier(name))
			end = token.End
		}
	}
}

// erase removes a span, except for its comments: the other bracket of a version comment may lie outside.
func (rs *resolver) erase(span lex.Span) {
	start := span.Start
	for i := span.Start; i < span.End; i++ {
		source := rs.st.Shape.Source(lex.Span{Start: i, End: i + 1})
		if rs.st.Shape.Text()[i] == ' ' && len(source) > 1 {
			rs.replace(lex.Span{Start: start, End: i}, "")
			start = i + 1
		}
	}
	rs.replace(lex.Span{Start: start, End: span.End}, "")
}

package plan

import (
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// mayBeFolded reports whether a statement's edits follow from its shape alone, and so fit each repeat of an item.
func mayBeFolded(found *find.Statement) bool {
	return found.Kind == find.Plain && found.Catalog == nil && found.Show == nil
}

// editsIn returns the edits that start inside a span.
func editsIn(edits []Edit, span lex.Span) []Edit {
	startsAt := func(e Edit, at int) int { return e.Start - at }
	from, _ := slices.BinarySearchFunc(edits, span.Start, startsAt)
	to, _ := slices.BinarySearchFunc(edits, span.End, startsAt)
	return edits[from:to]
}

// editsRepeat reports whether any item that the shape leaves out needs an edit.
func (st *Statement) editsRepeat(edits []Edit) bool {
	return slices.ContainsFunc(st.Shape.Repeated(), func(item lex.Span) bool { return len(editsIn(edits, item)) > 0 })
}

// spliceRepeats is Splice for millions of edits. It copies, since a piece for each would take more than its text.
func (st *Statement) spliceRepeats(text [][]byte, edits []Edit) [][]byte {
	out, from := blocks{text: text}, 0
	apply := func(edits []Edit, shift int) {
		for i := range edits {
			out.write(st.SQL[from:st.Shape.Offset(edits[i].Start+shift)])
			out.write(st.replacement(&edits[i], shift))
			from = st.Shape.Offset(edits[i].End + shift)
		}
	}
	rest := edits
	st.Shape.EachRepeat(func(first lex.Span, at int) {
		if len(rest) > 0 && rest[0].Start < at {
			before := editsIn(rest, lex.Span{End: at})
			apply(before, 0)
			rest = rest[len(before):]
		}
		apply(editsIn(edits, first), at-first.Start)
	})
	apply(rest, 0)
	return append(out.text, out.last, st.SQL[from:st.Shape.End])
}

// blocks collects text without ever moving it.
type blocks struct {
	text [][]byte
	last []byte
}

func (b *blocks) write(piece []byte) {
	const blockBytes = 64 << 10
	for len(piece) > 0 {
		if len(b.last) == cap(b.last) {
			b.text, b.last = append(b.text, b.last), make([]byte, 0, blockBytes)
		}
		n := min(len(piece), cap(b.last)-len(b.last))
		b.last, piece = append(b.last, piece[:n]...), piece[n:]
	}
}

package rewrite

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// labels keeps the names of columns that are named after text which an edit changes.
func (pl *planner) labels() {
	edits := pl.routes.edits
	sortEdits(edits)
	for i := range pl.found.Labels {
		label := &pl.found.Labels[i]
		first, _ := slices.BinarySearchFunc(edits, label.Start, func(e edit, start int) int { return e.Start - start })
		if first < len(edits) && edits[first].Start < label.End {
			pl.routes.edits = append(pl.routes.edits, edit{Span: lex.Span{Start: label.End, End: label.End}, label: label})
		}
	}
}

// maxLabelBytes is where the server cuts the name of a result's column.
const maxLabelBytes = 256

// alias returns the AS clause that gives a select item the name it would have had.
func (s *Session) alias(label *find.Label) []byte {
	source := s.shape.Source(label.Span)
	name := s.labelText(source[:min(len(source), maxLabelBytes)], len(source) > maxLabelBytes)
	if label.InView && utf8.RuneCountInString(name) > routing.MaxNameLength {
		name = fmt.Sprintf("Name_exp_%d", label.Position) // as the server names what does not fit
	}
	clause, _ := s.dialect.Charset.Encode(" AS " + sqltext.Identifier(name))
	if next := s.shape.Text()[label.End:]; len(next) > 0 && next[0] == '`' {
		clause = append(clause, ' ')
	}
	return clause
}

// labelText converts the text of a select item as the server would, with ? for what no name can hold.
func (s *Session) labelText(source []byte, cut bool) string {
	text, ok := s.dialect.Charset.Decode(source)
	if !ok {
		text = strings.Map(func(r rune) rune { return replaceUnless(r < utf8.RuneSelf, r) }, string(source))
	}
	for cut && strings.HasSuffix(strings.ToValidUTF8(text[max(0, len(text)-utf8.UTFMax):], "\x00"), "\x00") {
		text = text[:len(text)-1] // part of a character
	}
	return strings.Map(func(r rune) rune { return replaceUnless(r != 0 && r < utf8.RuneError, r) }, text)
}

func replaceUnless(keep bool, r rune) rune {
	if keep {
		return r
	}
	return '?'
}

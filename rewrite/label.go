package rewrite

import (
	"fmt"
	"slices"
	"strconv"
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
	seen := map[viewColumn]int{}
	for _, label := range pl.found.Labels {
		first, _ := slices.BinarySearchFunc(edits, label.Start, func(e edit, start int) int { return e.Start - start })
		switch {
		case first == len(edits) || edits[first].Start >= label.End:
		case label.InView:
			pl.insert(label.End, " AS "+sqltext.Identifier(pl.viewColumnName(label, seen)))
		default:
			pl.routes.edits = append(pl.routes.edits, edit{Span: lex.Span{Start: label.End, End: label.End}, label: label.Span})
		}
	}
}

// viewColumn is a column's name in one select list.
type viewColumn struct {
	list int
	name string
}

// viewColumnName follows the server where an item's text is too long for a name, or is there twice.
func (s *Session) viewColumnName(label find.Label, seen map[viewColumn]int) string {
	name, prefix := s.labelText(label.Span), "Name_exp_"
	if utf8.RuneCountInString(name) > routing.MaxNameLength {
		return prefix + strconv.Itoa(label.Position)
	}
	column := viewColumn{label.List, strings.ToLower(name)}
	repeats := seen[column]
	seen[column]++
	if repeats == 0 {
		return name
	}
	if s.dialect.Flavor == lex.MariaDB {
		prefix = "My_exp_"
	}
	if repeats > 1 {
		prefix += strconv.Itoa(repeats-1) + "_"
	}
	return fmt.Sprintf("%.*s", routing.MaxNameLength, prefix+name)
}

// alias returns the AS clause that gives a select item the name it would have had.
func (s *Session) alias(item lex.Span) []byte {
	// The text came in the client's charset, so it can be written in it.
	e, _ := s.edit(lex.Span{Start: item.End, End: item.End}, " AS "+sqltext.Identifier(s.labelText(item)))
	return e.text
}

// maxLabelBytes is where the server cuts the name of a result's column.
const maxLabelBytes = 255

// labelText converts the text of a select item as the server would, with ? for what no name can hold.
func (s *Session) labelText(item lex.Span) string {
	source := s.shape.Echo(item, maxLabelBytes)
	cut := len(source) == maxLabelBytes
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

package plan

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
func (rs *resolver) labels() {
	edits := rs.routes.Edits
	sortEdits(edits)
	seen := map[viewColumn]int{}
	for _, label := range rs.found.Labels {
		first, _ := slices.BinarySearchFunc(edits, label.Start, func(e Edit, start int) int { return e.Start - start })
		switch {
		case first == len(edits) || edits[first].Start >= label.End:
		case label.InView:
			rs.insert(label.End, " AS "+sqltext.Identifier(rs.st.viewColumnName(label, seen)))
		default:
			rs.routes.Edits = append(rs.routes.Edits,
				Edit{Span: lex.Span{Start: label.End, End: label.End}, label: label.Span})
		}
	}
}

// viewColumn is a column's name in one select list.
type viewColumn struct {
	list int
	name string
}

// viewColumnName follows the server where an item's text is too long for a name, or is there twice.
func (st *Statement) viewColumnName(label find.Label, seen map[viewColumn]int) string {
	name, prefix := st.labelText(label.Span), "Name_exp_"
	if utf8.RuneCountInString(name) > routing.MaxNameLength {
		return prefix + strconv.Itoa(label.Position)
	}
	column := viewColumn{label.List, strings.ToLower(name)}
	repeats := seen[column]
	seen[column]++
	if repeats == 0 {
		return name
	}
	if st.conn.Dialect.Flavor == lex.MariaDB {
		prefix = "My_exp_"
	}
	if repeats > 1 {
		prefix += strconv.Itoa(repeats-1) + "_"
	}
	return fmt.Sprintf("%.*s", routing.MaxNameLength, prefix+name)
}

// alias returns the AS clause that gives a select item the name it would have had.
func (st *Statement) alias(item lex.Span) []byte {
	// The text came in the client's charset, so it can be written in it.
	e, _ := st.Edit(lex.Span{Start: item.End, End: item.End}, " AS "+sqltext.Identifier(st.labelText(item)))
	return e.text
}

// maxLabelBytes is where the server cuts the name of a result's column.
const maxLabelBytes = 255

// labelText converts the text of a select item as the server would, with ? for what no name can hold.
func (st *Statement) labelText(item lex.Span) string {
	source := st.Shape.Echo(item, maxLabelBytes)
	cut := len(source) == maxLabelBytes
	text, ok := st.conn.Dialect.Charset.Decode(source)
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

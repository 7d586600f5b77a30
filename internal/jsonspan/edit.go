package jsonspan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Edits is a set of changes to the values of one window. They must not overlap.
type Edits struct {
	list []edit
}

type edit struct {
	start, end int
	text       string
	remove     bool
}

// SetText replaces a string. One that already reads so keeps its spelling.
func (e *Edits) SetText(v Value, text string) {
	if v.Kind() == String && string(v.Text()) != text {
		start, end := v.Span()
		e.list = append(e.list, edit{start: start, end: end, text: text})
	}
}

// Retain removes from an array the elements that keep rejects, with their commas.
func (e *Edits) Retain(array Value, keep func(Value) bool) {
	const none = -1
	kept := false
	leadingStart, previousEnd := none, none
	for element := range array.Elements() {
		start, end := element.Span()
		switch wanted := keep(element); {
		case wanted && !kept:
			kept = true
			if leadingStart != none {
				e.remove(leadingStart, start)
			}
		case !wanted && kept:
			e.remove(previousEnd, end)
		case !wanted && leadingStart == none:
			leadingStart = start
		}
		previousEnd = end
	}
	if !kept && leadingStart != none {
		e.remove(leadingStart, previousEnd)
	}
}

func (e *Edits) remove(start, end int) {
	e.list = append(e.list, edit{start: start, end: end, remove: true})
}

// Reset forgets all changes.
func (e *Edits) Reset() { e.list = e.list[:0] }

// Apply appends the changed form of original, which starts where the window does.
func (e *Edits) Apply(out, original []byte) []byte {
	slices.SortFunc(e.list, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	copied := 0
	for _, change := range e.list {
		out = append(out, original[copied:change.start]...)
		if !change.remove {
			out = appendQuoted(out, change.text)
		}
		copied = change.end
	}
	return append(out, original[copied:]...)
}

// appendQuoted escapes only what JSON requires, and unlike encoding/json keeps bytes that are not UTF-8.
func appendQuoted(out []byte, text string) []byte {
	out = append(out, '"')
	for _, c := range []byte(text) {
		if !endsPlainText[c] {
			out = append(out, c)
		} else if i := strings.IndexByte(escapeMeanings, c); i >= 0 {
			out = append(out, '\\', escapeLetters[i])
		} else {
			out = fmt.Appendf(out, `\u%04x`, c)
		}
	}
	return append(out, '"')
}

// Package template expands the placeholders of a rule, and undoes the expansion.
package template

import (
	"fmt"
	"slices"
	"strings"
)

// The placeholders.
const (
	Schema = "{schema}"
	Table  = "{table}"
	Origin = "{origin}" // filled in beforehand, by [Template.WithOrigin]
)

// Template is a sequence of placeholders and pieces of text without braces.
type Template []string

// Values are what the placeholders stand for. An empty one is not known.
type Values struct{ Schema, Table string }

// Parse splits text into a template.
func Parse(text string) (Template, error) {
	var t Template
	for text != "" {
		end := strings.IndexAny(text, "{}")
		switch {
		case strings.HasPrefix(text, Schema):
			end = len(Schema)
		case strings.HasPrefix(text, Table):
			end = len(Table)
		case strings.HasPrefix(text, Origin):
			end = len(Origin)
		case end < 0:
			end = len(text)
		case end == 0:
			if closing := strings.IndexByte(text, '}'); closing >= 0 {
				text = text[:closing+1]
			}
			return nil, fmt.Errorf("%s is not a placeholder; use %s or %s", text, Schema, Table)
		}
		t, text = append(t, text[:end]), text[end:]
	}
	return t, nil
}

// WithOrigin returns the template with an origin's name, which holds no braces, in place of [Origin].
func (t Template) WithOrigin(name string) Template {
	filled := slices.Clone(t)
	for i, piece := range t {
		if piece == Origin {
			filled[i] = name
		}
	}
	return filled
}

// Uses reports whether the template holds a placeholder.
func (t Template) Uses(placeholder string) bool { return slices.Contains(t, placeholder) }

// Is reports whether the template is a placeholder and nothing else.
func (t Template) Is(placeholder string) bool { return len(t) == 1 && t[0] == placeholder }

// Expand fills in the placeholders in one pass, so braces in a value stay as they are.
func (t Template) Expand(v Values) string {
	if len(t) == 1 {
		return v.of(t[0])
	}
	text := make([]byte, 0, 128)
	for _, piece := range t {
		text = append(text, v.of(piece)...)
	}
	return string(text)
}

// Invert returns every way to complete known so that the template expands to text.
// A value that the template does not use stays unknown.
func (t Template) Invert(text string, known Values) []Values {
	if len(t) == 0 {
		if text != "" {
			return nil
		}
		return []Values{known}
	}
	if piece := known.of(t[0]); piece != "" {
		rest, ok := strings.CutPrefix(text, piece)
		if !ok {
			return nil
		}
		return t[1:].Invert(rest, known)
	}
	var found []Values
	for end := 1; end <= len(text); end++ {
		found = append(found, t[1:].Invert(text[end:], known.with(t[0], text[:end]))...)
	}
	return found
}

func (v Values) of(piece string) string {
	switch piece {
	case Schema:
		return v.Schema
	case Table:
		return v.Table
	}
	return piece
}

func (v Values) with(placeholder, value string) Values {
	if placeholder == Schema {
		v.Schema = value
	} else {
		v.Table = value
	}
	return v
}

// Folded returns the template with its text in lower case.
func (t Template) Folded() Template {
	folded := make(Template, len(t))
	for i, piece := range t {
		folded[i] = strings.ToLower(piece)
	}
	return folded
}

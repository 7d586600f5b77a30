package routing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tableroute/tableroute/routing/internal/match"
	"github.com/tableroute/tableroute/routing/internal/template"
)

// rule is a compiled Rule.
type rule struct {
	written       Rule
	matcher       match.List
	schema, table template.Template
}

func (p place) rule(written Rule) (rule, error) {
	matcher, err := p.matcherOrLike(written.Matcher, written.Like)
	if err != nil {
		return rule{}, err
	}
	schema, err := parseTarget(cmp.Or(written.TargetSchema, template.Schema))
	if err != nil {
		return rule{}, p.fault("target-schema", written.TargetSchema, err)
	}
	table, err := parseTarget(cmp.Or(written.TargetTable, template.Table))
	if err != nil {
		return rule{}, p.fault("target-table", written.TargetTable, err)
	}
	return rule{written.clone(), matcher, schema, table}, nil
}

// parseTarget refuses a template that could never give a name that a server accepts.
func parseTarget(text string) (template.Template, error) {
	t, err := template.Parse(text)
	switch {
	case err != nil:
		return nil, err
	case !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r == 0 || r > 0xFFFF }):
		return nil, errors.New("a server allows no NUL, emoji or invalid UTF-8 in a name; remove it")
	case strings.HasSuffix(text, " "):
		return nil, errors.New("a server allows no space at the end of a name; remove it")
	case tooLong(t.Expand(template.Values{Schema: "s", Table: "t"})):
		return nil, fmt.Errorf("every result would be longer than %d characters; shorten it", MaxNameLength)
	}
	return t, nil
}

func tooLong(name string) bool {
	return len(name) > MaxNameLength && utf8.RuneCountInString(name) > MaxNameLength
}

func (r Rule) clone() Rule {
	r.Matcher, r.Like = slices.Clone(r.Matcher), slices.Clone(r.Like)
	return r
}

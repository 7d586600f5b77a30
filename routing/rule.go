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
	history       template.Template // nil if there is none
	conflict      Conflict
}

// counts reports whether a rule does anything. TiCDC's dispatchers for topics and partitions do not.
func (r Rule) counts() bool {
	return r.TargetSchema != "" || r.TargetTable != "" || r.HistoryTable != "" || r.Merge || r.Conflict != ""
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
	compiled := rule{written: written.clone(), matcher: matcher, schema: schema, table: table}
	return compiled, p.policy(&compiled)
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
	case tooLong(t.WithOrigin("o").Expand(template.Values{Schema: "s", Table: "t"})):
		return nil, fmt.Errorf("every result would be longer than %d characters; shorten it", MaxNameLength)
	}
	return t, nil
}

func tooLong(name string) bool {
	return len(name) > MaxNameLength && utf8.RuneCountInString(name) > MaxNameLength
}

func (r Rule) clone() Rule {
	r.Matcher, r.Like, r.Origin = slices.Clone(r.Matcher), slices.Clone(r.Like), slices.Clone(r.Origin)
	return r
}

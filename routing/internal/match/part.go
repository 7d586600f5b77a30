package match

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Part matches one side of the dot.
type Part struct {
	Name string // a literal as it was written; empty for a pattern
	Key  string // a literal as it is compared, or the text that every match of a pattern starts with

	everything bool
	pattern    *regexp.Regexp
}

// IsLiteral reports whether the part matches a single name.
func (p *Part) IsLiteral() bool { return p.Name != "" }

// Matches reports whether the part takes a name that went through [Dialect.Key].
func (p *Part) Matches(key string) bool {
	if p.pattern == nil {
		return p.everything || key == p.Key
	}
	return strings.HasPrefix(key, p.Key) && p.pattern.MatchString(key)
}

// Expression returns a pattern's regular expression. It is empty for a literal, and for a part that takes any name.
func (p *Part) Expression() string {
	if p.pattern == nil {
		return ""
	}
	return p.pattern.String()
}

// parsePart reads a part from the start of text and returns what follows it.
func (d Dialect) parsePart(text string) (part Part, rest string, err error) {
	switch {
	case !utf8.ValidString(text):
		return Part{}, "", errors.New("the text is not UTF-8; save the file as UTF-8")
	case text == "" || text[0] == '.':
		return Part{}, "", fmt.Errorf("a name is missing beside the dot; write %s for any name", d.wildcard())
	case d.Like:
		return d.parseBare(text, (*glob).readLike)
	case text[0] == '/':
		return d.parseRegexp(text)
	case text[0] == '"' || text[0] == '`':
		return d.parseQuoted(text)
	default:
		return d.parseBare(text, (*glob).readShell)
	}
}

func (d Dialect) literal(name string) Part { return Part{Name: name, Key: d.Key(name)} }

func (d Dialect) compile(expression, prefix string) (Part, error) {
	if !d.CaseSensitive {
		expression = "(?i)" + expression
	}
	pattern, err := regexp.Compile(expression)
	return Part{Key: d.Key(prefix), pattern: pattern}, err
}

// matchesEverything holds the usual ways to write "any name" as a regexp.
var matchesEverything = regexp.MustCompile(`^\^?\.[*+]\$?$`)

func (d Dialect) parseRegexp(text string) (Part, string, error) {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case text[i] != '/':
		case i == 1:
			return Part{}, "", errors.New("the regexp is empty; write * for any name")
		case matchesEverything.MatchString(text[1:i]):
			return Part{everything: true}, text[i+1:], nil
		default:
			part, err := d.compile(text[1:i], "")
			return part, text[i+1:], err
		}
	}
	return Part{}, "", errors.New("the regexp has no closing /")
}

func (d Dialect) parseQuoted(text string) (Part, string, error) {
	quote, rest := text[:1], text[1:]
	var name strings.Builder
	for {
		piece, after, closed := strings.Cut(rest, quote)
		if !closed {
			return Part{}, "", fmt.Errorf("the name has no closing %s", quote)
		}
		name.WriteString(piece)
		var doubled bool
		if rest, doubled = strings.CutPrefix(after, quote); !doubled {
			break
		}
		name.WriteString(quote)
	}
	if name.Len() == 0 {
		return Part{}, "", errors.New("the quoted name is empty")
	}
	return d.literal(name.String()), rest, nil
}

// parseBare reads an unquoted part; read consumes one element of it.
func (d Dialect) parseBare(text string, read func(*glob) error) (Part, string, error) {
	g := glob{text: text, rest: text}
	for g.rest != "" && g.rest[0] != '.' {
		if err := read(&g); err != nil {
			return Part{}, "", err
		}
	}
	switch expression := g.expression.String(); {
	case !g.wild:
		return d.literal(g.prefix.String()), g.rest, nil
	case strings.ReplaceAll(expression, anyText, "") == "":
		return Part{everything: true}, g.rest, nil
	default:
		part, err := d.compile("(?s)^"+expression+"$", g.prefix.String())
		return part, g.rest, err
	}
}

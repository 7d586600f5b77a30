package match

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	anyText      = ".*"
	anyCharacter = "."
)

// glob turns an unquoted part into a regexp, one element at a time.
type glob struct {
	text, rest string
	expression strings.Builder
	prefix     strings.Builder // the literal text before the first wildcard
	wild       bool
}

func (g *glob) next() rune {
	r, size := utf8.DecodeRuneInString(g.rest)
	g.rest = g.rest[size:]
	return r
}

func (g *glob) addLiteral(r rune) {
	g.expression.WriteString(regexp.QuoteMeta(string(r)))
	if !g.wild {
		g.prefix.WriteRune(r)
	}
}

func (g *glob) addWildcard(expression string) {
	g.expression.WriteString(expression)
	g.wild = true
}

func (g *glob) readLike() error {
	switch r := g.next(); {
	case r == '%':
		g.addWildcard(anyText)
	case r == '_':
		g.addWildcard(anyCharacter)
	case r == '*':
		return errors.New(`the wildcards of like are % and _; write % for any text, or \* for a star`)
	case r == '\\' && g.rest != "":
		g.addLiteral(g.next())
	default:
		g.addLiteral(r)
	}
	return nil
}

func (g *glob) readShell() error {
	switch r := g.next(); {
	case r == '*':
		g.addWildcard(anyText)
	case r == '?':
		g.addWildcard(anyCharacter)
	case r == '[':
		return g.readClass()
	case r == '\\':
		escaped, err := g.readEscaped()
		g.addLiteral(escaped)
		return err
	case r == '$' || r == '_' || r > unicode.MaxASCII || isAlphanumeric(r):
		g.addLiteral(r)
	default:
		return g.unexpected(r)
	}
	return nil
}

func (g *glob) readEscaped() (rune, error) {
	if g.rest == "" {
		return 0, errors.New(`nothing follows the \; write \\ for a backslash`)
	}
	r := g.next()
	if isAlphanumeric(r) {
		return 0, fmt.Errorf(`\%c means nothing here, since \ escapes only punctuation; write a regexp between slashes`, r)
	}
	return r, nil
}

// readClass reads what follows the [ of [a-z] or [!a-z].
func (g *glob) readClass() error {
	var class strings.Builder
	rest, negated := strings.CutPrefix(g.rest, "!")
	for g.rest = rest; g.rest != ""; {
		switch r := g.next(); r {
		case ']':
			return g.addClass(class.String(), negated)
		case '-':
			class.WriteRune(r)
		case '\\':
			escaped, err := g.readEscaped()
			if err != nil {
				return err
			}
			fmt.Fprintf(&class, `\x{%x}`, escaped)
		default:
			fmt.Fprintf(&class, `\x{%x}`, r)
		}
	}
	return errors.New("the [ has no closing ]")
}

func (g *glob) addClass(class string, negated bool) error {
	if class == "" {
		return errors.New("the character class is empty")
	}
	if negated {
		class = "^" + class
	}
	if _, err := regexp.Compile("[" + class + "]"); err != nil {
		return errors.New("a range in the character class runs backwards; write it like [a-z]")
	}
	g.addWildcard("[" + class + "]")
	return nil
}

func (g *glob) unexpected(r rune) error {
	name, _, _ := strings.Cut(g.text, ".")
	fix := fmt.Sprintf("quote the name as `%s`", strings.ReplaceAll(name, "`", "``"))
	if strings.ContainsAny(name, "*?[") {
		fix = fmt.Sprintf(`escape it as \%c`, r)
	}
	switch r {
	case '%':
		fix = "write * for any text, use like in place of matcher, or " + fix
	case ',':
		fix = "give each pattern its own entry in the list, or " + fix
	}
	return fmt.Errorf("%q cannot stand in an unquoted name; %s", r, fix)
}

func isAlphanumeric(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

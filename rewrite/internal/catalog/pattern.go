package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

var (
	unescapeWildcards = strings.NewReplacer(`\_`, "_", `\%`, "%")
	escapeWildcards   = strings.NewReplacer("_", `\_`, "%", `\%`)
)

// UnescapePattern returns the schema that a grant's pattern names.
func UnescapePattern(pattern string) string { return unescapeWildcards.Replace(pattern) }

// EscapePattern returns the pattern with which a grant names one schema and no other.
func EscapePattern(schema string) string { return escapeWildcards.Replace(schema) }

var likeParts = regexp.MustCompile(`(?s)\\?.`)

// LikeMatcher returns the test of a LIKE pattern, in which case counts.
func LikeMatcher(pattern string) func(string) bool {
	expression := likeParts.ReplaceAllStringFunc(strings.ToValidUTF8(pattern, "?"), func(part string) string {
		switch {
		case part == "%":
			return ".*"
		case part == "_":
			return "."
		case len(part) > 1:
			part = strings.TrimPrefix(part, `\`)
		}
		return regexp.QuoteMeta(part)
	})
	compiled, err := regexp.Compile("(?s)^" + expression + "$")
	return func(name string) bool { return err == nil && compiled.MatchString(name) }
}

// matcher returns a test that passes every name that the patterns may match, whatever the collation.
func (p patterns) matcher() func(name string) bool {
	tests := make([]func(string) bool, len(p))
	for i, pattern := range p {
		tests[i] = LikeMatcher(strings.ToLower(pattern))
	}
	anyName := p == nil || slices.ContainsFunc(p, func(pattern string) bool { return !lex.IsASCII([]byte(pattern)) })
	return func(name string) bool {
		return anyName || !lex.IsASCII([]byte(name)) ||
			slices.ContainsFunc(tests, func(test func(string) bool) bool { return test(strings.ToLower(name)) })
	}
}

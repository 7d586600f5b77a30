package find

import (
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// tokens cuts a span into tokens, without its hints.
func (p *parser) tokens(span lex.Span) (tokens []lex.Token) {
	next := p.lexer.At
	for token := next(span.Start); token.Kind != lex.EOF && token.Start < span.End; token = next(token.End) {
		if token.Kind != lex.Hint {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

func textAt(tokens []lex.Token, i int) string {
	if i < 0 || i >= len(tokens) {
		return ""
	}
	return tokens[i].Text
}

// endOf returns the index of the first token outside parentheses that ends a clause, or of the parenthesis that
// closes it.
func endOf(tokens []lex.Token, ends func(lex.Token) bool) int {
	depth := 0
	for i, token := range tokens {
		switch {
		case token.Text == "(":
			depth++
		case token.Text == ")" && depth > 0:
			depth--
		case token.Text == ")", depth == 0 && ends(token):
			return i
		}
	}
	return len(tokens)
}

func isAny(words ...string) func(lex.Token) bool {
	return func(token lex.Token) bool { return slices.Contains(words, token.Text) }
}

package find

import (
	"math"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// CatalogRead is a table of information_schema that a statement reads now, and not later as a view or program does.
type CatalogRead struct {
	Table *Object
	// Name is what its columns are qualified by.
	Name    string
	Aliased bool
	// Keyword is the TABLE of a query that has no FROM, or empty.
	Keyword lex.Span
	// Conditions must hold for any of its rows to count.
	Conditions []Condition
}

// Catalog is what a statement reads of information_schema.
type Catalog struct {
	Reads []CatalogRead
	// Words holds, in upper case, all that could name a column. It is nil if a wildcard names them all.
	Words map[string]bool
}

// catalog runs once names are resolved, and only for the few statements that read information_schema.
func (p *parser) catalog() {
	var tokens []lex.Token
	for _, s := range p.sources {
		if s.Table == nil || s.Table.Deferred || !strings.EqualFold(s.Table.Name.Schema, "information_schema") {
			continue
		}
		if isJoined := p.found.Verb == "UPDATE" && len(p.sources) > 1; s.Table.Role != Read && !isJoined { // there any table may look written
			continue
		}
		if tokens == nil {
			if slices.ContainsFunc(p.found.Objects, func(o *Object) bool { return o.View }) {
				return
			}
			tokens = p.tokens(lex.Span{End: math.MaxInt})
			p.found.Catalog = &Catalog{Words: p.columnWords(tokens)}
		}
		p.found.Catalog.Reads = append(p.found.Catalog.Reads, catalogRead(s, tokens))
	}
}

func (p *parser) tokens(span lex.Span) (tokens []lex.Token) {
	for token := p.lexer.At(span.Start); token.Kind != lex.EOF && token.Start < span.End; token = p.lexer.At(token.End) {
		if token.Kind != lex.Hint {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

func (p *parser) columnWords(tokens []lex.Token) map[string]bool {
	words := map[string]bool{}
	for i, token := range tokens {
		next := textAt(tokens, i+1)
		isWildcard := token.Text == "*" && (next == "," || next == "FROM" || next == "INTO")
		if isWildcard || token.Text == "NATURAL" || token.Text == "TABLE" && textAt(tokens, i-1) != "CREATE" {
			return nil
		}
		if token.IsName() {
			name, _ := p.lexer.Name(token)
			words[strings.ToUpper(name)] = true
		}
	}
	return words
}

func textAt(tokens []lex.Token, i int) string {
	if i < 0 || i >= len(tokens) {
		return ""
	}
	return tokens[i].Text
}

func catalogRead(s *Source, tokens []lex.Token) CatalogRead {
	read := CatalogRead{Table: s.Table, Name: s.Name, Aliased: s.IsAlias()}
	at, _ := slices.BinarySearchFunc(tokens, s.Table.NameSpan.Start, func(t lex.Token, start int) int { return t.Start - start })
	before := at - 1
	if !s.Table.SchemaSpan.Empty() {
		before -= 2
	}
	if textAt(tokens, before) == "TABLE" {
		read.Keyword = tokens[before].Span
	}
	// Longer statements are not worth the search, which takes more than linear time.
	const mostTokens = 2000
	if len(tokens) > mostTokens {
		return read
	}
	rest := tokens[at+1:]
	// Its own ON decides which of its rows count, unless the join keeps them all.
	join := endOf(rest, endsJoin)
	keepsAll := slices.ContainsFunc(tokens[:at], func(t lex.Token) bool { return t.Text == "RIGHT" || t.Text == "FULL" })
	if textAt(rest, join) == "ON" && textAt(tokens, before) == "JOIN" && !keepsAll {
		on := rest[join+1:]
		read.Conditions = append(read.Conditions, on[:endOf(on, endsJoin)])
	}
	if where := endOf(rest, endsBlock); textAt(rest, where) == "WHERE" {
		rest = rest[where+1:]
		read.Conditions = append(read.Conditions, rest[:endOf(rest, endsBlock)])
	}
	return read
}

var (
	blockEnds = lex.NewWords(`; EXCEPT FETCH FOR GROUP HAVING INTERSECT INTO LIMIT LOCK MINUS ORDER PROCEDURE RETURNING UNION WHERE WINDOW`)
	joinEnds  = lex.NewWords(`, CROSS INNER JOIN NATURAL ON SET STRAIGHT_JOIN USING }`)
)

func endsBlock(word, next string) bool { return blockEnds[word] || word == "ON" && next == "DUPLICATE" }

func endsJoin(word, next string) bool {
	return blockEnds[word] || joinEnds[word] || (word == "LEFT" || word == "RIGHT") && next != "("
}

// endOf returns the index of the first token outside parentheses that ends a clause, or of the parenthesis that closes it.
func endOf(tokens []lex.Token, ends func(word, next string) bool) int {
	depth := 0
	for i, token := range tokens {
		switch {
		case token.Text == "(":
			depth++
		case token.Text == ")" && depth > 0:
			depth--
		case token.Text == ")", depth == 0 && ends(token.Text, textAt(tokens, i+1)):
			return i
		}
	}
	return len(tokens)
}

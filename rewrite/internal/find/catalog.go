package find

import (
	"math"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// CatalogRead is a table of information_schema that a statement reads.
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
	definesView := slices.ContainsFunc(p.found.Objects, func(o *Object) bool { return o.View && !o.Deferred })
	for _, s := range p.sources {
		if s.Table == nil || !isCatalog(s.Table.Name) {
			continue
		}
		if isJoined := p.found.Verb == "UPDATE" && len(p.sources) > 1; s.Table.Role != Read && !isJoined {
			// There any table may look written.
			continue
		}
		if tokens == nil {
			tokens = p.tokens(lex.Span{End: math.MaxInt})
		}
		read := p.catalogRead(s, tokens)
		switch {
		case s.Table.Deferred || definesView:
			p.found.StoredReads = append(p.found.StoredReads, read)
		case p.found.Catalog == nil:
			p.found.Catalog = &Catalog{Words: p.columnWords(tokens), Reads: []CatalogRead{read}}
		default:
			p.found.Catalog.Reads = append(p.found.Catalog.Reads, read)
		}
	}
}

func isCatalog(table routing.Name) bool {
	return strings.EqualFold(table.Schema, "information_schema") ||
		table == routing.Name{Schema: "performance_schema", Table: "metadata_locks"}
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

func (p *parser) catalogRead(s *Source, tokens []lex.Token) CatalogRead {
	read := CatalogRead{Table: s.Table, Name: s.Name, Aliased: s.IsAlias()}
	at, _ := slices.BinarySearchFunc(tokens, s.Table.NameSpan.Start, func(t lex.Token, start int) int {
		return t.Start - start
	})
	before := at - 1
	if !s.Table.SchemaSpan.Empty() {
		before -= 2
	}
	if textAt(tokens, before) == "TABLE" {
		read.Keyword = tokens[before].Span
	}
	// Longer statements are not worth the search, which takes more than linear time.
	const mostTokens = 2000
	isEnd := func(t lex.Token) bool { return t.Text == ";" }
	start := max(0, at-mostTokens)
	for i := start; i < at; i++ {
		if isEnd(tokens[i]) { // in a program, its own statement is all that counts
			start = i + 1
		}
	}
	rest := tokens[at+1 : min(len(tokens), start+mostTokens+1)]
	if end := slices.IndexFunc(rest, isEnd); end >= 0 {
		rest = rest[:end]
	} else if len(tokens)-start > mostTokens {
		return read
	}
	// Its own ON decides which of its rows count, unless the join keeps them all.
	join := endOf(rest, p.endsJoin)
	keepsAll := slices.ContainsFunc(tokens[start:at], func(t lex.Token) bool {
		return t.Text == "RIGHT" || t.Text == "FULL"
	})
	if textAt(rest, join) == "ON" && textAt(tokens, before) == "JOIN" && !keepsAll {
		on := rest[join+1:]
		read.Conditions = append(read.Conditions, on[:endOf(on, p.endsJoin)])
	}
	if where := endOf(rest, p.endsBlock); textAt(rest, where) == "WHERE" {
		rest = rest[where+1:]
		read.Conditions = append(read.Conditions, rest[:endOf(rest, p.endsBlock)])
	}
	return read
}

func (p *parser) endsJoin(token lex.Token) bool { return p.from(token).atJoinEnd() }

// endsBlock passes over the clauses that stand between a table and its WHERE.
func (p *parser) endsBlock(token lex.Token) bool {
	there := p.from(token)
	return there.atClause() && !there.atAny("ON", "SET") || there.atInsertClause()
}

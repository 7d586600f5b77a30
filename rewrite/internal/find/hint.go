package find

import (
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// hint is an optimizer hint comment, and the query block that it stands in.
type hint struct {
	lex.Span
	scope *scope
}

var (
	hintsWithoutTables = lex.NewWords(`
		MAX_EXECUTION_TIME NO_SEMIJOIN QB_NAME RESOURCE_GROUP SEMIJOIN SET_VAR SUBQUERY`)
	// Index names follow the table in these.
	hintsWithIndexes = lex.NewWords(`
		FORCE_INDEX GROUP_INDEX IGNORE_INDEX INDEX INDEX_MERGE JOIN_INDEX MRR NO_GROUP_INDEX NO_ICP NO_INDEX
		NO_INDEX_MERGE NO_JOIN_INDEX NO_MRR NO_ORDER_INDEX NO_RANGE_OPTIMIZATION NO_SKIP_SCAN ORDER_INDEX
		SKIP_SCAN USE_INDEX USE_INDEX_MERGE`)
)

// hintedTable is a table in a hint, with the query block named for it, if any.
type hintedTable struct {
	reference
	block string
}

// resolveHints finds the tables that hints name. A hint can reach into other
// query blocks, so one that is not in its own block may be anywhere.
func (p *parser) resolveHints() {
	if len(p.hints) == 0 {
		return
	}
	blocks, anywhere := map[string]*scope{}, map[string][]*Source{}
	var tables []hintedTable
	for _, h := range p.hints {
		tables = append(tables, p.hintComment(h, blocks)...)
	}
	for _, s := range p.sources {
		anywhere[s.Name] = append(anywhere[s.Name], s)
	}
	for _, t := range tables {
		if t.block != "" {
			t.scope = blocks[t.block]
		}
		scopes := p.lookup(t.reference)
		if all := anywhere[t.name]; len(scopes) == 0 && len(all) > 0 && t.schema == "" {
			scopes = [][]*Source{all[:min(len(all), mostSources)]}
		}
		p.qualifier(t.reference, scopes, true)
	}
}

// hintComment lists the tables in one comment, and adds its QB_NAME to blocks.
func (p *parser) hintComment(h hint, blocks map[string]*scope) (tables []hintedTable) {
	var name, block string
	depth, first := 0, 0
	start := h.Start + len("/*+")
	for token := p.lexer.At(start); token.End < h.End && token.Kind != lex.EOF; token = p.lexer.At(token.End) {
		switch {
		case token.Text == "(":
			depth++
		case token.Text == ")":
			depth--
		case depth <= 0:
			name, block, first = token.Text, "", len(tables)
		case token.Kind == lex.Variable && len(tables) == first:
			block = p.blockName(token)
		case token.Kind == lex.Variable:
			tables[len(tables)-1].block = p.blockName(token)
		case !token.IsName():
		case name == "QB_NAME":
			blocks[p.blockName(token)] = h.scope
		case !hintsWithoutTables[name] && (len(tables) == first || !hintsWithIndexes[name]):
			parts := []lex.Token{token}
			if dot := p.lexer.At(token.End); dot.Text == "." {
				token = p.lexer.At(dot.End)
				parts = append(parts, token)
			}
			r := p.tableReference(parts)
			r.scope = h.scope
			tables = append(tables, hintedTable{r, block})
		}
	}
	return tables
}

func (p *parser) blockName(token lex.Token) string {
	return strings.Trim(p.lexer.Upper(token.Span), "@`")
}

package find

import (
	"regexp"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// sequence reads a use of a sequence, if one comes next.
func (p *parser) sequence() bool {
	if p.accept("NEXT", "VALUE", "FOR") || p.accept("PREVIOUS", "VALUE", "FOR") {
		p.table(Read)
		return true
	}
	if !p.atSequenceCall() {
		return false
	}
	p.next()
	p.next()
	p.table(Read)
	for !p.atEnd() && !p.at(")") { // SETVAL's numbers
		p.next()
	}
	p.expect(")")
	return true
}

var precedesIndexName = lex.NewWords(`EXISTS FULLTEXT INDEX KEY SPATIAL UNIQUE`)

// atSequenceCall tells NEXTVAL(s) from an index of that name, and from a column's prefix in one, as in KEY
// (setval(10)).
func (p *parser) atSequenceCall() bool {
	hasSequences := p.dialect.Flavor == lex.MariaDB || p.dialect.Flavor == lex.TiDB
	if !hasSequences || !p.atAny("NEXTVAL", "LASTVAL", "SETVAL") || p.peek(1).Text != "(" {
		return false
	}
	return !p.inTable || !precedesIndexName[p.last.Text] && p.peek(2).Kind != lex.List
}

func (p *parser) isSequenceValue(token lex.Token) bool {
	word := p.lexer.Upper(token.Span)
	if word != "NEXTVAL" && word != "CURRVAL" {
		return false
	}
	p.found.NeedsMode = true
	return p.inOracleMode()
}

var seriesName = regexp.MustCompile(`^seq_\d+_to_\d+(_step_\d+)?$`)

// isSeries reports whether MariaDB's Sequence engine would make up a table of this name.
func (p *parser) isSeries(table string) bool {
	return p.dialect.Flavor == lex.MariaDB && seriesName.MatchString(table)
}

package find

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// MaxDepth limits how deep parentheses, CASE expressions and blocks may nest.
const MaxDepth = 10_000

// statementDepth is not counted against that: a program, and a statement in it.
const statementDepth = 2

var (
	// ErrIncomplete means that the text ends inside a compound statement, which may go on past the next semicolon.
	ErrIncomplete = errors.New("it ends inside a compound statement")
	// ErrTooDeep means that the statement nests deeper than MaxDepth.
	ErrTooDeep = fmt.Errorf("it nests deeper than the limit of %d levels", MaxDepth)
)

// parser is a cursor over tokens. After a failure it stays at EOF, so every loop ends.
type parser struct {
	lexer   *lex.Lexer
	dialect *lex.Dialect
	token   lex.Token
	last    lex.Token // the one before it
	depth   int
	stopAt  int // if not 0, where the text ends for now
	err     error

	bareSchema string // the default schema
	found      *Statement
	scope      *scope
	program    *Object // whose body is being read
	view       *Object // whose query is being read
	blocks     int     // open compound statements
	inBody     bool    // in a program or an anonymous block
	inTable    bool    // in a table's definition, where no stored function can be called

	fullIsAlias bool // see atFullJoin

	sources    []*Source
	exposed    map[string]int // how many sources have each name
	references []reference
	hints      []hint
	mentioned  map[string]*Object // the first bare call of each function
	repeats    int                // how many calls followed those
	locals     locals

	unseenLabels []Label // of columns that only the statement itself can refer to
	quotesLabel  bool    // it may do so, as HAVING `COUNT(t.a)` does
}

// Parse finds the names in the first statement of a shape's text. Bare names are in schema.
func Parse(text []byte, dialect *lex.Dialect, schema string) (*Statement, error) {
	p := &parser{
		lexer: lex.NewLexer(text, dialect), dialect: dialect, bareSchema: schema,
		found:   &Statement{written: map[routing.Name]bool{}, Aliases: map[string]bool{}},
		exposed: map[string]int{}, mentioned: map[string]*Object{},
	}
	p.fullIsAlias = p.usesFullAsAlias(len(text))
	p.next()
	p.anyStatement()
	if !p.atEnd() {
		p.unexpected()
	}
	if p.err == nil {
		p.resolve()
		p.catalog()
	}
	return p.found, p.err
}

func (p *parser) next() {
	if p.err != nil {
		return
	}
	p.last = p.token
	for p.token = p.lexer.At(p.token.End); p.token.Kind == lex.Hint; p.token = p.lexer.At(p.token.End) {
		p.hints = append(p.hints, hint{p.token.Span, p.scope})
	}
	if p.stopAt != 0 && p.token.Start >= p.stopAt {
		p.token = lex.Token{Span: lex.Span{Start: p.stopAt, End: p.stopAt}}
	}
}

// peek returns the token n places ahead.
func (p *parser) peek(n int) lex.Token {
	token := p.token
	for n > 0 && token.Kind != lex.EOF {
		token = p.lexer.At(token.End)
		if token.Kind != lex.Hint {
			n--
		}
	}
	return token
}

// from returns a parser that stands at another token, to ask what comes there.
func (p *parser) from(token lex.Token) *parser {
	return &parser{lexer: p.lexer, dialect: p.dialect, token: token, fullIsAlias: p.fullIsAlias}
}

// at reports whether these keywords or punctuation marks come next, in order.
func (p *parser) at(sequence ...string) bool {
	for i, text := range sequence {
		if p.peek(i).Text != text {
			return false
		}
	}
	return true
}

func (p *parser) atAny(choices ...string) bool { return slices.Contains(choices, p.token.Text) }

// atEnd reports whether the statement ends here.
func (p *parser) atEnd() bool { return p.token.Kind == lex.EOF || p.token.Text == ";" }

// atName reports whether an identifier comes next.
func (p *parser) atName() bool { return p.token.IsName() && !p.dialect.Reserved(p.token) }

func (p *parser) accept(sequence ...string) bool {
	if !p.at(sequence...) {
		return false
	}
	for range sequence {
		p.next()
	}
	return true
}

func (p *parser) acceptAny(choices ...string) bool {
	if !p.atAny(choices...) {
		return false
	}
	p.next()
	return true
}

// acceptAll passes over any number of the given modifiers.
func (p *parser) acceptAll(modifiers ...string) {
	for p.atAny(modifiers...) {
		p.next()
	}
}

func (p *parser) expect(sequence ...string) {
	if !p.accept(sequence...) {
		p.unexpected()
	}
}

// list reads items separated by commas.
func (p *parser) list(item func()) {
	for more := true; more; more = p.accept(",") {
		item()
	}
}

// upTo reads all that comes before a token as if the text ended there.
func (p *parser) upTo(token lex.Token, read func()) {
	outer := p.stopAt
	p.stopAt = token.Start
	read()
	if !p.atEnd() {
		p.unexpected()
	}
	p.stopAt = outer
	if p.err == nil {
		p.token = token
	}
}

// spanFrom returns the text from start to the end of the last token read.
func (p *parser) spanFrom(start int) lex.Span {
	return lex.Span{Start: start, End: max(start, p.last.End)}
}

// enter counts one level of nesting until leave.
func (p *parser) enter() {
	p.depth++
	if p.depth > MaxDepth+statementDepth {
		p.fail(ErrTooDeep)
	}
}

func (p *parser) leave() { p.depth-- }

// unexpected fails at the current token. It quotes only keywords, never a value.
func (p *parser) unexpected() {
	const longest = 64
	switch {
	case p.token.Kind == lex.EOF && p.blocks > 0:
		p.fail(ErrIncomplete)
	case p.atEnd():
		p.fail(errors.New("it ends too early"))
	case p.token.Text == "":
		p.fail(errors.New("a name or value stands where none was expected"))
	default:
		p.fail(fmt.Errorf("%.*q was not expected", longest, p.token.Text))
	}
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
		p.token = lex.Token{Span: lex.Span{Start: p.token.Start, End: p.token.Start}}
	}
}

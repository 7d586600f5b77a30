package lex

// Kind is the class of a token.
type Kind uint8

// The kinds of token.
const (
	EOF        Kind = iota
	Word            // a keyword or a bare identifier
	Identifier      // quoted, or next to a dot: never a keyword
	String
	Number
	List // a run of literals
	Variable
	Hint
	Punctuation
)

// Token is one token of a shape.
type Token struct {
	Span
	Kind Kind
	// Text is a Word in upper case or a Punctuation byte, and empty for other kinds.
	Text string
}

// IsName reports whether the token could be an identifier.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Identifier }

// Lexer cuts a shape's text into tokens. It has no position of its own, so
// looking ahead and going back cost nothing.
type Lexer struct {
	text    []byte
	upper   string
	dialect *Dialect
}

// NewLexer returns a lexer for the text of a [Shape].
func NewLexer(text []byte, d *Dialect) *Lexer {
	upper := make([]byte, len(text))
	for i, c := range text {
		if within(c, 'a', 'z') {
			c -= 'a' - 'A'
		}
		upper[i] = c
	}
	return &Lexer{text: text, upper: string(upper), dialect: d}
}

// Upper returns a span of the text with its ASCII letters in upper case.
func (l *Lexer) Upper(span Span) string { return l.upper[span.Start:span.End] }

// At returns the first token that starts at or after i.
func (l *Lexer) At(i int) Token {
	start := l.dialect.Charset.spaceEnd(l.text, i)
	kind, end := l.measure(start)
	token := Token{Span: Span{start, end}, Kind: kind}
	if kind == Word || kind == Punctuation {
		token.Text = l.upper[start:end]
	}
	return token
}

func (l *Lexer) measure(i int) (Kind, int) {
	if i >= len(l.text) {
		return EOF, i
	}
	charset, text := l.dialect.Charset, l.text
	if quote := l.dialect.closingQuote(text[i]); quote != 0 {
		return Identifier, charset.quotedEnd(text, i, quote, false)
	}
	switch c := text[i]; {
	case charset.classes[c].inWord():
		end := charset.wordEnd(text, i)
		afterDot := i > 0 && text[i-1] == '.'
		if afterDot || at(text, end) == '.' && charset.classes[at(text, end+1)].inWord() {
			return Identifier, end
		}
		return Word, end
	case c == stringMark:
		return String, i + 1
	case c == numberMark:
		return Number, i + 1
	case c == listMark:
		return List, i + 1
	case c == '@':
		return Variable, l.variableEnd(i)
	case c == '/' && at(text, i+1) == '*' && at(text, i+2) == '+':
		return Hint, endOf(text, i+2, "*/")
	}
	return Punctuation, i + 1
}

func (l *Lexer) variableEnd(i int) int {
	end := l.dialect.Charset.variableEnd(l.text, i)
	next := at(l.text, end)
	if last := l.text[end-1]; (last == '@' || last == '.') &&
		(next == stringMark || l.dialect.closingQuote(next) != 0) {
		_, end = l.measure(end)
	}
	return end
}

// Name returns an identifier without its quotes, in UTF-8. It fails if the
// client's charset cannot be converted.
func (l *Lexer) Name(t Token) (string, bool) {
	return l.dialect.Charset.Decode(l.dialect.Unquote(l.text[t.Start:t.End]))
}

// ForParser returns the text as plain SQL, with sample values for its literals.
func (l *Lexer) ForParser() string {
	sql := make([]byte, 0, len(l.text))
	for t, copied := l.At(0), 0; t.Kind != EOF; t = l.At(t.End) {
		sql = append(sql, l.text[copied:t.Start]...)
		copied = t.End
		switch {
		case t.Kind == String:
			sql = append(sql, "'' "...)
		case t.Kind == Number, t.Kind == List:
			sql = append(sql, " 1 "...)
		case t.Kind == Variable && l.text[t.End-1] == stringMark:
			sql = append(sql, "@'v'"...)
		default:
			sql = append(sql, l.text[t.Start:t.End]...)
		}
	}
	return string(sql)
}

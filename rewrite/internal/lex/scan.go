package lex

import "bytes"

// class is what a byte can begin. The classes up to classSpace need no attention in a shape.
type class uint8

const (
	classPunctuation class = iota
	classSpace
	classLetter // from here to classDollar: part of a word
	classDigit
	classDollar
	classQuote
	classBacktick
	classDot
	classAt
	classOpen
	classClose
	classComment // may begin or end a comment
	classMarker
	classSemicolon
	classStray
)

func byteClasses() (classes [256]class) {
	for c := range classes {
		if c >= 0x80 || within(byte(c)|0x20, 'a', 'z') || c == '_' {
			classes[c] = classLetter
		}
	}
	for class, members := range map[class]string{
		classSpace: " \t\n\v\f\r", classDigit: "0123456789", classDollar: "$", classQuote: `'"`,
		classBacktick: "`[", classDot: ".", classAt: "@", classOpen: "(", classClose: ")",
		classComment: "#-/*", classMarker: "?", classSemicolon: ";",
		classStray: string([]byte{stringMark, numberMark, listMark}),
	} {
		for _, c := range []byte(members) {
			classes[c] = class
		}
	}
	return classes
}

func (c class) inWord() bool { return classLetter <= c && c <= classDollar }

// at returns text[i], or 0 past the end.
func at(text []byte, i int) byte {
	if i < len(text) {
		return text[i]
	}
	return 0
}

func isDigit(c byte) bool { return within(c, '0', '9') }

func isHexDigit(c byte) bool { return isDigit(c) || within(c|0x20, 'a', 'f') }

// The functions below take the index of a token's first byte and return the
// index after its last. An unterminated token runs to the end of the text,
// which the server then rejects.

func (c *Charset) wordEnd(text []byte, i int) int {
	if c.pair != nil {
		for i < len(text) && c.classes[text[i]].inWord() {
			i += c.width(text, i)
		}
		return i
	}
	for i < len(text) && c.classes[text[i]].inWord() {
		i++
	}
	return i
}

func (c *Charset) spaceEnd(text []byte, i int) int {
	for i < len(text) && c.classes[text[i]] == classSpace {
		i++
	}
	return i
}

// variableEnd covers @name, @@scope.name and the host of user@host; dots belong to all three.
func (c *Charset) variableEnd(text []byte, i int) int {
	i++
	if at(text, i) == '@' {
		i++
	}
	for i = c.wordEnd(text, i); at(text, i) == '.'; {
		i = c.wordEnd(text, i+1)
	}
	return i
}

// quotedEnd finds the closing quote, which stands for itself when doubled.
func (c *Charset) quotedEnd(text []byte, i int, quote byte, escapes bool) int {
	if c.pair != nil {
		return c.pairedQuotedEnd(text, i, quote, escapes)
	}
	for i++; ; i++ {
		n := bytes.IndexByte(text[i:], quote)
		if n < 0 {
			return len(text)
		}
		i += n
		escaped := false
		for j := i - 1; escapes && text[j] == '\\'; j-- { // the opening quote stops this
			escaped = !escaped
		}
		if escaped {
			continue
		}
		i++
		if at(text, i) != quote {
			return i
		}
	}
}

func (c *Charset) pairedQuotedEnd(text []byte, i int, quote byte, escapes bool) int {
	for i++; i < len(text); {
		switch {
		case escapes && text[i] == '\\', text[i] == quote && at(text, i+1) == quote:
			i += 2
		case text[i] == quote:
			return i + 1
		default:
			i += c.width(text, i)
		}
	}
	return len(text)
}

func (d *Dialect) startsString(c byte) bool {
	return c == '\'' || c == '"' && d.Mode&ANSIQuotes == 0
}

func (d *Dialect) stringEnd(text []byte, i int) int {
	return d.Charset.quotedEnd(text, i, text[i], d.Mode&NoBackslashEscapes == 0)
}

// closingQuote returns the byte that ends the identifier which c opens, or 0.
func (d *Dialect) closingQuote(c byte) byte {
	switch {
	case c == '`', c == '"' && d.Mode&ANSIQuotes != 0:
		return c
	case c == '[' && d.Mode&MSSQL != 0:
		return ']'
	}
	return 0
}

// numberEnd returns i if the digits at i begin a word, as in 1st.
func (c *Charset) numberEnd(text []byte, i int) int {
	start := i
	if text[i] == '0' && (at(text, i+1) == 'x' || at(text, i+1) == 'b') {
		return c.radixNumberEnd(text, i)
	}
	i = digitsEnd(text, i)
	integer := i
	if at(text, i) == '.' && at(text, i+1) != '.' { // MariaDB writes ranges as 1..9
		i = digitsEnd(text, i+1)
	}
	if at(text, i)|0x20 == 'e' {
		exponent := i + 1
		if sign := at(text, exponent); sign == '+' || sign == '-' {
			exponent++
		}
		if isDigit(at(text, exponent)) {
			return digitsEnd(text, exponent)
		}
	}
	if i == integer && c.classes[at(text, i)].inWord() {
		return start
	}
	return i
}

func (c *Charset) radixNumberEnd(text []byte, start int) int {
	i := start + 2
	for isHexDigit(at(text, i)) && (text[start+1] == 'x' || text[i] <= '1') {
		i++
	}
	if i == start+2 || c.classes[at(text, i)].inWord() {
		return start
	}
	return i
}

func digitsEnd(text []byte, i int) int {
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return i
}

// dollarQuotedEnd covers the $tag$…$tag$ strings of MySQL 8.1 and later. It returns i for a plain word.
func (d *Dialect) dollarQuotedEnd(text []byte, i int) int {
	if d.Flavor != MySQL || d.Version < 80100 {
		return i
	}
	n := bytes.IndexByte(text[i+1:d.Charset.wordEnd(text, i)], '$')
	if n < 0 {
		return i
	}
	body := i + n + 2
	return endOf(text, body, string(text[i:body]))
}

// endOf returns the index after the first terminator from i on.
func endOf(text []byte, i int, terminator string) int {
	n := bytes.Index(text[i:], []byte(terminator))
	if n < 0 {
		return len(text)
	}
	return i + n + len(terminator)
}

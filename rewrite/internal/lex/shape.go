package lex

import (
	"bytes"
	"sort"
)

// The bytes that stand for literals in a shape. No server accepts them in SQL outside quotes.
const (
	stringMark = 0x01
	numberMark = 0x02
	listMark   = 0x03 // all that is between parentheses, or all the rows of an INSERT
	strayMark  = 0x04 // one of those bytes in the source itself, which must not pass for a literal
)

// Span is a range of bytes. Unless said otherwise it counts in a shape's text.
type Span struct{ Start, End int }

// Empty reports whether the span holds no byte.
func (s Span) Empty() bool { return s.Start == s.End }

// hole is a place where one byte of a shape stands for a run of source bytes.
type hole struct{ textEnd, sourceEnd int }

// Shape is a statement with its literals and comments reduced to one byte
// each. Statements that differ only in their values have the same shape, and
// their names are in the same places in it. A Shape reuses its buffers, so
// everything it returns is valid until the next Scan.
type Shape struct {
	// End is where the statement ends in the source: at a semicolon or the source's end.
	End int
	// Markers counts the ? parameters.
	Markers int

	key     []byte // the caller's prefix, then the text
	prefix  int
	holes   []hole
	source  []byte
	dialect Dialect

	// repeated holds the items that stand for others too. See [Shape.ScanFolding].
	repeated []Span
	folded   bool

	copied            int // source bytes before this are in key
	depth, semicolons int // of parentheses; still to pass over
	inVersionComment  bool
	inRows            bool // past VALUES, where parenthesised lists are rows
}

// Scan reads the first statement of sql, passing over the given number of
// semicolons, as the body of a stored program needs.
func (s *Shape) Scan(prefix, sql []byte, d *Dialect, semicolons int) {
	s.reset(prefix, sql, d)
	s.semicolons = semicolons
	s.finish(s.advance(0, len(sql)))
}

func (s *Shape) reset(prefix, sql []byte, d *Dialect) {
	*s = Shape{key: append(s.key[:0], prefix...), prefix: len(prefix), holes: s.holes[:0], source: sql, dialect: *d}
}

func (s *Shape) finish(end int) {
	s.End = end
	s.key = append(s.key, s.source[s.copied:end]...)
}

// advance reads from i until it has passed limit, or stands at the semicolon that ends the statement.
func (s *Shape) advance(i, limit int) int {
	sql, d := s.source, &s.dialect
	charset := d.Charset
	for i < limit {
		switch charset.classes[sql[i]] {
		case classPunctuation, classSpace:
			i++
		case classLetter:
			i = charset.wordEnd(sql, i)
		case classDigit:
			i = s.literalOrWord(i, charset.numberEnd(sql, i), numberMark)
		case classDollar:
			i = s.literalOrWord(i, d.dollarQuotedEnd(sql, i), stringMark)
		case classQuote, classBacktick:
			i = s.quoted(i)
		case classDot:
			i = s.dot(i)
		case classAt:
			i = charset.variableEnd(sql, i)
		case classOpen:
			s.inRows = s.inRows || s.depth == 0 && endsWithValues(sql[:i])
			i = s.literalList(i, s.inRows && s.depth == 0)
			s.depth++
		case classClose:
			s.depth--
			i++
		case classComment:
			i = s.comment(i)
		case classMarker:
			s.Markers++
			i++
		case classStray:
			i = s.cut(i, i+1, strayMark)
		case classSemicolon:
			if s.semicolons == 0 {
				return i
			}
			s.semicolons--
			s.inRows = false
			i++
		}
	}
	return i
}

// cut puts mark in the shape in place of source[start:end], and returns end.
func (s *Shape) cut(start, end int, mark byte) int {
	s.key = append(s.key, s.source[s.copied:start]...)
	s.key = append(s.key, mark)
	s.holes = append(s.holes, hole{len(s.key) - s.prefix, end})
	s.copied = end
	return end
}

func (s *Shape) literalOrWord(start, end int, mark byte) int {
	if end == start {
		return s.dialect.Charset.wordEnd(s.source, start)
	}
	return s.cut(start, end, mark)
}

func (s *Shape) quoted(i int) int {
	d, sql := &s.dialect, s.source
	if d.startsString(sql[i]) {
		if sql[i] == '"' && i > s.copied && isStringPrefix(sql[i-1:i]) {
			s.cut(i, i, ' ') // x'61' is one value, but x"61" is a column and its alias
		}
		return s.cut(i, d.stringEnd(sql, i), stringMark)
	}
	if quote := d.closingQuote(sql[i]); quote != 0 {
		return d.Charset.quotedEnd(sql, i, quote, false)
	}
	return i + 1
}

// dot tells the number .5 from the name t.5x: whatever directly follows a word and a dot is a word.
func (s *Shape) dot(i int) int {
	charset, sql := s.dialect.Charset, s.source
	afterWord := i > s.copied && charset.classes[sql[i-1]].inWord()
	switch next := at(sql, i+1); {
	case next == '.':
		return i + 2
	case isDigit(next) && !afterWord:
		return s.cut(i, charset.numberEnd(sql, i), numberMark)
	}
	return charset.wordEnd(sql, i+1)
}

func endsWithValues(sql []byte) bool {
	end := len(sql)
	for end > 0 && sql[end-1] <= ' ' {
		end--
	}
	if end > 0 && sql[end-1]|0x20 == 's' {
		end--
	}
	const value = "value"
	start := end - len(value)
	return start > 0 && !UTF8.classes[sql[start-1]].inWord() && bytes.EqualFold(sql[start:end], []byte(value))
}

// Key returns the prefix given to Scan, followed by the text.
func (s *Shape) Key() []byte { return s.key }

// Text returns the shape itself.
func (s *Shape) Text() []byte { return s.key[s.prefix:] }

// Offset returns where a position in the text lies in the source.
func (s *Shape) Offset(position int) int {
	if len(s.holes) == 0 || position < s.holes[0].textEnd {
		return position
	}
	after := sort.Search(len(s.holes), func(i int) bool { return s.holes[i].textEnd > position })
	h := s.holes[after-1]
	return h.sourceEnd + position - h.textEnd
}

// Source returns the statement's own bytes for a span of the text.
func (s *Shape) Source(span Span) []byte {
	return s.source[s.Offset(span.Start):s.Offset(span.End)]
}

// Echo returns up to limit bytes of a span as a server remembers it: with its
// comments, but without the brackets of version comments, or those that did not run.
func (s *Shape) Echo(span Span, limit int) []byte {
	var echo []byte
	for i := span.Start; i < span.End && len(echo) < limit; i++ {
		source := s.Source(Span{i, i + 1})
		if s.Text()[i] == ' ' && len(source) > 1 && commentEnd(source, 0) == 0 {
			continue
		}
		echo = append(echo, source[:min(len(source), limit-len(echo))]...)
	}
	return echo
}

// Release lets go of the source, and of buffers that only an unusual statement needed.
func (s *Shape) Release() {
	const keptBytes, keptHoles = 4 << 10, 256
	s.source, s.repeated = nil, nil
	if cap(s.key) > keptBytes {
		s.key, s.prefix = nil, 0
	}
	if cap(s.holes) > keptHoles {
		s.holes = nil
	}
}

// IsBlank reports whether sql holds nothing but white space and comments.
func (d *Dialect) IsBlank(sql []byte) bool {
	var shape Shape
	shape.Scan(nil, sql, d, 0)
	return shape.End == len(sql) && d.Charset.spaceEnd(shape.Text(), 0) == len(shape.Text())
}

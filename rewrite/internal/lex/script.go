package lex

import "bytes"

// BlankEnd returns the length of the white space and plain comments that a script starts with.
func (d *Dialect) BlankEnd(script []byte) int {
	i := d.Charset.spaceEnd(script, 0)
	for i < len(script) && commentEnd(script, i) > i {
		i = d.Charset.spaceEnd(script, commentEnd(script, i))
	}
	return i
}

// DelimiterIndex returns where the mysql client would end a script's first statement.
func (d *Dialect) DelimiterIndex(script, delimiter []byte) int {
	for i := 0; i < len(script); {
		switch c := script[i]; {
		case bytes.HasPrefix(script[i:], delimiter):
			return i
		case d.startsString(c):
			i = d.stringEnd(script, i)
		case d.closingQuote(c) != 0:
			i = d.Charset.quotedEnd(script, i, d.closingQuote(c), false)
		default:
			i = max(commentEnd(script, i), i+d.Charset.width(script, i))
		}
	}
	return len(script)
}

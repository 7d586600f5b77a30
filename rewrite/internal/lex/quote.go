package lex

import (
	"bytes"
	"strings"
)

// Unquote returns the value of a string or an identifier, still in the client's charset.
func (d *Dialect) Unquote(token []byte) []byte {
	if len(token) < 2 {
		return token
	}
	quote, escapes := d.closingQuote(token[0]), false
	if d.startsString(token[0]) {
		quote, escapes = token[0], d.Mode&NoBackslashEscapes == 0
	}
	if quote == 0 {
		return token
	}
	body := token[1 : len(token)-1]
	if bytes.IndexByte(body, quote) < 0 && bytes.IndexByte(body, '\\') < 0 {
		return body
	}
	value := make([]byte, 0, len(body))
	for i := 0; i < len(body); {
		width := d.Charset.width(body, i)
		switch {
		case body[i] == quote:
			value, width = append(value, quote), 2
		case body[i] == '\\' && escapes:
			value, width = appendEscape(value, at(body, i+1)), 2
		default:
			value = append(value, body[i:i+width]...)
		}
		i += width
	}
	return value
}

func appendEscape(value []byte, c byte) []byte {
	if i := strings.IndexByte("0bnrtZ", c); i >= 0 {
		return append(value, "\x00\b\n\r\t\x1a"[i])
	}
	if c == '%' || c == '_' { // these keep the backslash, for LIKE
		value = append(value, '\\')
	}
	return append(value, c)
}

// AppendString appends a string literal whose value is the given bytes of the client's charset.
func (d *Dialect) AppendString(sql, value []byte) []byte {
	sql = append(sql, '\'')
	for i := 0; i < len(value); {
		width := d.Charset.width(value, i)
		if c := value[i]; c == '\'' || c == '\\' && d.Mode&NoBackslashEscapes == 0 {
			sql = append(sql, c)
		}
		sql = append(sql, value[i:i+width]...)
		i += width
	}
	return append(sql, '\'')
}

// IsTerminated reports whether a string token ends with its closing quote.
func (d *Dialect) IsTerminated(token []byte) bool {
	return len(token) > 1 && d.startsString(token[0]) && d.stringEnd(append(bytes.Clone(token), ' '), 0) == len(token)
}

package lex

import "bytes"

// literalList reduces the parentheses that open at i to one mark if they hold
// nothing but literals. With rows, all such lists that follow go into the same
// mark, so a bulk INSERT has one short shape whatever its row count. A row
// with anything else in it, such as a subquery, ends the run and is read in
// full. It returns the index from which to go on.
func (s *Shape) literalList(i int, rows bool) int {
	charset, sql := s.dialect.Charset, s.source
	end := s.listEnd(i)
	if end < 0 {
		return i + 1
	}
	for rows {
		comma := charset.spaceEnd(sql, end+1)
		if at(sql, comma) != ',' {
			break
		}
		open := charset.spaceEnd(sql, comma+1)
		if at(sql, open) != '(' {
			break
		}
		next := s.listEnd(open)
		if next < 0 {
			break
		}
		end = next
	}
	return s.cut(i+1, end, listMark)
}

// listEnd returns the index of the parenthesis that closes a list of literals, or -1.
func (s *Shape) listEnd(i int) int {
	charset, sql, markers := s.dialect.Charset, s.source, 0
	for {
		i = charset.spaceEnd(sql, i+1)
		if i == len(sql) {
			return -1
		}
		end := i + 1
		if sql[i] == '?' {
			markers++
		} else if end = s.literalEnd(i); end == i {
			return -1
		}
		i = charset.spaceEnd(sql, end)
		switch at(sql, i) {
		case ',':
		case ')':
			s.Markers += markers
			return i
		default:
			return -1
		}
	}
}

// literalEnd returns i if no literal starts there.
func (s *Shape) literalEnd(i int) int {
	d, sql := &s.dialect, s.source
	switch c := sql[i]; {
	case isDigit(c):
		return d.Charset.numberEnd(sql, i)
	case d.startsString(c):
		return d.stringEnd(sql, i)
	case c == '-' && isDigit(at(sql, i+1)):
		if end := d.Charset.numberEnd(sql, i+1); end > i+1 {
			return end
		}
		return i
	}
	end := d.Charset.wordEnd(sql, i)
	word := sql[i:end]
	if quote := d.Charset.spaceEnd(sql, end); at(sql, quote) == '\'' && isStringPrefix(word) {
		return d.stringEnd(sql, quote)
	}
	for _, constant := range [...]string{"NULL", "TRUE", "FALSE", "DEFAULT"} {
		if len(word) == len(constant) && bytes.EqualFold(word, []byte(constant)) {
			return end
		}
	}
	return i
}

// isStringPrefix reports whether word can introduce a string: _binary, x, b or N.
func isStringPrefix(word []byte) bool {
	if len(word) == 1 {
		c := word[0] | 0x20
		return c == 'x' || c == 'b' || c == 'n'
	}
	return at(word, 0) == '_'
}

package lex

import "bytes"

// comment reads what starts with #, -, / or * and returns the index after it.
// Comments, and the brackets of version comments that run, become one space.
func (s *Shape) comment(i int) int {
	sql := s.source
	switch c, next := sql[i], at(sql, i+1); {
	case startsLineComment(sql, i):
		return s.cut(i, endOf(sql, i, "\n"), ' ')
	case c == '*' && next == '/' && s.inVersionComment:
		s.inVersionComment = false
		return s.cut(i, i+2, ' ')
	case c != '/' || next != '*':
		return i + 1
	case at(sql, i+2) == '+':
		return endOf(sql, i+2, "*/") // an optimizer hint names tables, so it stays
	}
	body, conditional, runs := s.dialect.versionComment(sql, i+2)
	switch {
	case runs:
		s.inVersionComment = true
		return s.cut(i, body, ' ')
	case conditional:
		return s.cut(i, skippedCommentEnd(sql, body), ' ')
	}
	return s.cut(i, endOf(sql, body, "*/"), ' ')
}

// versionComment reads what follows a "/*" and returns where the comment's
// body starts, whether it is conditional, and whether this server runs it.
func (d *Dialect) versionComment(sql []byte, i int) (body int, conditional, runs bool) {
	marked := at(sql, i+1) == '!'
	switch {
	case d.Flavor == TiDB && at(sql, i) == 'T' && marked:
		if at(sql, i+2) == '[' {
			return endOf(sql, i, "]"), true, true
		}
		return i + 2, true, true
	case d.Flavor == MariaDB && at(sql, i) == 'M' && marked:
		body, version := d.commentVersion(sql, i+2)
		return body, true, version <= d.Version
	case at(sql, i) != '!':
		return i, false, false
	}
	body, version := d.commentVersion(sql, i+1)
	if d.Flavor == MariaDB && 50700 <= version && version <= 99999 {
		return body, true, false // MySQL versions that MariaDB never followed
	}
	return body, true, version <= d.Version || d.Flavor == TiDB
}

// commentVersion reads the five or six digits of a version. Fewer are part of the body.
func (d *Dialect) commentVersion(sql []byte, i int) (body, version int) {
	digits := digitsEnd(sql[:min(len(sql), i+6)], i) - i
	if digits < 5 {
		return i, 0
	}
	readsSix := d.Flavor == MariaDB ||
		d.Flavor == MySQL && d.Version >= 80034 && d.Charset.classes[at(sql, i+6)] == classSpace
	if !readsSix {
		digits = 5
	}
	for _, c := range sql[i : i+digits] {
		version = version*10 + int(c-'0')
	}
	return i + digits, version
}

// skippedCommentEnd allows for the one level of nesting that a version comment may hold.
func skippedCommentEnd(sql []byte, i int) int {
	for {
		end := endOf(sql, i, "*/")
		nested := bytes.Index(sql[i:max(i, end-1)], []byte("/*"))
		if nested < 0 {
			return end
		}
		i = endOf(sql, i+nested+2, "*/")
	}
}

// commentEnd returns the index after the plain comment at i, or i if none starts there.
func commentEnd(sql []byte, i int) int {
	switch {
	case startsLineComment(sql, i):
		return endOf(sql, i, "\n")
	case sql[i] == '/' && at(sql, i+1) == '*' && at(sql, i+2) != '!' && at(sql, i+3) != '!':
		return endOf(sql, i+2, "*/")
	}
	return i
}

func startsLineComment(sql []byte, i int) bool {
	return sql[i] == '#' || sql[i] == '-' && at(sql, i+1) == '-' && (at(sql, i+2) <= ' ' || sql[i+2] == 0x7F)
}

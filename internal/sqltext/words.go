package sqltext

import "strings"

// Words splits SQL that a server has accepted or printed, in a charset that is safe for backslashes, at its top
// level. A word is a name, a number, a string with any prefix, a group in parentheses, or one other character.
// Comments are left out, but not the text of those that a server runs.
func Words(sql string) (words []string) {
	for {
		sql = skipBlank(sql)
		if sql == "" {
			return words
		}
		n := wordLength(sql)
		words, sql = append(words, sql[:n]), sql[n:]
	}
}

func skipBlank(sql string) string {
	for {
		sql = strings.TrimLeft(sql, " \t\r\n\f\v")
		switch {
		case strings.HasPrefix(sql, "/*!"), strings.HasPrefix(sql, "/*M!"):
			_, sql, _ = strings.Cut(sql, "!")
			sql = strings.TrimLeft(sql, "0123456789")
		case strings.HasPrefix(sql, "*/"):
			sql = sql[2:]
		case strings.HasPrefix(sql, "/*"):
			_, sql, _ = strings.Cut(sql[2:], "*/")
		case strings.HasPrefix(sql, "#"), len(sql) > 2 && sql[:2] == "--" && sql[2] <= ' ':
			_, sql, _ = strings.Cut(sql, "\n")
		default:
			return sql
		}
	}
}

func wordLength(sql string) int {
	switch sql[0] {
	case '\'', '"', '`':
		return QuotedLength(sql, true)
	case '(':
		rest := skipBlank(sql[1:])
		for rest != "" && rest[0] != ')' {
			rest = skipBlank(rest[wordLength(rest):])
		}
		return min(len(sql)-len(rest)+1, len(sql))
	}
	n := 0
	for n < len(sql) && IsWordByte(sql[n]) {
		n++
	}
	if n > 0 && n < len(sql) && sql[n] == '\'' {
		return n + QuotedLength(sql[n:], true)
	}
	return max(n, 1)
}

// IsWordByte reports whether a byte may be part of a name without quotes.
func IsWordByte(b byte) bool {
	return b >= 0x80 || b == '_' || b == '$' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}

// QuotedLength returns the length of the string or quoted name that starts sql, or all of it if that has no end.
// Backslashes escape in a string, unless the SQL mode says otherwise.
func QuotedLength[T string | []byte](sql T, backslashes bool) int {
	quote := sql[0]
	for i := 1; i < len(sql); i++ {
		switch {
		case sql[i] == '\\' && backslashes && quote != '`', sql[i] == quote && i+1 < len(sql) && sql[i+1] == quote:
			i++
		case sql[i] == quote:
			return i + 1
		}
	}
	return len(sql)
}

// After returns the words that follow the first run of keywords, in any letter case, and whether there is one.
func After(words []string, keywords ...string) (rest []string, found bool) {
	for i := range words {
		if Starts(words[i:], keywords...) {
			return words[i+len(keywords):], true
		}
	}
	return nil, false
}

// Has reports whether the words hold a run of keywords.
func Has(words []string, keywords ...string) bool {
	_, found := After(words, keywords...)
	return found
}

// Starts reports whether the words begin with some keywords.
func Starts(words []string, keywords ...string) bool {
	for i, keyword := range keywords {
		if i == len(words) || !strings.EqualFold(words[i], keyword) {
			return false
		}
	}
	return true
}

// Unquote returns the name that a word spells.
func Unquote(word string) string {
	if len(word) < 2 || word[0] != '`' && word[0] != '"' {
		return word
	}
	return strings.ReplaceAll(word[1:len(word)-1], word[:1]+word[:1], word[:1])
}

// Items splits the inside of a group in parentheses into its words, without the commas.
func Items(group string) (items []string) {
	for _, word := range Words(strings.TrimSuffix(strings.TrimPrefix(group, "("), ")")) {
		if word != "," {
			items = append(items, word)
		}
	}
	return items
}

package find

import (
	"slices"
	"strings"

	tidb "github.com/pingcap/tidb/pkg/parser"
)

// IsKeyword reports whether a word is a keyword, reserved or not. Many stand before parentheses without being
// functions.
func IsKeyword(word string) bool {
	return slices.ContainsFunc(tidb.Keywords, func(k tidb.KeywordsType) bool { return strings.EqualFold(k.Word, word) })
}

package kept

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
)

const renameTable = "RENAME TABLE "

// Merge makes one statement of those that clear the way and the one that needs it, and reports whether it could.
// That is possible just where a MariaDB replica cannot run them in one group: RENAME TABLE and CREATE EVENT.
func Merge(before []string, sql []byte, dialect lex.Dialect) ([]byte, bool) {
	words := firstWords(sql, &dialect)
	if len(before) == 1 && strings.HasPrefix(before[0], lookup.DeleteEvent) {
		event := indexOf(words, "EVENT")
		if event < 0 || words[0].Text != "CREATE" || words[1].Text == "OR" || indexOf(words, "IF") == event+1 {
			return nil, false
		}
		return slices.Concat(sql[:words[0].End], []byte(" OR REPLACE"), sql[words[0].End:]), true
	}
	var pairs []byte
	for _, statement := range before {
		pair, ok := strings.CutPrefix(statement, renameTable)
		if !ok {
			return nil, false
		}
		pairs = fmt.Appendf(pairs, " %s,", pair)
	}
	at := indexOf(words, "RENAME") + 1
	if at == 0 || at+2 >= len(words) || words[at].Text != "TABLE" && words[at].Text != "TABLES" {
		return nil, false
	}
	if words[at+1].Text == "IF" {
		at += 2
	}
	return slices.Concat(sql[:words[at].End], pairs, sql[words[at].End:]), true
}

// firstWords returns enough tokens to get past SET STATEMENT … FOR, or a definer.
func firstWords(sql []byte, dialect *lex.Dialect) (words []lex.Token) {
	const enough = 64
	lexer := lex.NewLexer(sql, dialect)
	for token := lexer.At(0); token.Kind != lex.EOF && len(words) < enough; token = lexer.At(token.End) {
		words = append(words, token)
	}
	return words
}

func indexOf(words []lex.Token, keyword string) int {
	return slices.IndexFunc(words, func(token lex.Token) bool { return token.Text == keyword })
}

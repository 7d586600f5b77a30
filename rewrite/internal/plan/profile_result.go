package plan

import (
	"strings"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

var (
	clockWords = lex.NewWords("CURRENT_TIMESTAMP CURRENT_DATE CURRENT_TIME LOCALTIME LOCALTIMESTAMP " +
		"UTC_TIMESTAMP UTC_DATE UTC_TIME VERSIONING SYSTEM_TIME")
	clockFunctions  = lex.NewWords("NOW CURDATE CURTIME")
	chanceFunctions = lex.NewWords("RAND UUID UUID_SHORT UUID_V4 UUID_V7 SYS_GUID RANDOM_BYTES SYSDATE ENCRYPT " +
		"CONNECTION_ID USER CURRENT_USER SESSION_USER SYSTEM_USER CURRENT_ROLE PS_CURRENT_THREAD_ID " +
		"IS_FREE_LOCK IS_USED_LOCK LOAD_FILE")
	pickingFunctions = lex.NewWords("ANY_VALUE GROUP_CONCAT JSON_ARRAYAGG JSON_OBJECTAGG ST_COLLECT ROWNUM")
	// Parts of the names of system variables that change by themselves.
	changingVariables = []string{"TIMESTAMP", "GTID", "THREAD_ID", "RAND_SEED", "INSERT_ID", "IDENTITY", "_COUNT"}
)

// resultTraits returns what a token says of whether the statement gives the same result twice.
func resultTraits(lexer *lex.Lexer, token lex.Token) profile.Trait {
	if token.Kind == lex.Variable && lexer.At(token.End).Text != "=" {
		return variableTraits(lexer.Upper(token.Span))
	}
	if token.Kind != lex.Word {
		return 0
	}
	word, next := token.Text, lexer.At(token.End)
	isCall := next.Text == "("
	switch {
	case clockWords[word], isCall && clockFunctions[word]:
		return profile.ReadsClock
	case isCall && word == "UNIX_TIMESTAMP" && lexer.At(next.End).Text == ")":
		return profile.ReadsClock | profile.Chance
	case isCall && chanceFunctions[word], word == "SKIP" && next.Text == "LOCKED":
		return profile.Chance
	case word == "ORDER":
		return profile.Sorts
	case word == "LIMIT", word == "FETCH" && (next.Text == "FIRST" || next.Text == "NEXT"):
		return profile.Limits
	case isCall && pickingFunctions[word], word == "OVER":
		return profile.Picks
	}
	return 0
}

func variableTraits(name string) profile.Trait {
	for _, part := range changingVariables {
		if strings.HasPrefix(name, "@@") && strings.Contains(name, part) {
			return profile.Chance
		}
	}
	return 0
}

func usesOf(found *find.Statement) []profile.Use {
	var uses []profile.Use
	seen := map[profile.Use]bool{}
	for _, o := range found.Objects {
		use := profile.Use{Kind: o.Kind, Source: o.Name, Access: accessOf(o.Role)}
		if !o.Deferred && !o.IsSchema() && !seen[use] {
			seen[use] = true
			uses = append(uses, use)
		}
	}
	return uses
}

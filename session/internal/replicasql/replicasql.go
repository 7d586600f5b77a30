// Package replicasql recognises the statements that replicas and binlog readers
// send before a dump. None of them can name a table or change the server, so a
// relay that allows only these is no way round the routing rules.
package replicasql

import (
	"regexp"
	"strings"
)

// maxLength leaves room for the GTID state of a MariaDB replica with many domains.
const maxLength = 64 << 10

// The grammar has no comments, backslashes or bytes beyond ASCII, so no SQL mode or charset changes how it reads.
var grammar = regexp.MustCompile(`^(?i:` + expand(`\s*(?:<select>|<set>|<show>|<kill>)\s*;?\s*`,
	"<select>", `select\s+<column>(?:\s*,\s*<column>)*(?:\s+limit\s+\d+)?`,
	"<column>", `<value>(?:\s+as\s+\w+)?`,
	"<set>", `set\s+<assignment>(?:\s*,\s*<assignment>)*`,
	"<assignment>", `(?:names\s+<word>(?:\s+collate\s+<word>)?|(?:@\w+|<setting>)\s*:?=\s*(?:<value>|\w+))`,
	"<setting>", `(?:session\s+|@@session\.|@@)?(?:autocommit|wait_timeout|net_(?:read|write)_timeout|`+
		`character_set_(?:client|connection|results)|skip_replication|sql_mode|time_zone)`,
	"<show>", `show\s+(?:(?:global\s+|session\s+)?(?:variables|status)(?:\s+like\s+<string>|\s+where\s+<names>)?|`+
		`(?:master|binlog|binary\s+log)\s+status|(?:master|binary)\s+logs|slave\s+hosts|replicas|grants|warnings)`,
	"<names>", `variable_name\s*(?:=\s*<string>|in\s*\(\s*<string>(?:\s*,\s*<string>)*\s*\))`,
	"<kill>", `kill\s+(?:connection\s+|query\s+)?\d+`,
	"<value>", `(?:<atom>|<function>\(\s*(?:<atom>(?:\s*,\s*<atom>)*)?\s*\))`,
	"<function>", `(?:unix_timestamp|version|connection_id|database|user|current_user|now|binlog_gtid_pos|gtid_subset|gtid_subtract)`,
	"<atom>", `(?:<string>|-?\d+(?:\.\d+)?|null|@@?[\w.]+)`,
	"<word>", `(?:\w+|<string>)`,
	"<string>", `(?:'<text>'|"<text>")`,
	"<text>", `[\w\s%.,:+/-]*`,
) + `)$`)

// expand replaces each name with its definition, in order, so a definition may use the names after it.
func expand(pattern string, definitions ...string) string {
	for i := 0; i < len(definitions); i += 2 {
		pattern = strings.ReplaceAll(pattern, definitions[i], definitions[i+1])
	}
	return pattern
}

// Allowed reports whether sql is one such statement.
func Allowed(sql []byte) bool {
	return len(sql) <= maxLength && isASCII(sql) && grammar.Match(sql)
}

// isASCII is needed because matching without case also folds a few other letters.
func isASCII(text []byte) bool {
	for _, b := range text {
		if b >= 0x80 {
			return false
		}
	}
	return true
}

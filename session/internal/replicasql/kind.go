package replicasql

import (
	"cmp"
	"regexp"
	"strings"
)

// firstWords finds the keyword that starts a statement, with those that say what it acts on.
// It takes only keywords after the first word, so a message that quotes the match holds no name or value.
var firstWords = regexp.MustCompile(`^(?is:(?:\s|\(|/\*!\d*|/\*.*?\*/|(?:--|#)[^\n]*\n)*` +
	`([a-z]{2,16}\b(?:\s+(?:` + strings.Join(strings.Fields(`
		columns create database databases event fields full function global index keys procedure processlist
		replica schema session slave status table tables transaction trigger triggers user variables view`), "|") +
	`)\b){0,2}))`)

// Kind names the kind of a statement for a message, such as SHOW CREATE TABLE.
func Kind(sql []byte) string {
	var words string
	if match := firstWords.FindSubmatch(sql[:min(len(sql), maxLength)]); match != nil {
		words = strings.ToUpper(strings.Join(strings.Fields(string(match[1])), " "))
	}
	return cmp.Or(words, "unknown")
}

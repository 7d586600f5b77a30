// Package words has what reports for people share.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Count returns "1 row" or "2 rows".
func Count[N int | int64 | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if stem, found := strings.CutSuffix(noun, "ry"); found {
		return fmt.Sprintf("%d %sries", n, stem)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Printable escapes control characters, so that a name or value can neither forge a line nor drive the terminal.
func Printable(line string) string {
	var text strings.Builder
	for _, r := range line {
		if unicode.IsControl(r) {
			text.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}

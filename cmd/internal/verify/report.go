package verify

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Report puts results into words, and adds them up.
type Report struct {
	Unrouted int
	Failed   int

	tables int
	rows   int64
}

// Add returns the lines for one result.
func (r *Report) Add(result *Result) string {
	r.tables++
	r.rows += result.Rows
	verdict := "ok"
	if !result.OK() {
		verdict = "FAIL"
		r.Failed++
	}
	lines := []string{fmt.Sprintf("%-4s %s -> %s: %s", verdict, result.Source, result.Target, result.outcome())}
	if result.IgnoredColumns != "" {
		lines = append(lines, "     not compared, as only the target has them: "+result.IgnoredColumns)
	}
	for _, d := range result.Differences {
		line := fmt.Sprintf("     %s %s", d.Kind, d.Key)
		if len(d.Columns) > 0 {
			line += " (" + strings.Join(d.Columns, ", ") + ")"
		}
		lines = append(lines, line)
	}
	if more := result.Findings() - int64(len(result.Differences)); more > 0 {
		lines = append(lines, fmt.Sprintf("     and %d more; raise --show-rows to see them", more))
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(printable(line) + "\n")
	}
	return text.String()
}

// Summary returns the closing lines.
func (r *Report) Summary() string {
	summary := fmt.Sprintf("%s and %s compared, %d failed\n", count(int64(r.tables), "table"), count(r.rows, "row"), r.Failed)
	if r.Unrouted > 0 {
		summary += count(int64(r.Unrouted), "unrouted table") + " left out, as the source and the target are the same server\n"
	}
	return summary
}

func (r *Result) outcome() string {
	switch {
	case r.Problem != "":
		return r.Problem
	case r.View:
		return "view"
	}
	parts := []string{count(r.Rows, "row")}
	for kind, rows := range r.Count {
		if rows > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", rows, Kind(kind)))
		}
	}
	return strings.Join(parts, ", ")
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// printable escapes control characters, so that a name or key can neither forge a line nor drive the terminal.
func printable(line string) string {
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

package verify

import (
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/words"
)

// Report puts results into words, and adds them up.
type Report struct {
	Unrouted int
	Notes    []string
	Failed   int

	results   []*Result
	rows      int64
	unsettled int64
}

// Add returns the lines for one result.
func (r *Report) Add(result *Result) string {
	r.results = append(r.results, result)
	r.unsettled += result.Count[Unsettled]
	r.rows += result.Rows
	verdict := "ok"
	if !result.OK() {
		verdict = "FAIL"
		r.Failed++
	}
	lines := []string{fmt.Sprintf("%-4s %s -> %s: %s", verdict, result.Source, result.Target, result.outcome())}
	if len(result.TargetOnly) > 0 {
		lines = append(lines, "     not compared, as only the target has them: "+strings.Join(result.TargetOnly, ", "))
	}
	for _, note := range result.Notes {
		lines = append(lines, "     note: "+note)
	}
	for _, d := range result.Differences {
		line := fmt.Sprintf("     %s %s", d.Kind, d.Key)
		if len(d.Columns) > 0 {
			line += " (" + strings.Join(d.Columns, ", ") + ")"
		}
		lines = append(lines, line)
	}
	if more := result.Findings() + result.Count[Unsettled] - int64(len(result.Differences)); more > 0 {
		lines = append(lines, fmt.Sprintf("     and %d more; raise --show-rows to see them", more))
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(words.Printable(line) + "\n")
	}
	return text.String()
}

// Summary returns the closing lines.
func (r *Report) Summary() string {
	var summary string
	for _, note := range r.Notes {
		summary += words.Printable("note "+note) + "\n"
	}
	tables := words.Count(int64(len(r.results)), "table")
	summary += fmt.Sprintf("%s and %s compared, %d failed\n", tables, words.Count(r.rows, "row"), r.Failed)
	if r.unsettled > 0 {
		summary += words.Count(r.unsettled, "row") + " never held still, and could not be compared\n"
	}
	if r.Unrouted > 0 {
		summary += words.Count(int64(r.Unrouted), "unrouted table") +
			" left out, as the source and the target are the same server\n"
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
	parts := []string{words.Count(r.Rows, "row")}
	for kind, rows := range r.Count {
		if rows > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", rows, Kind(kind)))
		}
	}
	if r.Superseded > 0 {
		parts = append(parts, fmt.Sprintf("%d superseded", r.Superseded))
	}
	return strings.Join(parts, ", ")
}

package report

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// textShapes bounds each list in the text.
const textShapes = 20

// WriteText writes the document for a terminal.
func (d *Document) WriteText(w io.Writer) error {
	t := &text{}
	t.line("%s: %s.", strings.ToUpper(string(d.Verdict)), d.Headline())
	t.line("%s", d.Summary)
	for _, caveat := range d.Caveats() {
		t.line("Note: %s", caveat)
	}
	t.list("Fail or differ", d.DifferingShapes(), t.differing)
	t.list("Slower, by time lost", d.SlowerShapes(), t.slower)
	t.line("")
	t.line("Statements: %s equal, %s different, %s inconclusive.",
		number(d.Matching()), number(d.Differing()), number(d.Inconclusive))
	for _, doubt := range Doubts {
		if n := d.Doubts[doubt]; n > 0 {
			t.line("  %s inconclusive: %s", number(n), doubt.Label())
		}
	}
	if leftOut := d.LeftOut(); leftOut != "" {
		t.line("Left out: %s.", leftOut)
	}
	if d.Statements > 0 {
		t.latencies("", d.Tally)
	}
	_, err := io.WriteString(w, t.String())
	return err
}

type text struct{ strings.Builder }

// line keeps a statement from steering the terminal, or from passing for a line of the report.
func (t *text) line(format string, args ...any) {
	printable := func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}
	t.WriteString(strings.Map(printable, fmt.Sprintf(format, args...)) + "\n")
}

func (t *text) list(title string, shapes []Shape, details func(Shape)) {
	if len(shapes) == 0 {
		return
	}
	t.line("")
	t.line("%s", title)
	for i, s := range shapes[:min(len(shapes), textShapes)] {
		t.line("%3d. %s", i+1, s.Shape)
		details(s)
	}
	if len(shapes) > textShapes {
		t.line("     and %d more; see the JSON or the HTML", len(shapes)-textShapes)
	}
}

func (t *text) differing(s Shape) {
	var kinds []string
	for _, kind := range s.Kinds() {
		kinds = append(kinds, kind.Label())
	}
	t.line("     %s of %s: %s", number(s.Differing()), number(s.Statements), strings.Join(kinds, ", "))
	if last := s.LastDifference; last != nil {
		t.line("     %s", last.Describe())
		t.example(last.Example)
	}
}

func (t *text) slower(s Shape) {
	t.line("     %s lost over %s", duration(s.LostSeconds), plural(s.Statements, "statement"))
	t.latencies("     ", s.Tally)
	if p := s.Plans; p != nil && p.Shadow != nil {
		switch {
		case p.Differ():
			t.line("     target's plan: %s", strings.Join(p.Target, "; "))
			fallthrough
		case p.Target == nil:
			t.line("     shadow's plan: %s", strings.Join(p.Shadow, "; "))
		default:
			t.line("     The plans are the same.")
		}
	}
	t.example(s.SlowExample)
}

func (t *text) latencies(indent string, tally Tally) {
	side := func(name string, l Latency) {
		t.line("%s%s  p50 %s  p95 %s  p99 %s", indent, name, duration(l.P50), duration(l.P95), duration(l.P99))
	}
	side("target", tally.Target)
	side("shadow", tally.Shadow)
}

func (t *text) example(e *Example) {
	if e == nil {
		return
	}
	t.line("     sample: %s", e.Statement)
	if e.Parameters != nil {
		t.line("     values: %s", strings.Join(e.Parameters, ", "))
	}
	if e.Message != "" {
		t.line("     shadow: %s", e.Message)
	}
}

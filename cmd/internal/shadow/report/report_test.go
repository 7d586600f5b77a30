package report

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func add(r *Report, shape string, count int, shadowMilliseconds int, sample Sample) {
	sample.Target.Elapsed, sample.Shadow.Elapsed = 2*time.Millisecond, time.Duration(shadowMilliseconds)*time.Millisecond
	for range count {
		r.Add(shape, sample)
	}
}

func TestVerdictsAndRanks(t *testing.T) {
	r := &Report{}
	want := func(state State, verdict Verdict) {
		t.Helper()
		if d := r.Document(state); d.Verdict != verdict {
			t.Errorf("%s (%s), want %s", d.Verdict, d.Summary, verdict)
		}
	}
	add(r, "doubtful", 1, 2, Sample{Doubt: Chance})
	want(State{}, Empty)
	add(r, "equal", 1000, 2, Sample{})
	add(r, "slow once", 2, 50, Sample{})
	want(State{}, Match)
	add(r, "much slower", 10, 20, Sample{})
	add(r, "often slower", 500, 5, Sample{})
	want(State{}, Slower)
	add(r, "differs", 9, 2, Sample{Difference: Order})
	add(r, "fails", 1, 2, Sample{Difference: ErrorNumber})
	want(State{}, Differs)
	want(State{Diverged: &Divergence{Reason: "lost"}}, Incomplete)

	var got []string
	for _, s := range r.Document(State{}).Shapes {
		got = append(got, s.Shape)
	}
	ranks := []string{"fails", "differs", "often slower", "much slower", "equal", "slow once", "doubtful"}
	if !slices.Equal(got, ranks) {
		t.Errorf("the ranks are %q", got)
	}

	stored, err := json.Marshal(r)
	restored := &Report{}
	page := func(r *Report) string {
		var text strings.Builder
		if err := r.Document(State{}).WriteHTML(&text); err != nil {
			t.Fatal(err)
		}
		return text.String()
	}
	if err != nil || json.Unmarshal(stored, restored) != nil || page(restored) != page(r) {
		t.Errorf("the report is another after storing: %s", stored)
	}
}

func TestPercentiles(t *testing.T) {
	r := &Report{}
	for i := range 1000 {
		add(r, "shape", 1, i+1, Sample{})
	}
	l := r.Document(State{}).Shadow
	for want, got := range map[float64]float64{0.5: l.P50, 0.95: l.P95, 0.99: l.P99, 0.5005: l.Mean, 1: l.Max} {
		if math.Abs(got/want-1) > 0.045 {
			t.Errorf("got %v, want about %v", got, want)
		}
	}
}

func TestStatementsStayText(t *testing.T) {
	const hostile = "<b>\x1b[2J\nMATCH"
	r := &Report{}
	add(r, hostile, 10, 50, Sample{
		Difference: Results, Columns: []string{hostile}, Example: &Example{hostile, []string{hostile}, hostile},
	})
	r.Explain(hostile, Plans{[]string{hostile}, []string{hostile + "!"}}, nil)
	d := r.Document(State{Waiting: hostile, ShadowVersion: hostile})
	var text, page strings.Builder
	if d.WriteText(&text) != nil || strings.Contains(text.String(), "\x1b") ||
		strings.Contains(text.String(), "\nMATCH") {
		t.Errorf("the text is %q", text.String())
	}
	if err := d.WriteHTML(&page); err != nil || strings.Contains(page.String(), "<b>\x1b") ||
		strings.Count(page.String(), "&lt;b&gt;") != 11 {
		t.Errorf("%v: the page is %s", err, page.String())
	}
}

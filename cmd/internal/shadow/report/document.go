package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// Verdict is what a report comes to.
type Verdict string

// The verdicts. The first that applies is given.
const (
	Incomplete Verdict = "incomplete" // the shadow has missed statements
	Differs    Verdict = "differs"
	Empty      Verdict = "empty" // nothing could be compared
	Slower     Verdict = "slower"
	Match      Verdict = "match"
)

// Divergence says that the shadow has missed statements, or may have.
type Divergence struct {
	// Since is no later than the first of them was due.
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
}

// State is how the replay stands.
type State struct {
	Mirroring bool        `json:"mirroring"`
	Diverged  *Divergence `json:"diverged"`
	// Waiting is why the shadow is out of reach, if it is.
	Waiting        string  `json:"waiting,omitempty"`
	SameServer     bool    `json:"same_server"`
	QueueBytes     int64   `json:"queue_bytes"`
	LagSeconds     float64 `json:"lag_seconds"`
	ShadowVersion  string  `json:"shadow_version,omitempty"`
	CompareResults bool    `json:"compare_results"`
}

// Document is a report at one moment.
type Document struct {
	Verdict Verdict  `json:"verdict"`
	Summary string   `json:"summary"`
	Notes   []string `json:"notes,omitempty"`
	State
	From    time.Time         `json:"from,omitzero"`
	Until   time.Time         `json:"until,omitzero"`
	Skipped map[string]uint64 `json:"skipped"`
	Tally
	// Shapes has those that fail first, then those that differ, then the slower ones by the time lost,
	// and then the rest by their number.
	Shapes []Shape `json:"shapes"`
}

// Document returns the report as it stands.
func (r *Report) Document(state State) *Document {
	r.mu.Lock()
	d := &Document{
		State: state, Notes: slices.Clone(r.sums.Notes), From: r.sums.From, Until: r.sums.Until,
		Skipped: map[string]uint64{}, Tally: r.sums.Total.finished(), Shapes: []Shape{},
	}
	maps.Copy(d.Skipped, r.sums.Skipped)
	for _, s := range r.sums.Shapes {
		d.Shapes = append(d.Shapes, s.finished())
	}
	r.mu.Unlock()
	slices.SortFunc(d.Shapes, compareShapes)
	d.Verdict, d.Summary = d.judge()
	return d
}

func (s Shape) finished() Shape {
	s.Tally = s.Tally.finished()
	s.LostSeconds = max(0, (s.Shadow.Mean-s.Target.Mean)*float64(s.Statements))
	s.Slower = s.LostSeconds > 0 && s.isClearlySlower()
	return s
}

// isClearlySlower asks more of a rare shape and of the tail, so that noise between equal servers does not pass.
func (s *Shape) isClearlySlower() bool {
	exceeds := func(shadow, target, factor, seconds float64) bool {
		return shadow >= factor*target && shadow-target >= seconds
	}
	median := func(factor, seconds float64) bool { return exceeds(s.Shadow.P50, s.Target.P50, factor, seconds) }
	return median(3, 0.100) ||
		s.Statements >= 10 && (median(2, 0.001) || median(1.5, 0.020)) ||
		s.Statements >= 100 && (median(3, 0.0002) || exceeds(s.Shadow.P95, s.Target.P95, 4, 0.020))
}

// fails reports whether the shadow could not run some statements of the shape as the target did.
func (s Shape) fails() bool {
	return s.Differences[ErrorNumber]+s.Differences[Refused]+s.Differences[Timeout] > 0
}

func compareShapes(a, b Shape) int {
	rank := func(s Shape) (class int, weight float64) {
		switch {
		case s.fails():
			return 0, float64(s.Differing())
		case s.Differing() > 0:
			return 1, float64(s.Differing())
		case s.Slower:
			return 2, s.LostSeconds
		}
		return 3, float64(s.Statements)
	}
	classA, weightA := rank(a)
	classB, weightB := rank(b)
	return cmp.Or(cmp.Compare(classA, classB), cmp.Compare(weightB, weightA), cmp.Compare(a.Shape, b.Shape))
}

// DifferingShapes returns the shapes that fail or differ.
func (d *Document) DifferingShapes() []Shape {
	return slices.DeleteFunc(slices.Clone(d.Shapes), func(s Shape) bool { return s.Differing() == 0 })
}

// SlowerShapes returns the shapes that got slower, with the most time lost first.
func (d *Document) SlowerShapes() []Shape {
	shapes := slices.DeleteFunc(slices.Clone(d.Shapes), func(s Shape) bool { return !s.Slower })
	slices.SortStableFunc(shapes, func(a, b Shape) int { return cmp.Compare(b.LostSeconds, a.LostSeconds) })
	return shapes
}

// Matching counts the statements whose outcomes were the same.
func (t Tally) Matching() uint64 { return t.Statements - t.Differing() - t.Inconclusive }

func (d *Document) judge() (Verdict, string) {
	differing, slower := len(d.DifferingShapes()), len(d.SlowerShapes())
	found := fmt.Sprintf("No difference in %s", plural(d.Statements, "statement"))
	if differing > 0 {
		found = fmt.Sprintf("%s of %s differed, in %s",
			number(d.Differing()), plural(d.Statements, "statement"), plural(uint64(differing), "shape"))
	}
	if slower > 0 {
		found += fmt.Sprintf("; %s got slower", plural(uint64(slower), "shape"))
	}
	found += "."
	switch {
	case d.Diverged != nil:
		return Incomplete, sentence(d.Diverged.Reason) + " " + found
	case differing > 0:
		return Differs, found
	case d.Matching() == 0:
		return Empty, "No statement has been compared."
	case slower > 0:
		return Slower, found
	}
	return Match, found
}

// Headline puts the verdict in words.
func (d *Document) Headline() string {
	return map[Verdict]string{
		Incomplete: "The comparison is incomplete",
		Differs:    "The shadow differs from the target",
		Empty:      "Nothing to compare yet",
		Slower:     "The shadow agrees, but is slower",
		Match:      "The shadow agrees with the target",
	}[d.Verdict]
}

// Caveats are the notes, and what else limits the verdict.
func (d *Document) Caveats() []string {
	caveats := slices.Clone(d.Notes)
	if d.Waiting != "" {
		caveats = append(caveats, sentence(d.Waiting)+" The traffic is queued.")
	}
	if d.LagSeconds >= 5 {
		caveats = append(caveats, fmt.Sprintf("The shadow is %s behind.", duration(d.LagSeconds)))
	}
	if !d.CompareResults {
		caveats = append(caveats, "The rows of results were not compared; set shadow.compare-results for that.")
	}
	return caveats
}

func sentence(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}

// WriteJSON writes the document for programs. The buckets of latencies are left out.
func (d *Document) WriteJSON(w io.Writer) error {
	brief := *d
	brief.Target.Buckets, brief.Shadow.Buckets, brief.Shapes = nil, nil, slices.Clone(d.Shapes)
	for i := range brief.Shapes {
		brief.Shapes[i].Target.Buckets, brief.Shapes[i].Shadow.Buckets = nil, nil
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(brief)
}

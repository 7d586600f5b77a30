// Package report adds up how the shadow's outcomes and latencies compare with the target's, by statement shape,
// and shows the sum as text, JSON or HTML.
package report

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// maxShapes bounds the report. As many again are admitted if they differ.
	maxShapes   = 1000
	otherShapes = "(other shapes)"
	maxNotes    = 20
)

// Difference is a way in which a statement's two outcomes differ.
type Difference string

// The differences. A statement has at most one, the first that applies.
const (
	None         Difference = ""
	Unknown      Difference = "unknown" // the target's answer was lost, so the statement was not replayed
	Refused      Difference = "refused" // by the proxy, on the way to the shadow
	Timeout      Difference = "timeout" // the shadow did not finish a read
	ErrorNumber  Difference = "error"
	AffectedRows Difference = "affected_rows"
	InsertID     Difference = "insert_id"
	Results      Difference = "results"
	Order        Difference = "order" // the same rows, against ORDER BY
)

// Differences lists all but None.
var Differences = []Difference{Unknown, Refused, Timeout, ErrorNumber, AffectedRows, InsertID, Results, Order}

// Doubt is why two outcomes that are not the same are no difference.
type Doubt string

// The doubts.
const (
	NoDoubt    Doubt = ""
	Concurrent Doubt = "concurrent" // another client was writing the same rows
	Chance     Doubt = "chance"     // the statement depends on chance or the clock
	Ties       Doubt = "ties"       // SQL leaves the choice or the order of its rows open
	Inherited  Doubt = "inherited"  // an earlier write of the rows could not be repeated exactly
)

// Doubts lists all but NoDoubt.
var Doubts = []Doubt{Concurrent, Chance, Ties, Inherited}

// Outcome is how a statement ended on one side. It holds no value from a row.
type Outcome struct {
	Error        uint16 `json:"error"`
	Refusal      string `json:"refusal,omitempty"` // the proxy's own message
	AffectedRows uint64 `json:"affected_rows"`
	Rows         uint64 `json:"rows,omitempty"` // counted only if results are compared

	Elapsed time.Duration `json:"-"`
}

// Sample is one statement.
type Sample struct {
	At         time.Time  `json:"at"`
	Difference Difference `json:"kind"`
	Target     Outcome    `json:"target"`
	Shadow     Outcome    `json:"shadow"`
	// Columns are those of the result that differ.
	Columns []string `json:"columns,omitempty"`
	// Example is set only if samples were asked for.
	Example *Example `json:"example,omitempty"`

	Doubt Doubt `json:"-"`
	// Unordered is set if the target may have committed it in another order than the shadow has.
	Unordered bool `json:"-"`
}

// Example is a statement with its values.
type Example struct {
	Statement  string   `json:"statement"`
	Parameters []string `json:"parameters,omitempty"`
	Message    string   `json:"message,omitempty"` // of the shadow's error
}

// Tally is the sum of some samples.
type Tally struct {
	Statements   uint64                `json:"statements"`
	Differences  map[Difference]uint64 `json:"differences"`
	Inconclusive uint64                `json:"inconclusive"`
	Doubts       map[Doubt]uint64      `json:"inconclusive_reasons,omitempty"`
	Unordered    uint64                `json:"unordered"`
	Target       Latency               `json:"target_seconds"`
	Shadow       Latency               `json:"shadow_seconds"`
}

func (t *Tally) add(sample *Sample) {
	t.Statements++
	t.Target.add(sample.Target.Elapsed, t.Statements)
	t.Shadow.add(sample.Shadow.Elapsed, t.Statements)
	if sample.Unordered {
		t.Unordered++
	}
	if sample.Difference != None {
		count(&t.Differences, sample.Difference, 1)
	}
	if sample.Doubt != NoDoubt {
		t.Inconclusive++
		count(&t.Doubts, sample.Doubt, 1)
	}
}

func count[K comparable](counts *map[K]uint64, key K, n uint64) {
	if *counts == nil {
		*counts = map[K]uint64{}
	}
	(*counts)[key] += n
}

// finished returns a copy that shares nothing.
func (t Tally) finished() Tally {
	differences := map[Difference]uint64{}
	maps.Copy(differences, t.Differences)
	t.Differences, t.Doubts = differences, maps.Clone(t.Doubts)
	t.Target, t.Shadow = t.Target.finished(), t.Shadow.finished()
	return t
}

// Differing counts the statements with a difference of any kind.
func (t Tally) Differing() (count uint64) {
	for _, n := range t.Differences {
		count += n
	}
	return count
}

// Plans are how the two sides run a statement: for each table a line without values. One that is not known is nil.
type Plans struct {
	Target []string `json:"target"`
	Shadow []string `json:"shadow"`
}

// Differ reports whether both are known, and are not the same.
func (p *Plans) Differ() bool {
	return p.Target != nil && p.Shadow != nil && !slices.Equal(p.Target, p.Shadow)
}

// Shape is the tally of one shape.
type Shape struct {
	Shape string `json:"shape"`
	Tally
	// Slower is set if it takes clearly longer on the shadow. LostSeconds is how much, over all its statements.
	Slower         bool     `json:"slower"`
	LostSeconds    float64  `json:"lost_seconds"`
	LastDifference *Sample  `json:"last_difference,omitempty"`
	Plans          *Plans   `json:"plans,omitempty"`
	SlowExample    *Example `json:"slow_example,omitempty"`
}

// sums is all that a Report stores.
type sums struct {
	From    time.Time         `json:"from,omitzero"`
	Until   time.Time         `json:"until,omitzero"`
	Total   Tally             `json:"total"`
	Skipped map[string]uint64 `json:"skipped"`
	Shapes  map[string]*Shape `json:"shapes"`
	Notes   []string          `json:"notes,omitempty"`
}

// Report is safe for concurrent use. The zero value is empty.
type Report struct {
	mu   sync.Mutex
	sums sums
}

// Add counts a sample, and reports whether it is its shape's first difference of that kind.
func (r *Report) Add(shape string, sample Sample) (isNews bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.shape(shape, sample.Difference != None)
	r.sums.Total.add(&sample)
	s.add(&sample)
	if r.sums.From.IsZero() || sample.At.Before(r.sums.From) {
		r.sums.From = sample.At
	}
	if sample.At.After(r.sums.Until) {
		r.sums.Until = sample.At
	}
	if sample.Difference == None {
		return false
	}
	s.LastDifference = new(sample)
	return s.Differences[sample.Difference] == 1
}

func (r *Report) shape(text string, differs bool) *Shape {
	room := maxShapes
	if differs {
		room *= 2
	}
	if r.sums.Shapes[text] == nil && len(r.sums.Shapes) >= room {
		text = otherShapes
	}
	if r.sums.Shapes == nil {
		r.sums.Shapes = map[string]*Shape{}
	}
	if r.sums.Shapes[text] == nil {
		r.sums.Shapes[text] = &Shape{Shape: text}
	}
	return r.sums.Shapes[text]
}

// Skip counts a statement that is left out.
func (r *Report) Skip(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	count(&r.sums.Skipped, reason, 1)
}

// Note adds a sentence that a reader must know in order to weigh the verdict.
func (r *Report) Note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.sums.Notes) < maxNotes && !slices.Contains(r.sums.Notes, text) {
		r.sums.Notes = append(r.sums.Notes, text)
	}
}

// Explain gives a shape its plans, and a statement that was slow, which may be nil.
func (r *Report) Explain(shape string, plans Plans, example *Example) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.sums.Shapes[shape]; s != nil {
		s.Plans, s.SlowExample = &plans, example
	}
}

// DropExamples removes the statements and values that an earlier run was asked to keep.
func (r *Report) DropExamples() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.sums.Shapes {
		s.SlowExample = nil
		if s.LastDifference != nil {
			s.LastDifference.Example = nil
		}
	}
}

// Totals returns the tally of all shapes, and the statements that were left out, by reason.
func (r *Report) Totals() (Tally, map[string]uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sums.Total.finished(), maps.Clone(r.sums.Skipped)
}

// MarshalJSON returns the stored form.
func (r *Report) MarshalJSON() ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return json.Marshal(&r.sums)
}

// UnmarshalJSON reads the stored form.
func (r *Report) UnmarshalJSON(text []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := json.Unmarshal(text, &r.sums)
	maps.DeleteFunc(r.sums.Shapes, func(_ string, s *Shape) bool { return s == nil })
	return err
}

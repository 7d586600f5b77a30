// Package report adds up how the shadow's outcomes and latencies compare with the target's, by statement shape.
package report

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// maxShapes bounds the report. As many again are admitted if they differ.
	maxShapes   = 1000
	otherShapes = "(other shapes)"
)

// Difference is a way in which a statement's two outcomes differ.
type Difference string

// The differences. A statement has at most one, the first that applies.
const (
	None         Difference = ""
	Unknown      Difference = "unknown" // the target's answer was lost, so the statement was not mirrored
	Refused      Difference = "refused" // by the proxy, on the way to the shadow
	ErrorNumber  Difference = "error"
	AffectedRows Difference = "affected_rows"
	InsertID     Difference = "insert_id"
	Results      Difference = "results"
)

// Differences lists all but None.
var Differences = []Difference{Unknown, Refused, ErrorNumber, AffectedRows, InsertID, Results}

// Outcome is how a statement ended on one side. What is shown of it holds no value from a row.
type Outcome struct {
	Error        uint16 `json:"error"`
	Refusal      string `json:"refusal,omitempty"` // the proxy's own message
	AffectedRows uint64 `json:"affected_rows"`
	Rows         uint64 `json:"rows,omitempty"` // counted only if results are compared

	InsertID uint64        `json:"-"`
	Hash     uint64        `json:"-"` // of the rows, in any order
	Elapsed  time.Duration `json:"-"`
}

// Sample is one statement.
type Sample struct {
	At         time.Time  `json:"at"`
	Difference Difference `json:"kind"`
	Target     Outcome    `json:"target"`
	Shadow     Outcome    `json:"shadow"`
	// Unordered is set if the target may have committed it in another order than the shadow has.
	Unordered bool `json:"-"`
}

// Latency is in seconds.
type Latency struct {
	Mean float64 `json:"mean"`
	Max  float64 `json:"max"`
}

func (l *Latency) add(elapsed time.Duration, count uint64) {
	l.Mean += (elapsed.Seconds() - l.Mean) / float64(count)
	l.Max = max(l.Max, elapsed.Seconds())
}

// Tally is the sum of some samples.
type Tally struct {
	Statements  uint64                `json:"statements"`
	Differences map[Difference]uint64 `json:"differences"`
	Unordered   uint64                `json:"unordered"`
	Target      Latency               `json:"target_seconds"`
	Shadow      Latency               `json:"shadow_seconds"`
}

func (t *Tally) add(sample *Sample) {
	t.Statements++
	t.Target.add(sample.Target.Elapsed, t.Statements)
	t.Shadow.add(sample.Shadow.Elapsed, t.Statements)
	if sample.Unordered {
		t.Unordered++
	}
	if sample.Difference != None {
		t.Differences[sample.Difference]++
	}
}

func (t *Tally) differing() (count uint64) {
	for _, n := range t.Differences {
		count += n
	}
	return count
}

// Shape is the tally of one shape.
type Shape struct {
	Shape string `json:"shape"`
	Tally
	LastDifference *Sample `json:"last_difference,omitempty"`
}

// Report is safe for concurrent use.
type Report struct {
	mu     sync.Mutex
	total  Tally
	shapes map[string]*Shape
}

// New returns an empty report.
func New() *Report { return &Report{total: newTally(), shapes: map[string]*Shape{}} }

func newTally() Tally { return Tally{Differences: map[Difference]uint64{}} }

// Add counts a sample, and reports whether it is its shape's first difference of that kind.
func (r *Report) Add(shape string, sample Sample) (isNews bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	room := maxShapes
	if sample.Difference != None {
		room *= 2
	}
	if r.shapes[shape] == nil && len(r.shapes) >= room {
		shape = otherShapes
	}
	s := r.shapes[shape]
	if s == nil {
		s = &Shape{Shape: shape, Tally: newTally()}
		r.shapes[shape] = s
	}
	r.total.add(&sample)
	s.add(&sample)
	if sample.Difference != None {
		s.LastDifference = new(sample)
	}
	return s.Differences[sample.Difference] == 1
}

// Total returns the tally of all shapes.
func (r *Report) Total() Tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	total := r.total
	total.Differences = maps.Clone(total.Differences)
	return total
}

// Shapes returns those that differ most first, and then the most frequent.
func (r *Report) Shapes() []Shape {
	r.mu.Lock()
	shapes := make([]Shape, 0, len(r.shapes))
	for _, s := range r.shapes {
		copied := *s
		copied.Differences = maps.Clone(s.Differences)
		shapes = append(shapes, copied)
	}
	r.mu.Unlock()
	slices.SortFunc(shapes, func(a, b Shape) int {
		return cmp.Or(cmp.Compare(b.differing(), a.differing()), cmp.Compare(b.Statements, a.Statements), cmp.Compare(a.Shape, b.Shape))
	})
	return shapes
}

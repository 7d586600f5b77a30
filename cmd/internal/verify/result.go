package verify

import (
	"cmp"
	"slices"

	"github.com/tableroute/tableroute/routing"
)

// Result is the outcome for one source table or view.
type Result struct {
	Source, Target routing.Name
	View           bool     // only its existence and column names are compared
	Problem        string   // why the rows were not compared, or not all of them
	TargetOnly     []string // columns that only the target has
	Notes          []string // differences of keys and types, which are no finding
	Tally

	tag        string // marks its rows in a merged table
	policy     routing.Policy
	allowExtra bool
	estimate   int64
}

// OK reports whether there is no finding.
func (r *Result) OK() bool { return r.Problem == "" && r.Findings() == 0 }

// Findings returns how many rows are wrong, whether or not Differences names them.
func (r *Result) Findings() int64 {
	if r.allowExtra {
		return r.Count[Missing] + r.Count[Changed]
	}
	return r.Count[Missing] + r.Count[Changed] + r.Count[Extra]
}

// Kind is a way in which a row can differ.
type Kind int

// The kinds of difference, seen from the target.
const (
	Missing Kind = iota
	Changed
	Extra
	Unsettled // it kept changing, so that it was never seen to agree; this is no finding
)

func (k Kind) String() string { return [...]string{"missing", "changed", "extra", "unsettled"}[k] }

// MarshalText gives the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// Difference is one row that differs.
type Difference struct {
	Kind    Kind     `json:"kind"`
	Key     string   `json:"key"`               // "id=7", or the row's values in a table without a key
	Columns []string `json:"columns,omitempty"` // those that changed
}

// Tally is what was found in a chunk or a table.
type Tally struct {
	Rows        int64    // in the source
	Count       [4]int64 // by Kind
	Superseded  int64    // rows of a shared table in which a conflict has kept another origin's change
	Differences []Difference
}

// keep holds on to the first differences in a fixed order, so that a report does not depend on timing.
func (t *Tally) keep(d Difference, limit int) {
	at, _ := slices.BinarySearchFunc(t.Differences, d, func(a, b Difference) int {
		// Shorter keys come first, which puts numbers in order.
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(len(a.Key), len(b.Key)), cmp.Compare(a.Key, b.Key))
	})
	if at < limit {
		t.Differences = slices.Insert(t.Differences, at, d)
		t.Differences = t.Differences[:min(len(t.Differences), limit)]
	}
}

func (t *Tally) merge(other Tally, limit int) {
	t.Rows += other.Rows
	t.Superseded += other.Superseded
	for kind, count := range other.Count {
		t.Count[kind] += count
	}
	for _, d := range other.Differences {
		t.keep(d, limit)
	}
}

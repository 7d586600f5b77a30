// Package shapestats counts statements by shape, in bounded memory. A shape is a statement with ? for each value.
package shapestats

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Capacity is the most shapes that a Table holds. When it is full, it forgets at least half of them.
const Capacity = 1024

// Table is safe for concurrent use, and takes no lock for a shape that it knows. The zero value is empty.
type Table struct {
	byShape sync.Map // of string to *counters

	mu      sync.Mutex
	entries []*counters
}

type counters struct {
	shape          string
	count, errors  atomic.Uint64
	total, longest atomic.Int64 // nanoseconds
	countAtPrune   uint64       // guarded by Table.mu
}

// Record counts statements of one shape that took elapsed together.
func (t *Table) Record(shape string, count int, failed bool, elapsed time.Duration) {
	c := t.find(shape)
	c.count.Add(uint64(count))
	c.total.Add(int64(elapsed))
	if failed {
		c.errors.Add(1)
	}
	each := int64(elapsed) / int64(count)
	for longest := c.longest.Load(); each > longest; longest = c.longest.Load() {
		c.longest.CompareAndSwap(longest, each)
	}
}

func (t *Table) find(shape string) *counters {
	if known, ok := t.byShape.Load(shape); ok {
		return known.(*counters)
	}
	return t.add(shape)
}

func (t *Table) add(shape string) *counters {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known, ok := t.byShape.Load(shape); ok {
		return known.(*counters)
	}
	if len(t.entries) == Capacity {
		t.prune()
	}
	c := &counters{shape: shape}
	t.entries = append(t.entries, c)
	t.byShape.Store(shape, c)
	return c
}

// prune keeps the shapes that ran most often since the last time, and the slowest of the others.
func (t *Table) prune() {
	const kept = Capacity / 4
	type ranked struct { // the counters go on changing, so a copy is sorted
		entry  *counters
		recent uint64
		mean   float64
	}
	all := make([]ranked, len(t.entries))
	for i, c := range t.entries {
		now := c.snapshot()
		all[i], c.countAtPrune = ranked{c, now.Count - c.countAtPrune, now.MeanSeconds}, now.Count
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Compare(b.recent, a.recent) })
	slices.SortFunc(all[kept:], func(a, b ranked) int { return cmp.Compare(b.mean, a.mean) })
	t.entries = make([]*counters, 0, Capacity)
	for i, r := range all {
		if i < 2*kept {
			t.entries = append(t.entries, r.entry)
		} else {
			t.byShape.Delete(r.entry.shape)
		}
	}
}

// Shape is what has been counted for one shape since the table last took it in.
type Shape struct {
	Shape        string  `json:"shape"`
	Count        uint64  `json:"count"`
	Errors       uint64  `json:"errors"`
	TotalSeconds float64 `json:"total_seconds"`
	MeanSeconds  float64 `json:"mean_seconds"`
	MaxSeconds   float64 `json:"max_seconds"`
}

func (c *counters) snapshot() Shape {
	s := Shape{
		Shape: c.shape, Count: c.count.Load(), Errors: c.errors.Load(),
		TotalSeconds: time.Duration(c.total.Load()).Seconds(), MaxSeconds: time.Duration(c.longest.Load()).Seconds(),
	}
	s.MeanSeconds = s.TotalSeconds / float64(max(s.Count, 1))
	return s
}

// Report lists shapes by their count, and by their mean time, from the highest down.
type Report struct {
	Busiest []Shape `json:"busiest"`
	Slowest []Shape `json:"slowest"`
}

// Report returns up to limit shapes in each list.
func (t *Table) Report(limit int) Report {
	t.mu.Lock()
	all := make([]Shape, len(t.entries))
	for i, c := range t.entries {
		all[i] = c.snapshot()
	}
	t.mu.Unlock()
	top := func(order func(a, b Shape) int) []Shape {
		slices.SortStableFunc(all, order)
		return append([]Shape{}, all[:min(limit, len(all))]...)
	}
	return Report{
		Busiest: top(func(a, b Shape) int { return cmp.Compare(b.Count, a.Count) }),
		Slowest: top(func(a, b Shape) int { return cmp.Compare(b.MeanSeconds, a.MeanSeconds) }),
	}
}

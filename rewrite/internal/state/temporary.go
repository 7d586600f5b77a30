package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/routing"
)

// Temporaries is what a connection knows of its temporary tables, which claim
// nothing and are never filtered. Stored programs and failed statements create
// and drop them unseen, so where it matters the target has the last word.
type Temporaries struct {
	// Unseen is set once a program has run, and may have created more.
	Unseen  bool
	sources map[routing.Name]routing.Name // by target
}

// Len returns the number of known tables.
func (t *Temporaries) Len() int { return len(t.sources) }

// Sources lists their source names, in order.
func (t *Temporaries) Sources() []routing.Name {
	return slices.SortedFunc(maps.Values(t.sources), func(a, b routing.Name) int {
		return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Table, b.Table))
	})
}

// Add notes a table.
func (t *Temporaries) Add(source, target routing.Name) {
	if t.sources == nil {
		t.sources = map[routing.Name]routing.Name{}
	}
	t.sources[target] = source
}

// Remove forgets a table.
func (t *Temporaries) Remove(target routing.Name) { delete(t.sources, target) }

// Clear forgets all tables.
func (t *Temporaries) Clear() { clear(t.sources) }

// Has reports whether a temporary table was last seen under an object's target name.
func (t *Temporaries) Has(kind routing.Kind, target routing.Name) bool {
	_, ok := t.sources[target]
	return ok && kind == routing.KindTable
}

// Check refuses a name that would reach another source's temporary table.
func (t *Temporaries) Check(kind routing.Kind, source, target routing.Name) error {
	if t.Has(kind, target) && t.sources[target] != source {
		return refusal.SameTarget(t.sources[target], source, target)
	}
	return nil
}

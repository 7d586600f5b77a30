package apply

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// group is changes to one table that are written together: first the removals, then the rows.
// In that order no unique key can see two rows that the source never had at once.
type group struct {
	plan *TablePlan
	*entries
}

// entries are pooled, so that memory follows the size of a batch and not the number of tables.
type entries struct {
	list  []entry
	byKey map[uint64]int // from the hash of a key to its place in list
}

var entriesPool = sync.Pool{New: func() any { return &entries{byKey: map[uint64]int{}} }}

// entry is what a group does to one key, or an inserted row that needs none.
type entry struct {
	key    span
	first  *row // the change that touched it first
	last   *row // the change that gave its last image; nil if it is removed
	before presence
	kept   bool // the row that the target has goes to the history, because of first
}

// presence says whether the target has a row before a group is written.
type presence uint8

const (
	maybe presence = iota
	there
	notThere
)

func (g *group) release() {
	if g.entries != nil {
		g.empty()
		entriesPool.Put(g.entries)
	}
	*g = group{}
}

func (g *group) empty() {
	if len(g.list) < 64 && cap(g.list) > 1024 {
		g.byKey = map[uint64]int{} // clearing takes as long as the map has ever been large
		g.list = nil
	}
	clear(g.byKey)
	clear(g.list)
	g.list = g.list[:0]
}

func (w *rowWriter) join(r *row) error {
	g := &r.table.pending
	if g.entries == nil {
		g.entries, w.groups = entriesPool.Get().(*entries), append(w.groups, g)
	}
	if g.plan != r.plan {
		if err := w.flush(g); err != nil {
			return err
		}
		g.plan = r.plan
	}
	switch {
	case r.op == Delete:
		return w.touch(g, r, r.oldKey, there, nil)
	case r.op == Update && w.batch.sameText(r.oldKey, r.newKey):
		return w.touch(g, r, r.oldKey, there, r)
	case r.op == Update:
		if err := w.touch(g, r, r.oldKey, there, nil); err != nil {
			return err
		}
	case r.newKey.absent():
		g.list = append(g.list, entry{first: r, last: r, before: notThere})
		return nil
	}
	return w.touch(g, r, r.newKey, notThere, r)
}

// touch records that a change expects a key to be there or not, and leaves it with an image or removed.
func (w *rowWriter) touch(g *group, r *row, key span, expects presence, image *row) error {
	keeps := r.event != "" && expects == there
	hash := xxhash.Sum64(w.batch.bytes(key))
	if at, known := g.byKey[hash]; known {
		e := &g.list[at]
		// A change that contradicts the group is left for the target to refuse.
		follows := r.idempotent || (e.last != nil) == (expects == there)
		// A history, a trigger and the columns that the source does not give must all see the row in between.
		hidden := !keeps && !r.table.triggered && (g.plan.complete || e.last != nil)
		if follows && hidden && w.batch.sameText(e.key, key) {
			e.last = image
			return nil
		}
		if err := w.flush(g); err != nil {
			return err
		}
	}
	if r.idempotent {
		expects = maybe
	}
	g.byKey[hash] = len(g.list)
	g.list = append(g.list, entry{key: key, first: r, last: image, before: expects, kept: keeps})
	return nil
}

// flush writes a group and empties it.
func (w *rowWriter) flush(g *group) error {
	if g.entries == nil || len(g.list) == 0 {
		return nil
	}
	defer g.empty()
	if len(g.byKey) == len(g.list) && !g.plan.table.triggered {
		// The target's pages are then visited in order, and writers that share a table lock its rows alike.
		slices.SortFunc(g.list, func(x, y entry) int {
			a, b := w.batch.bytes(x.key), w.batch.bytes(y.key)
			return cmp.Or(cmp.Compare(len(a), len(b)), bytes.Compare(a, b))
		})
	}
	if g.plan.table.history != nil {
		if err := w.keepRows(g); err != nil {
			return err
		}
	}
	upserts := g.plan.upsert != ""
	removed := func(e *entry) bool { return e.before != notThere && (e.last == nil || !upserts) }
	if err := w.remove(g, removed); err != nil {
		return err
	}
	if upserts {
		if err := w.insert(g, g.plan.upsert, func(e *entry) bool { return e.before != notThere }); err != nil {
			return err
		}
	}
	return w.insert(g, "", func(e *entry) bool { return e.before == notThere || !upserts })
}

// maxKeys bounds the keys in one condition. With more, a server may give up on the index.
const maxKeys = 900

func (w *rowWriter) remove(g *group, chosen func(*entry) bool) error {
	s := w.script
	for rest := g.list; len(rest) > 0; {
		var expected expectation
		for ; len(rest) > 0 && expected.most < maxKeys && !s.full(); rest = rest[1:] {
			e := &rest[0]
			if !chosen(e) {
				continue
			}
			if expected.most == 0 {
				expected.row = e.first
				s.write("DELETE FROM ", g.plan.table.quoted)
			}
			w.writeKey(g.plan, e.key, expected.most == 0)
			expected.most++
			if e.before == there {
				expected.least++
			}
		}
		if expected.most > 0 {
			s.write(")")
			if err := s.add(expected); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeKey writes one key of a WHERE clause for several, which then lacks its last parenthesis.
func (w *rowWriter) writeKey(p *TablePlan, key span, first bool) {
	s := w.script
	switch single := len(p.key) == 1; {
	case first && single:
		s.write(" WHERE ", p.table.own, p.columns[p.key[0]].quoted, " IN (")
	case first:
		s.write(" WHERE ", p.table.own, "(")
	case single:
		s.write(",")
	default:
		s.write(" OR ")
	}
	s.text = append(s.text, w.batch.bytes(key)...)
}

func (w *rowWriter) insert(g *group, suffix string, chosen func(*entry) bool) error {
	s := w.script
	for rest := g.list; len(rest) > 0; {
		var only *entry
		expected, count := anyRows(nil), 0
		for ; len(rest) > 0; rest = rest[1:] {
			e := &rest[0]
			if e.last == nil || !chosen(e) {
				continue
			}
			values := w.batch.bytes(e.last.values)
			if count > 0 && !s.hasRoomFor(values) {
				break
			}
			if count == 0 {
				only, expected.row = e, e.last
				s.write(g.plan.insert)
			} else {
				s.write(",")
			}
			s.text = append(s.text, values...)
			count++
			if e.before == there && suffix != "" {
				expected.existing++
			}
		}
		if count == 0 {
			return nil
		}
		s.write(suffix)
		if count == 1 && expected.existing == 1 {
			// The answer to an upsert of one row does not say whether the row was there.
			s.text, expected = s.text[:s.start], oneRow(only.last)
			w.writeUpdate(only.last, true)
			s.write(" WHERE ", g.plan.table.own)
			s.text = w.batch.appendKey(s.text, g.plan, only.key)
		}
		if err := s.add(expected); err != nil {
			return err
		}
	}
	return nil
}

package routing

import (
	"slices"
	"strings"
)

// Reference is a table that a view, a stored program or a foreign key names. The target keeps such a
// name after the table is gone, and would follow it to whatever another source puts there.
type Reference struct{ Source, Target Name }

// references is a list that can be compared. No name holds a NUL.
type references string

const namesInReference = 4

// Refer records that the entry's object names a table.
func (e *Entry) Refer(to ...Reference) {
	all := slices.Concat(e.references.list(), to)
	seen := make(map[Reference]bool, len(all))
	var names []string
	for _, r := range all {
		if !seen[r] {
			seen[r] = true
			names = append(names, r.Source.Schema, r.Source.Table, r.Target.Schema, r.Target.Table)
		}
	}
	e.references = references(strings.Join(names, "\x00"))
}

func (r references) list() (list []Reference) {
	for n := range slices.Chunk(strings.Split(string(r), "\x00"), namesInReference) {
		if len(n) == namesInReference {
			list = append(list, Reference{Name{n[0], n[1]}, Name{n[2], n[3]}})
		}
	}
	return list
}

// Referrers returns the committed entries that name a target but mean another source than the given one,
// each with that source.
func (l *Ledger) Referrers(table Reference) map[Entry]Name {
	l.mu.RLock()
	defer l.mu.RUnlock()
	referrers := map[Entry]Name{}
	for _, c := range l.book.byReference[table.Target] {
		for _, r := range c.references.list() {
			if r.Target == table.Target &&
				!l.wanted(KindTable, table.Source, table.Target).tolerates(l.referred(c, r)) {
				referrers[c.Entry] = r.Source
			}
		}
	}
	return referrers
}

// referred returns the entry that one of a claim's references stands for.
func (l *Ledger) referred(c *claim, r Reference) *Entry {
	e := l.wanted(KindTable, r.Source, r.Target)
	e.Origin = c.Origin
	return e
}

// TablesNaming returns the committed entries of the tables whose foreign keys have named a parent.
func (l *Ledger) TablesNaming(parent Reference) (tables []Entry) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, c := range l.book.byReference[parent.Target] {
		if c.Kind == KindTable && !c.View && c.Origin == l.Origin() && slices.Contains(c.references.list(), parent) {
			tables = append(tables, c.Entry)
		}
	}
	return tables
}

package routing

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// Owner returns the entry that holds a target, or that a statement in flight is about to create or drop.
// It may be another origin's, a history, or one of several that share the target; see [Ledger.IsPrivate].
func (l *Ledger) Owner(kind Kind, target Name) (Entry, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if holders := l.book.holders(objectOf(kind, target)); len(holders) > 0 {
		ours := slices.IndexFunc(holders, func(c *claim) bool { return c.Origin == l.Origin() })
		return holders[max(ours, 0)].Entry, true
	}
	for _, m := range l.book.mentions[objectOf(kind, target)] {
		if !m.intent.isAbandoned() || m.intent.handsOver {
			return *m.Entry, true
		}
	}
	return Entry{}, false
}

// EntryOf returns the entry by which a source holds a target, or by which a statement in flight is about to.
func (l *Ledger) EntryOf(kind Kind, source, target Name) (Entry, bool) {
	wanted := l.wanted(kind, source, target)
	l.mu.RLock()
	defer l.mu.RUnlock()
	if c := l.book.claimOf(wanted); c != nil {
		return c.Entry, true
	}
	for _, m := range l.book.mentions[wanted.target()] {
		if m.source() == wanted.source() && !m.intent.isAbandoned() {
			return *m.Entry, true
		}
	}
	return Entry{}, false
}

// Check reports whether source has a committed claim on target. If another source holds the target,
// or a crash left its owner in doubt, the error is a [*ConflictError].
func (l *Ledger) Check(kind Kind, source, target Name) (owned bool, err error) {
	wanted := l.wanted(kind, source, target)
	l.mu.RLock()
	defer l.mu.RUnlock()
	if err := l.book.conflictInFlight(wanted); err != nil {
		return false, err
	}
	if c := l.book.rival(wanted); c != nil {
		return false, conflict(&c.Entry, wanted)
	}
	c := l.book.claims[wanted.slot()]
	return c != nil && c.unsure.IsZero(), nil
}

// conflictInFlight refuses a target that a pending statement may leave with another source.
func (b *book) conflictInFlight(wanted *Entry) error {
	for _, m := range b.mentions[wanted.target()] {
		if m.intent.inDoubt() || !m.tolerates(wanted) {
			err := conflict(m.Entry, wanted)
			err.inDoubt = m.intent.inDoubt()
			return err
		}
	}
	return nil
}

// Find returns the committed entry of a source object; of several, the latest.
func (l *Ledger) Find(kind Kind, source Name) (Entry, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	claims := l.book.bySource[owner{origin: l.Origin(), object: objectOf(kind, source)}]
	if len(claims) == 0 {
		return Entry{}, false
	}
	return slices.MaxFunc(claims, func(a, b *claim) int { return cmp.Compare(a.version, b.version) }).Entry, true
}

// OwnedBy returns the committed entries of a source schema, by kind and target.
// These go when the schema is dropped, so histories and shared tables are not among them.
func (l *Ledger) OwnedBy(sourceSchema string) []Entry {
	return slices.DeleteFunc(l.entriesIn(sourceSchema), func(e Entry) bool { return !e.isPrivate() })
}

// SharedBy returns the entries of a source schema's tables that share their targets, by target.
func (l *Ledger) SharedBy(sourceSchema string) []Entry {
	return slices.DeleteFunc(l.entriesIn(sourceSchema), func(e Entry) bool {
		return e.Sharing == Exclusive || e.History
	})
}

func (l *Ledger) entriesIn(schema string) []Entry {
	key := sourceSchema{l.Origin(), schema}
	return sortEntries(view(l, func(b *book) []Entry { return entriesOf(maps.Keys(b.bySourceSchema[key])) }))
}

// Holders returns the committed entries of a target table, of every origin. There are several if they share it.
func (l *Ledger) Holders(target Name) []Entry {
	key := objectOf(KindTable, target)
	return sortEntries(view(l, func(b *book) []Entry { return entriesOf(slices.Values(b.holders(key))) }))
}

// Children returns the committed triggers and constraints of a source table, by kind and target.
func (l *Ledger) Children(sourceTable Name) []Entry {
	key := owner{origin: l.Origin(), object: objectOf(KindTable, sourceTable)}
	return sortEntries(view(l, func(b *book) []Entry { return entriesOf(slices.Values(b.byParent[key])) }))
}

// Entries returns every committed entry, of every origin, by kind and target.
func (l *Ledger) Entries() []Entry {
	return sortEntries(view(l, func(b *book) []Entry { return entriesOf(maps.Values(b.claims)) }))
}

func entriesOf(claims iter.Seq[*claim]) []Entry {
	var entries []Entry
	for c := range claims {
		entries = append(entries, c.Entry)
	}
	return entries
}

// Schema returns the record of a source schema.
func (l *Ledger) Schema(source string) (SchemaRecord, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	schema, found := l.book.schemas[sourceSchema{l.Origin(), source}]
	return schema.clone(), found
}

// Schemas returns the records of all source schemas, by name.
func (l *Ledger) Schemas() []SchemaRecord {
	return view(l, func(b *book) (schemas []SchemaRecord) {
		for source, record := range b.schemas {
			if source.origin == l.Origin() {
				schemas = append(schemas, record.clone())
			}
		}
		slices.SortFunc(schemas, func(a, b SchemaRecord) int { return cmp.Compare(a.Source, b.Source) })
		return schemas
	})
}

// Users returns, sorted, the source schemas that have a record or an entry in a target schema.
func (l *Ledger) Users(targetSchema string) (sources []string) {
	for _, u := range view(l, func(b *book) []user { return b.usersOf(targetSchema) }) {
		if u.schema.origin == l.Origin() && u.private {
			sources = append(sources, u.schema.name)
		}
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}

// UsedByOthers reports whether a target schema holds anything that would outlast a source schema:
// another schema's objects or record, another origin's, a history or a shared table.
func (l *Ledger) UsedByOthers(source, targetSchema string) bool {
	self := user{sourceSchema{l.Origin(), source}, true}
	return view(l, func(b *book) bool {
		users := b.users[targetSchema]
		return len(users) > 1 || len(users) == 1 && users[self] == 0
	})
}

func (b *book) usersOf(targetSchema string) []user {
	return slices.Collect(maps.Keys(b.users[targetSchema]))
}

package routing

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// Owner returns the entry that holds a target, or that a statement in flight is about to create or drop.
func (l *Ledger) Owner(kind Kind, target Name) (Entry, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if c := l.book.claims[objectOf(kind, target)]; c != nil {
		return c.Entry, true
	}
	if mentions := l.book.mentions[objectOf(kind, target)]; len(mentions) > 0 {
		return *mentions[0].Entry, true
	}
	return Entry{}, false
}

// Check reports whether source has a committed claim on target. If another source holds the target,
// or a crash left its owner in doubt, the error is a [*ConflictError].
func (l *Ledger) Check(kind Kind, source, target Name) (owned bool, err error) {
	wanted := Entry{Kind: kind, Source: source, Target: target}
	l.mu.RLock()
	defer l.mu.RUnlock()
	if err := l.book.conflictInFlight(&wanted); err != nil {
		return false, err
	}
	c := l.book.claims[wanted.target()]
	if c != nil && c.source() != wanted.source() {
		return false, &ConflictError{Holder: c.Entry, Wanted: source}
	}
	return c != nil && c.unsure.IsZero(), nil
}

// conflictInFlight refuses a target that a pending statement may leave with another source.
func (b *book) conflictInFlight(wanted *Entry) error {
	for _, m := range b.mentions[wanted.target()] {
		if m.intent.inDoubt() || m.source() != wanted.source() {
			return &ConflictError{Holder: *m.Entry, Wanted: wanted.Source, inDoubt: m.intent.inDoubt()}
		}
	}
	return nil
}

// Find returns the committed entry of a source object; of several, the latest.
func (l *Ledger) Find(kind Kind, source Name) (Entry, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	claims := l.book.bySource[objectOf(kind, source)]
	if len(claims) == 0 {
		return Entry{}, false
	}
	return slices.MaxFunc(claims, func(a, b *claim) int { return cmp.Compare(a.version, b.version) }).Entry, true
}

// OwnedBy returns the committed entries of a source schema, by kind and target.
func (l *Ledger) OwnedBy(sourceSchema string) []Entry {
	return sortEntries(view(l, func(b *book) []Entry { return entriesOf(maps.Keys(b.bySourceSchema[sourceSchema])) }))
}

// Children returns the committed triggers and constraints of a source table, by kind and target.
func (l *Ledger) Children(sourceTable Name) []Entry {
	return sortEntries(view(l, func(b *book) []Entry { return entriesOf(slices.Values(b.byParent[sourceTable])) }))
}

// Entries returns every committed entry, by kind and target.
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
	schema, found := l.book.schemas[source]
	return schema.clone(), found
}

// Schemas returns the records of all source schemas, by name.
func (l *Ledger) Schemas() []SchemaRecord {
	return view(l, func(b *book) (schemas []SchemaRecord) {
		for _, source := range slices.Sorted(maps.Keys(b.schemas)) {
			schemas = append(schemas, b.schemas[source].clone())
		}
		return schemas
	})
}

// Users returns, sorted, the source schemas that have a record or an entry in a target schema.
func (l *Ledger) Users(targetSchema string) []string {
	return view(l, func(b *book) []string {
		users := slices.Collect(maps.Keys(b.users[targetSchema]))
		for source, schema := range b.schemas {
			if slices.Contains(schema.Targets, targetSchema) {
				users = append(users, source)
			}
		}
		slices.Sort(users)
		return slices.Compact(users)
	})
}

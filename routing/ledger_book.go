package routing

import (
	"maps"
	"slices"
	"time"
)

// book is a ledger's content in memory, with its indexes.
type book struct {
	version uint64
	claims  map[object]*claim // by target
	schemas map[string]SchemaRecord
	intents map[string]*intent

	bySource       multimap[object, *claim]
	byParent       multimap[Name, *claim]
	byReference    multimap[Name, *claim] // by the targets that they name
	bySourceSchema map[string]map[*claim]bool
	users          map[string]map[string]int // the number of claims, by target schema and source schema
	mentions       multimap[object, mention] // what intents say, by target

	// For a shared store:
	peers    map[string]uint64 // the live proxies, and the version that each has seen
	released map[object]*claim // claims that have ended, which another proxy may still believe in
	horizon  uint64            // every live proxy has seen this version
}

// claim is a committed entry.
type claim struct {
	Entry
	version uint64
	// unsure is when we learnt that the statement behind the claim has no known outcome; zero if it succeeded.
	unsure time.Time
	// firstLock is, for an unsure claim, the table that its statement locks first.
	firstLock Name
}

// mention is an entry that an intent claims or releases.
type mention struct {
	*Entry
	intent  *intent
	isClaim bool
}

func newBook() *book {
	return &book{
		claims: map[object]*claim{}, schemas: map[string]SchemaRecord{}, intents: map[string]*intent{},
		bySource: multimap[object, *claim]{}, byParent: multimap[Name, *claim]{}, mentions: multimap[object, mention]{},
		byReference: multimap[Name, *claim]{}, bySourceSchema: map[string]map[*claim]bool{}, users: map[string]map[string]int{}, released: map[object]*claim{},
	}
}

// apply takes in the records of a version, except those that the book has already.
func (b *book) apply(records []record, version uint64) {
	for _, r := range records {
		switch {
		case r.version <= b.version:
		case r.entry != nil:
			b.applyEntry(r)
		case r.intent != nil:
			b.applyIntent(r)
		case r.deleted:
			delete(b.schemas, r.schema.Source)
		default:
			b.schemas[r.schema.Source] = *r.schema
		}
	}
	b.version = max(b.version, version)
}

func (b *book) applyEntry(r record) {
	target, c := r.entry.target(), &claim{Entry: *r.entry, version: r.version}
	if old := b.claims[target]; old != nil {
		b.remove(old)
	}
	if r.deleted {
		b.released[target] = c
		return
	}
	if r.unsure {
		c.unsure, c.firstLock = time.Now(), r.firstLock
	}
	b.add(c)
}

func (b *book) add(c *claim) {
	delete(b.released, c.target())
	b.claims[c.target()] = c
	b.bySource.add(c.source(), c)
	if c.Parent != "" {
		b.byParent.add(c.parent(), c)
	}
	for _, r := range c.references.list() {
		b.byReference.add(r.Target, c)
	}
	inner(b.bySourceSchema, c.Source.Schema)[c] = true
	inner(b.users, c.Target.Schema)[c.Source.Schema]++
}

func (b *book) remove(c *claim) {
	delete(b.claims, c.target())
	b.bySource.remove(c.source(), c)
	b.byParent.remove(c.parent(), c)
	for _, r := range c.references.list() {
		b.byReference.remove(r.Target, c)
	}
	deleteInner(b.bySourceSchema, c.Source.Schema, c)
	if b.users[c.Target.Schema][c.Source.Schema]--; b.users[c.Target.Schema][c.Source.Schema] == 0 {
		deleteInner(b.users, c.Target.Schema, c.Source.Schema)
	}
}

func (b *book) applyIntent(r record) {
	if old := b.intents[r.intent.id]; old != nil {
		delete(b.intents, old.id)
		for _, m := range old.mentions() {
			b.mentions.remove(m.target(), m)
		}
	}
	if !r.deleted {
		in := *r.intent
		in.version, in.noticed = r.version, time.Now()
		b.intents[in.id] = &in
		for _, m := range in.mentions() {
			b.mentions.add(m.target(), m)
		}
	}
}

func (b *book) forgetReleases(horizon uint64) {
	if horizon > b.horizon {
		b.horizon = horizon
		maps.DeleteFunc(b.released, func(_ object, c *claim) bool { return c.version <= horizon })
	}
}

type multimap[K, V comparable] map[K][]V

func (m multimap[K, V]) add(key K, value V) { m[key] = append(m[key], value) }

func (m multimap[K, V]) remove(key K, value V) {
	if rest := slices.DeleteFunc(m[key], func(v V) bool { return v == value }); len(rest) > 0 {
		m[key] = rest
	} else {
		delete(m, key)
	}
}

func inner[K comparable, V any](outer map[string]map[K]V, key string) map[K]V {
	if outer[key] == nil {
		outer[key] = map[K]V{}
	}
	return outer[key]
}

func deleteInner[K comparable, V any](outer map[string]map[K]V, key string, innerKey K) {
	if delete(outer[key], innerKey); len(outer[key]) == 0 {
		delete(outer, key)
	}
}

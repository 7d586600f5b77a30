package routing

import (
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tableroute/tableroute/routing/internal/store"
)

// book is a ledger's content in memory, with its indexes.
type book struct {
	version uint64
	claims  map[slot]*claim
	schemas map[sourceSchema]SchemaRecord
	intents map[string]*intent

	members          multimap[object, *claim] // of the targets that sources share
	bySource         multimap[owner, *claim]
	byParent         multimap[owner, *claim]
	byReference      multimap[Name, *claim] // by the targets that they name
	bySourceSchema   map[sourceSchema]map[*claim]bool
	users            map[string]map[user]int   // the number of claims and schema records, by target schema
	mentions         multimap[object, mention] // what intents say, by target
	mentionsBySource multimap[owner, mention]

	// For a shared store:
	peers    map[string]uint64 // the live proxies, and the version that each has seen
	released map[object]*claim // claims that have ended, which another proxy may still believe in
	horizon  uint64            // every live proxy has seen this version
	stamp    stamp             // the latest
}

// stamp is a record that marks one write to a shared store; see [store.Position].
type stamp struct {
	key     store.Key
	version uint64
}

// stampPrefix starts the id of a stamp, which is stored as an intent that has ended.
const stampPrefix = "stamp "

func newStamp() record { return (&intent{id: stampPrefix + rand.Text()}).ending() }

func (b *book) position() store.Position {
	return store.Position{Version: b.version, Stamp: b.stamp.key}
}

// user is a source schema with claims in a target schema.
type user struct {
	schema  sourceSchema
	private bool // see Entry.isPrivate
}

func (e *Entry) user() user { return user{e.schema(), e.isPrivate()} }

// claim is a committed entry.
type claim struct {
	Entry
	version uint64
	// unsure is when we learnt that the statement behind the claim has no known outcome; zero if it succeeded.
	unsure time.Time
	// firstLock is, for an unsure claim, the table that its statement locks first.
	firstLock Name
	// watched is set for an unsure claim whose statement's connection is known, so that its end is not guessed.
	watched bool
}

// mention is an entry that an intent claims or releases.
type mention struct {
	*Entry
	intent  *intent
	isClaim bool
}

func newBook() *book {
	return &book{
		claims: map[slot]*claim{}, schemas: map[sourceSchema]SchemaRecord{}, intents: map[string]*intent{},
		members: multimap[object, *claim]{}, bySource: multimap[owner, *claim]{}, byParent: multimap[owner, *claim]{},
		byReference: multimap[Name, *claim]{}, bySourceSchema: map[sourceSchema]map[*claim]bool{},
		users: map[string]map[user]int{}, mentions: multimap[object, mention]{}, released: map[object]*claim{},
		mentionsBySource: multimap[owner, mention]{},
	}
}

// holders returns the committed claims on a target.
func (b *book) holders(target object) []*claim {
	if c := b.claims[slot{target: target}]; c != nil {
		return append([]*claim{c}, b.members[target]...)
	}
	return b.members[target]
}

// claimOf returns the committed claim that an entry's source has on its target, or nil.
func (b *book) claimOf(e *Entry) *claim {
	for _, c := range b.bySource[e.source()] {
		if c.target() == e.target() {
			return c
		}
	}
	return nil
}

// rival returns a committed claim that cannot hold its target together with an entry, or nil.
func (b *book) rival(e *Entry) *claim {
	if c := b.claims[slot{target: e.target()}]; c != nil && !c.tolerates(e) {
		return c
	}
	for _, c := range b.members[e.target()] {
		if !c.tolerates(e) {
			return c
		}
	}
	return nil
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
		default:
			b.applySchema(r)
		}
	}
	b.version = max(b.version, version)
}

func (b *book) applySchema(r record) {
	key := r.schema.key()
	for _, target := range b.schemas[key].Targets {
		b.countUser(target, user{key, true}, -1)
	}
	delete(b.schemas, key)
	if !r.deleted {
		b.schemas[key] = *r.schema
		for _, target := range r.schema.Targets {
			b.countUser(target, user{key, true}, +1)
		}
	}
}

func (b *book) countUser(targetSchema string, u user, change int) {
	inner(b.users, targetSchema)[u] += change
	if b.users[targetSchema][u] == 0 {
		deleteInner(b.users, targetSchema, u)
	}
}

func (b *book) applyEntry(r record) {
	target, c := r.entry.target(), &claim{Entry: *r.entry, version: r.version}
	if old := b.claims[c.slot()]; old != nil {
		b.remove(old)
	}
	if r.deleted {
		b.released[target] = c
		return
	}
	if r.unsure {
		c.unsure, c.firstLock, c.watched = time.Now(), r.firstLock, r.watched
	}
	b.add(c)
}

func (b *book) add(c *claim) {
	delete(b.released, c.target())
	b.claims[c.slot()] = c
	if c.Sharing != Exclusive {
		b.members.add(c.target(), c)
	}
	b.bySource.add(c.source(), c)
	if c.Parent != "" {
		b.byParent.add(c.parent(), c)
	}
	for _, r := range c.references.list() {
		b.byReference.add(r.Target, c)
	}
	inner(b.bySourceSchema, c.schema())[c] = true
	b.countUser(c.Target.Schema, c.user(), +1)
}

func (b *book) remove(c *claim) {
	delete(b.claims, c.slot())
	b.members.remove(c.target(), c)
	b.bySource.remove(c.source(), c)
	b.byParent.remove(c.parent(), c)
	for _, r := range c.references.list() {
		b.byReference.remove(r.Target, c)
	}
	deleteInner(b.bySourceSchema, c.schema(), c)
	b.countUser(c.Target.Schema, c.user(), -1)
}

func (b *book) applyIntent(r record) {
	if strings.HasPrefix(r.intent.id, stampPrefix) && r.version > b.stamp.version {
		b.stamp = stamp{r.key(), r.version}
	}
	if old := b.intents[r.intent.id]; old != nil {
		delete(b.intents, old.id)
		for _, m := range old.mentions() {
			b.mentions.remove(m.target(), m)
			b.mentionsBySource.remove(m.source(), m)
		}
	}
	if !r.deleted {
		in := *r.intent
		in.version, in.noticed = r.version, time.Now()
		b.intents[in.id] = &in
		for _, m := range in.mentions() {
			b.mentions.add(m.target(), m)
			b.mentionsBySource.add(m.source(), m)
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

func inner[O, K comparable, V any](outer map[O]map[K]V, key O) map[K]V {
	if outer[key] == nil {
		outer[key] = map[K]V{}
	}
	return outer[key]
}

func deleteInner[O, K comparable, V any](outer map[O]map[K]V, key O, innerKey K) {
	if delete(outer[key], innerKey); len(outer[key]) == 0 {
		delete(outer, key)
	}
}

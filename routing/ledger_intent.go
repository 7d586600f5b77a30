package routing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Change is what one statement does to the ledger if the target acknowledges it.
type Change struct {
	// Release and Claim are one step in which releases count first, so swaps pass. Claiming what the same
	// source owns updates the entry, and any number of such claims may be in flight together.
	Release, Claim []Entry
	PutSchema      *SchemaRecord
	DropSchema     string
	// Vacate names target schemas that are about to be dropped. Nothing may use them after this change,
	// and until it ends, other changes that would use them wait.
	Vacate []string
	// WritesOnly is set for a first write, which claims tables that it cannot create.
	WritesOnly bool
	// Conditional is set for RENAME … IF EXISTS, which passes over missing tables and renames the rest.
	Conditional bool
	// Exists, if set, is asked as in [Ledger.Resolve], and only when the change hands a target from one source
	// to another. Without it, a crash could make a RENAME that was bound to fail look as if it had happened.
	Exists func(Entry) (bool, error)
}

// intent is a change that was stored before its statement was sent, and has not ended.
type intent struct {
	Change
	id         string
	origin     string  // of DropSchema
	holder     string  // the process that awaits the outcome; empty if nobody will learn it
	noEffect   bool    // a handover that has not been sent, or that the target is bound to refuse
	partial    bool    // a conditional handover that lacks some of its tables, so their names cannot tell its outcome
	witness    witness // of a handover that leaves no other trace
	connection uint64  // the target's id of the connection that sends the statement; 0 if it is not known
	locks      string  // a source schema in which no other connection may change anything meanwhile

	handsOver bool      // it takes a target from one source and gives it to another
	lockID    string    // the intent by which its own connection has locked a schema
	version   uint64    // when it was stored
	noticed   time.Time // when this process first saw it in this state
}

func newIntent(id, holder string, c Change) *intent {
	c.Release, c.Claim, c.Vacate = slices.Clone(c.Release), slices.Clone(c.Claim), slices.Clone(c.Vacate)
	c.Exists = nil // It belongs to the caller's connection.
	if c.PutSchema != nil {
		c.PutSchema = new(c.PutSchema.clone())
	}
	return &intent{Change: c, id: id, holder: holder, handsOver: len(c.handovers()) > 0}
}

// isAbandoned reports whether nobody will learn the outcome. The statement may still be running.
func (in *intent) isAbandoned() bool { return in.holder == "" }

// inDoubt reports whether the owners of the intent's targets depend on an outcome that is not known.
func (in *intent) inDoubt() bool { return in.isAbandoned() && in.handsOver }

// touches reports whether the intent creates, drops or renames anything in a source schema.
func (in *intent) touches(schema sourceSchema) bool {
	inSchema := func(e Entry) bool { return e.schema() == schema }
	return !in.WritesOnly && (slices.ContainsFunc(in.Claim, inSchema) || slices.ContainsFunc(in.Release, inSchema) ||
		in.PutSchema != nil && in.PutSchema.key() == schema ||
		in.origin == schema.origin && (in.DropSchema == schema.name || in.locks == schema.name))
}

func (in *intent) mentions() []mention {
	mentions := make([]mention, 0, len(in.Release)+len(in.Claim))
	for i := range in.Release {
		mentions = append(mentions, mention{&in.Release[i], in, false})
	}
	for i := range in.Claim {
		mentions = append(mentions, mention{&in.Claim[i], in, true})
	}
	return mentions
}

func byTarget(entries []Entry) map[object]*Entry {
	index := make(map[object]*Entry, len(entries))
	for i := range entries {
		index[entries[i].target()] = &entries[i]
	}
	return index
}

func bySlot(entries []Entry) map[slot]*Entry {
	index := make(map[slot]*Entry, len(entries))
	for i := range entries {
		index[entries[i].slot()] = &entries[i]
	}
	return index
}

// handovers returns the claims on targets that the change takes from one source and gives to another.
func (c *Change) handovers() (claims []Entry) {
	releases := byTarget(c.Release)
	for _, e := range c.Claim {
		if released := releases[e.target()]; released != nil && !released.tolerates(&e) {
			claims = append(claims, e)
		}
	}
	return claims
}

// firstLock returns the table that the change's statement locks first, if it has any: servers lock in name order.
func (c *Change) firstLock() Name {
	if tables := sortEntries(tablesNotIn(slices.Concat(c.Release, c.Claim), nil)); len(tables) > 0 {
		return tables[0].Target
	}
	return Name{}
}

// userOf returns a source that the change puts in a target schema.
func (c *Change) userOf(targetSchema string) (source string, found bool) {
	if c.PutSchema != nil && slices.Contains(c.PutSchema.Targets, targetSchema) {
		return c.PutSchema.Source, true
	}
	if i := slices.IndexFunc(c.Claim, func(e Entry) bool { return e.Target.Schema == targetSchema }); i >= 0 {
		return c.Claim[i].Source.Schema, true
	}
	return "", false
}

// admit checks the whole of a change before any of it is made.
func (b *book) admit(c *intent) error {
	if err := b.checkOwners(c); err != nil {
		return err
	}
	if err := b.checkTurn(c); err != nil {
		return err
	}
	for _, schema := range c.Vacate {
		if user, found := b.userAfter(c, schema); found {
			return fmt.Errorf("%w: the source schema %s still uses %s; drop that first", ErrSchemaInUse, user, schema)
		}
	}
	return nil
}

func (b *book) checkOwners(c *intent) error {
	released, claimed := map[*claim]bool{}, map[object]*Entry{} // as the change proceeds
	for _, m := range c.mentions() {
		if err := b.conflictInFlight(m.Entry); err != nil {
			return err
		}
		for _, holder := range b.holders(m.target()) {
			if !released[holder] && !holder.tolerates(m.Entry) {
				return conflict(&holder.Entry, m.Entry)
			}
		}
		if holder := claimed[m.target()]; holder != nil && !holder.tolerates(m.Entry) {
			return conflict(holder, m.Entry)
		}
		if m.isClaim {
			claimed[m.target()] = m.Entry
		} else {
			released[b.claimOf(m.Entry)] = true
		}
	}
	return nil
}

// busyError says that a change must wait for another to end.
type busyError struct {
	other *intent
	doing string
}

func (e *busyError) Error() string {
	return fmt.Sprintf("%s: another statement is still %s; try again", ErrLedgerBusy, e.doing)
}

func (e *busyError) Unwrap() error { return ErrLedgerBusy }

// checkTurn makes a change wait for one that drops its schema. A handover has its names to itself:
// after a crash, they are the only evidence of its outcome.
func (b *book) checkTurn(c *intent) error {
	for _, m := range c.mentions() {
		for _, other := range b.mentions[m.target()] {
			if other.intent.handsOver {
				return &busyError{other.intent, "renaming " + m.Target.String()}
			}
			if c.handsOver {
				return &busyError{other.intent, "changing " + m.Target.String()}
			}
		}
	}
	for _, other := range b.intents {
		for _, schema := range other.Vacate {
			if _, uses := c.userOf(schema); uses && !c.WritesOnly {
				return &busyError{other, "dropping " + schema}
			}
		}
		if other.locks != "" && other.id != c.lockID && c.touches(sourceSchema{other.origin, other.locks}) {
			return &busyError{other, "dropping " + other.locks}
		}
	}
	return nil
}

// userAfter returns a source schema that would still use a target schema after a change.
func (b *book) userAfter(c *intent, schema string) (source string, found bool) {
	claims := maps.Clone(b.users[schema])
	for _, e := range bySlot(c.Release) {
		if held := b.claimOf(e); held != nil && e.Target.Schema == schema {
			claims[held.user()]--
		}
	}
	replaced := sourceSchema{c.origin, c.DropSchema}
	if c.PutSchema != nil {
		replaced = c.PutSchema.key()
	}
	if slices.Contains(b.schemas[replaced].Targets, schema) {
		claims[user{replaced, true}]--
	}
	for user, count := range claims {
		if count > 0 {
			return user.schema.String(), true
		}
	}
	for _, other := range b.intents {
		if source, found := other.userOf(schema); found && !other.WritesOnly {
			return source, true
		}
	}
	return c.userOf(schema)
}

// succeeded returns the records that end an intent which the target carried out.
// Claims that have meanwhile gone to another source are left out and reported; that takes a lost lease.
func (b *book) succeeded(in *intent) (records []record, lost error) {
	claims, releases := bySlot(in.Claim), bySlot(in.Release)
	released := map[*claim]bool{}
	for _, e := range releases {
		c := b.claimOf(e)
		if c == nil || c.version > in.version { // A later claim may be for a table that was created again.
			continue
		}
		released[c] = true
		if claims[c.slot()] == nil {
			records = append(records, record{entry: &c.Entry, deleted: true})
		}
	}
	for _, e := range claims {
		if c := b.rival(e); c != nil && !released[c] {
			lost = cmp.Or[error](lost, conflict(&c.Entry, e))
			continue
		}
		if c := b.claimOf(e); c != nil && c.slot() != e.slot() { // Its rule has begun or ceased to share.
			records = append(records, record{entry: &c.Entry, deleted: true})
		}
		records = append(records, record{entry: e})
	}
	if in.DropSchema != "" {
		dropped := &SchemaRecord{Source: in.DropSchema, Origin: in.origin}
		records = append(records, record{schema: dropped, deleted: true})
	}
	if in.PutSchema != nil {
		records = append(records, record{schema: in.PutSchema})
	}
	return append(records, in.ending()), lost
}

func (in *intent) ending() record { return record{intent: &intent{id: in.id}, deleted: true} }

// onlyAddsTables reports whether a crash before the commit would give much the same as the commit.
func (b *book) onlyAddsTables(in *intent) bool {
	return in.locks == "" && len(in.Release) == 0 && in.PutSchema == nil && in.DropSchema == "" &&
		!slices.ContainsFunc(in.Claim, func(e Entry) bool {
			return e.Kind != KindTable || len(b.holders(e.target())) > 0
		})
}

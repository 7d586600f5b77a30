package routing

import (
	"fmt"
	"slices"
)

// Move is an owned object that other rules place elsewhere, or whose definition names a table that they do.
// From.Target equals To.Target in the second case.
type Move struct{ From, To Entry }

// Moves returns what must change for the ledger to agree with new rules, for their origin, by kind and present target.
// Triggers and constraints follow their tables and keep their names. If two objects would end at one target,
// the moves come with a [*ConflictError] for the first such pair; a trigger or constraint may be given another name.
func (l *Ledger) Moves(router *Router) ([]Move, error) {
	if err := l.Refresh(); err != nil {
		return nil, err
	}
	var moves []Move
	for _, e := range l.Entries() {
		if e.Origin != router.origin {
			continue
		}
		to, err := router.moved(e)
		if err != nil {
			return nil, fmt.Errorf("%w: %s is at %s, and the new rules give it no target: %w",
				ErrOwnedTableWouldMove, e.Source, e.Target, err)
		}
		if to != e {
			moves = append(moves, Move{e, to})
		}
	}
	return moves, view(l, func(b *book) error { return b.checkMoves(moves) })
}

// moved returns an entry as the rules would have made it.
func (r *Router) moved(e Entry) (Entry, error) {
	tableOf := func(source Name) (Name, error) { return r.placeOf(&Entry{Source: source, Folded: e.Folded}) }
	to := e
	var err error
	if e.Parent == "" {
		to.Target, err = r.placeOf(&e)
	} else {
		var table Name
		table, err = tableOf(e.parent().object.name)
		to.Target.Schema = table.Schema
	}
	if err != nil || e.references == "" {
		return to, err
	}
	references := e.references.list()
	for i := range references {
		if references[i].Target, err = tableOf(references[i].Source); err != nil {
			return to, err
		}
	}
	to.references = ""
	to.Refer(references...)
	return to, nil
}

// checkMoves refuses moves after which two sources would hold one target.
func (b *book) checkMoves(moves []Move) error {
	leaving, arrived := map[*claim]bool{}, map[object]*Entry{}
	for _, m := range moves {
		leaving[b.claimOf(&m.From)] = true
	}
	for i := range moves {
		to := &moves[i].To
		for _, holder := range b.holders(to.target()) {
			if !leaving[holder] && !holder.tolerates(to) {
				return conflict(&holder.Entry, to)
			}
		}
		if other := arrived[to.target()]; other != nil && !other.tolerates(to) {
			return conflict(other, to)
		}
		arrived[to.target()] = to
	}
	return nil
}

// RecordMoves records, all at once, that objects are where new rules have them, and makes the records of schemas
// follow. The caller may have changed the To of a move from [Ledger.Moves], as for a new RoutedBody.
// Recording the same moves again changes nothing. It fails while a statement on one of the objects is pending.
func (l *Ledger) RecordMoves(router *Router, moves []Move) error {
	if err := l.catchUp(); err != nil {
		return err
	}
	var version uint64
	err := l.update(func(b *book) (write, error) {
		records, err := b.moving(moves)
		if err != nil {
			return write{}, err
		}
		records = append(records, b.movingSchemas(router)...)
		if version = b.version; len(records) > 0 {
			version++
		}
		return write{records: records}, nil
	})
	if err != nil {
		return err
	}
	return l.lease.awaitPeers(nil, version)
}

func (b *book) moving(moves []Move) (records []record, err error) {
	moves = slices.DeleteFunc(slices.Clone(moves), func(m Move) bool { return b.claimOf(&m.From) == nil })
	if err := b.checkMoves(moves); err != nil {
		return nil, err
	}
	taken := map[slot]bool{}
	for _, m := range moves {
		for _, other := range slices.Concat(b.mentions[m.From.target()], b.mentions[m.To.target()]) {
			if !other.intent.isAbandoned() || other.intent.handsOver {
				return nil, &busyError{other.intent, "changing " + other.Target.String()}
			}
			records = append(records, other.intent.ending()) // The move has had the locks that it waited for.
		}
		taken[m.To.slot()] = true
	}
	for _, m := range moves {
		if !taken[m.From.slot()] {
			records = append(records, record{entry: &m.From, deleted: true})
		}
		if held := b.claimOf(&m.To); held == nil || held.Entry != m.To {
			records = append(records, record{entry: &m.To})
		}
	}
	return records, nil
}

func (b *book) movingSchemas(router *Router) (records []record) {
	for source, schema := range b.schemas {
		route, err := router.Schema(source.name)
		if source.origin != router.origin || err != nil || route.PerTable {
			continue
		}
		targets := slices.Clone(route.Targets)
		if route.Leftover && !slices.Contains(targets, source.name) {
			targets = append(targets, source.name)
		}
		if !slices.Equal(slices.Sorted(slices.Values(targets)), slices.Sorted(slices.Values(schema.Targets))) {
			schema.Targets = targets
			records = append(records, record{schema: &schema})
		}
	}
	return records
}

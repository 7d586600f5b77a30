package routing

import (
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/tableroute/tableroute/internal/sqltext"
)

// movesShown keeps the message readable when a rule for thousands of tables changes.
const movesShown = 20

// Validate refuses rules that would look for an owned table, routine or event elsewhere, since changing a rule
// moves nothing. Its error wraps [ErrOwnedTableWouldMove] and holds the statements that mend it.
func (l *Ledger) Validate(router *Router) error {
	moved := l.misplaced(router)
	if len(moved) <= movesShown {
		return l.errMisplaced(router, moved, "")
	}
	more := fmt.Sprintf(" (%d more would move; check --adopt lists them all)", len(moved)-movesShown)
	return l.errMisplaced(router, moved[:movesShown], more)
}

// Enforce is [Ledger.Validate], and then makes the rules the current ones of their origin: a live connection
// that still has older rules can no longer create, drop or first write what these would look for elsewhere.
func (l *Ledger) Enforce(router *Router) error {
	if err := l.lockWrites(); err != nil {
		return err
	}
	defer func() { <-l.writing }()
	if err := l.Validate(router); err != nil {
		return err
	}
	l.edit(func() { l.rules[router.origin], l.rulesSince = router, time.Now() })
	return nil
}

// checkPlaces refuses a change that would put a source's table where other rules do not look for it.
func (p *Pending) checkPlaces(b *book) error {
	l, in := p.ledger, p.intent
	current := l.rules[l.Origin()]
	for _, m := range in.mentions() {
		if current != nil && l.router != nil && current != l.router {
			then, _ := l.router.placeOf(m.Entry) // A name without a target is placed nowhere.
			if now, _ := current.placeOf(m.Entry); now != then {
				return fmt.Errorf("%w: a reload has changed the route of %s, and this transaction still has "+
					"the old rules; end it and try again", ErrTableRoutingFailed, m.Source)
			}
		}
		if other := b.elsewhere(m.Entry); other != nil && m.isClaim {
			return &ConflictError{Holder: *other, Wanted: m.Source, origin: m.Origin, elsewhere: true}
		}
	}
	return nil
}

// elsewhere returns a claim, committed or in flight, that the source of a new table has on another target.
func (b *book) elsewhere(e *Entry) *Entry {
	if e.Kind != KindTable || b.claimOf(e) != nil {
		return nil
	}
	if claims := b.bySource[e.source()]; len(claims) > 0 {
		return &claims[0].Entry
	}
	for _, other := range b.mentionsBySource[e.source()] {
		if other.isClaim && other.Target != e.Target {
			return other.Entry
		}
	}
	return nil
}

// Misplaced returns an error like that of [Ledger.Validate] for each entry that the rules would look for elsewhere.
func (l *Ledger) Misplaced(router *Router) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for _, e := range l.misplaced(router) {
			if !yield(e, l.errMisplaced(router, []Entry{e}, "")) {
				return
			}
		}
	}
}

func (l *Ledger) misplaced(router *Router) (entries []Entry) {
	check := func(e *Entry) {
		if e.Origin != router.origin {
			return
		}
		if target, err := router.placeOf(e); err != nil || target != e.Target {
			entries = append(entries, *e)
		}
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, c := range l.book.claims {
		check(&c.Entry)
	}
	for _, in := range l.book.intents {
		for i := range in.Claim {
			if l.book.claimOf(&in.Claim[i]) == nil {
				check(&in.Claim[i])
			}
		}
	}
	return sortEntries(entries)
}

// placeOf returns where the rules look for an entry's object. Triggers and constraints move with their tables,
// and the programs of a routed schema that has no home are found through the ledger.
func (r *Router) placeOf(e *Entry) (target Name, err error) {
	switch target = e.Target; {
	case e.Kept: // no source looks for it
	case e.History:
		var policy Policy
		if policy, err = r.Policy(e.Source); policy.HasHistory() { // Otherwise it stays where it is, and is kept.
			target = policy.History
		}
		if e.Folded {
			target = target.Fold()
		}
	case e.Kind == KindTable:
		if target, _, err = r.Route(e.Source); e.Folded {
			target = target.Fold()
		}
	case e.Kind.isProgram():
		var route SchemaRoute
		if route, err = r.Schema(e.Source.Schema); route.Home != "" {
			target.Schema = route.Home
		} else if len(route.Targets) == 0 && !route.PerTable {
			target.Schema = e.Source.Schema
		}
		if e.Folded {
			target.Schema = target.Fold().Schema
		}
	}
	return target, err
}

func (l *Ledger) errMisplaced(router *Router, entries []Entry, more string) error {
	if len(entries) == 0 {
		return nil
	}
	var renames, statements []string
	then := "tableroute check --adopt"
	for _, e := range entries {
		target, err := router.placeOf(&e)
		switch name := sqltext.Qualified(e.Target.Schema, e.Target.Table); {
		case err != nil:
			return fmt.Errorf("%w: %s is at %s, and the new rules give it no target: %w",
				ErrOwnedTableWouldMove, e.Source, e.Target, err)
		case e.Kind == KindTable:
			renames = append(renames, name+" TO "+sqltext.Qualified(target.Schema, target.Table))
		default: // No statement moves a routine, and a program's body names the old targets.
			statements = append(statements, "DROP "+strings.ToUpper(e.Kind.String())+" "+name)
			then = "tableroute check --adopt, and create what it drops again through the proxy"
		}
	}
	if len(renames) > 0 {
		statements = append(statements, "RENAME TABLE "+strings.Join(renames, ", "))
	}
	err := fmt.Errorf("%w: %s is at %s, and the rules now send it elsewhere; "+
		"restore the rule, or stop the writers and run tableroute move with the new rules",
		ErrOwnedTableWouldMove, entries[0].Source, entries[0].Target)
	if l.hasViewsOrTriggers() { // They would stop the statements halfway, or be broken by them.
		return err
	}
	return fmt.Errorf("%w. By hand, create any new schema, run this on the target and then %s: %s%s",
		err, then, strings.Join(statements, "; "), more)
}

func (l *Ledger) hasViewsOrTriggers() bool {
	return view(l, func(b *book) bool {
		for _, c := range b.claims {
			if c.View || c.Kind == KindTrigger {
				return true
			}
		}
		return false
	})
}

package routing

import (
	"fmt"
	"iter"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
)

// movesShown keeps the message readable when a rule for thousands of tables changes.
const movesShown = 20

// Validate refuses rules that would look for an owned table, routine or event elsewhere, since changing a rule
// moves nothing. Its error wraps [ErrOwnedTableWouldMove] and holds the statements that mend it.
func (l *Ledger) Validate(router *Router) error {
	moved := l.misplaced(router)
	if len(moved) <= movesShown {
		return errMisplaced(router, moved, "")
	}
	return errMisplaced(router, moved[:movesShown], fmt.Sprintf(" (%d more would move; check --adopt lists them all)", len(moved)-movesShown))
}

// Misplaced returns an error like that of [Ledger.Validate] for each entry that the rules would look for elsewhere.
func (l *Ledger) Misplaced(router *Router) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for _, e := range l.misplaced(router) {
			if !yield(e, errMisplaced(router, []Entry{e}, "")) {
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

func errMisplaced(router *Router, entries []Entry, more string) error {
	if len(entries) == 0 {
		return nil
	}
	var renames, statements []string
	then := "tableroute check --adopt"
	for _, e := range entries {
		target, err := router.placeOf(&e)
		switch name := sqltext.Qualified(e.Target.Schema, e.Target.Table); {
		case err != nil:
			return fmt.Errorf("%w: %s is at %s, and the new rules give it no target: %w", ErrOwnedTableWouldMove, e.Source, e.Target, err)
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
	return fmt.Errorf("%w: %s is at %s, and the rules now send it elsewhere; restore the rule, or run this on the target and then %s: %s%s",
		ErrOwnedTableWouldMove, entries[0].Source, entries[0].Target, then, strings.Join(statements, "; "), more)
}

package routing

import (
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
)

// movesShown keeps the message readable when a rule for thousands of tables changes.
const movesShown = 20

// Validate refuses rules that would give an owned table another target, since changing a rule moves nothing.
// Its error wraps [ErrOwnedTableWouldMove] and holds the RENAME that mends it.
func (l *Ledger) Validate(router *Router) error {
	moved := sortEntries(view(l, func(b *book) []Entry { return b.misplaced(router) }))
	if len(moved) == 0 {
		return nil
	}
	renames := make([]string, min(len(moved), movesShown))
	for i, e := range moved[:len(renames)] {
		target, _, err := router.Route(e.Source)
		if err != nil {
			return fmt.Errorf("%w: %s is at %s, and the new rules give it no target: %w", ErrOwnedTableWouldMove, e.Source, e.Target, err)
		}
		renames[i] = sqltext.Qualified(e.Target.Schema, e.Target.Table) + " TO " + sqltext.Qualified(target.Schema, target.Table)
	}
	var more string
	if len(moved) > len(renames) {
		more = fmt.Sprintf(" (%d more tables would move; check --adopt lists them all)", len(moved)-len(renames))
	}
	return fmt.Errorf("%w: %s is at %s, and the rules now send it elsewhere; restore the rule, or run this on the target and then tableroute check --adopt: RENAME TABLE %s%s",
		ErrOwnedTableWouldMove, moved[0].Source, moved[0].Target, strings.Join(renames, ", "), more)
}

func (b *book) misplaced(router *Router) (entries []Entry) {
	check := func(e *Entry) {
		if e.Kind != KindTable {
			return
		}
		if target, _, err := router.Route(e.Source); err != nil || target != e.Target && target.Fold() != e.Target {
			entries = append(entries, *e)
		}
	}
	for _, c := range b.claims {
		check(&c.Entry)
	}
	for _, in := range b.intents {
		for i := range in.Claim {
			if b.claims[in.Claim[i].target()] == nil {
				check(&in.Claim[i])
			}
		}
	}
	return entries
}

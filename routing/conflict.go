package routing

import (
	"errors"
	"fmt"
)

// ConflictError says that a target is another source's. It wraps [ErrTableRouteConflict].
type ConflictError struct {
	Holder Entry
	Wanted Name // the source that was refused

	origin    string // of Wanted
	history   bool   // the target is wanted as the history of Wanted
	inDoubt   bool
	elsewhere bool   // Holder is Wanted itself, at another target
	rules     [2]int // of Wanted and Holder, once a router has annotated the error
}

func conflict(holder, wanted *Entry) *ConflictError {
	return &ConflictError{Holder: *holder, Wanted: wanted.Source, origin: wanted.Origin, history: wanted.History}
}

func (e *ConflictError) Error() string {
	wanted := (&Entry{Source: e.Wanted, Origin: e.origin, History: e.history}).describe()
	if e.elsewhere {
		return fmt.Sprintf("%s: %s is at %s, and these rules send it elsewhere; give every proxy the same rules",
			ErrTableRouteConflict, wanted, e.Holder.Target)
	}
	if e.inDoubt {
		return fmt.Sprintf("%s: the outcome of a RENAME is unknown, so it is in doubt whether %s is %s; "+
			"run tableroute check --adopt",
			ErrTableRouteConflict, e.Holder.Target, wanted)
	}
	if e.Holder.Kind != KindTable {
		return fmt.Sprintf("%s: %s and %s both route to the %s %s; rename one of them, "+
			"or give their schemas different targets",
			ErrTableRouteConflict, wanted, e.Holder.describe(), e.Holder.Kind, e.Holder.Target)
	}
	return fmt.Sprintf("%s: %s and %s both route to %s%s; %s",
		ErrTableRouteConflict, wanted, e.Holder.describe(), e.Holder.Target, e.ruleNumbers(), e.remedy())
}

func (e *ConflictError) Unwrap() error { return ErrTableRouteConflict }

func (e *ConflictError) ruleNumbers() string {
	switch first, second := min(e.rules[0], e.rules[1]), max(e.rules[0], e.rules[1]); {
	case second == 0:
		return ""
	case first == 0:
		return fmt.Sprintf(" (rule %d and no rule)", second)
	case first == second:
		return fmt.Sprintf(" (rule %d)", first)
	default:
		return fmt.Sprintf(" (rules %d and %d)", first, second)
	}
}

func (e *ConflictError) remedy() string {
	switch target := e.Holder.Target; {
	case e.history || e.Holder.History:
		return "change history-table, or give the table another name"
	case e.origin != e.Holder.Origin && e.Holder.Origin == "":
		return "it was recorded without an origin; leave out --origin, or add {origin} to the rule's target"
	case e.origin != e.Holder.Origin:
		return "add {origin} to the rule's target, or let the origins share it with merge or conflict"
	case e.Holder.Sharing != Exclusive:
		return "give both the same merge or conflict setting, or different targets"
	case e.Wanted == target:
		return "use the source name " + e.Holder.Source.String()
	case e.Holder.Source == target:
		return "change the rule's target, or drop or rename " + target.String()
	case e.Wanted.Schema == e.Holder.Source.Schema:
		return "add {table} to target-table, or give one of them a rule of its own"
	}
	return "add {schema} to target-table"
}

// Annotate adds the numbers of the rules involved to a [*ConflictError]. It returns any other error as it is.
func (r *Router) Annotate(err error) error {
	found, ok := errors.AsType[*ConflictError](err)
	if !ok {
		return err
	}
	annotated := *found
	// Only the numbers matter, and they come even with an error.
	_, annotated.rules[0], _ = r.Route(found.Wanted)
	_, annotated.rules[1], _ = r.ForOrigin(found.Holder.Origin).Route(found.Holder.Source)
	return &annotated
}

package routing

import (
	"errors"
	"fmt"
)

// ConflictError says that a target is another source's. It wraps [ErrTableRouteConflict].
type ConflictError struct {
	Holder Entry
	Wanted Name // the source that was refused

	inDoubt bool
	rules   [2]int // of Wanted and Holder, once a router has annotated the error
}

func (e *ConflictError) Error() string {
	if e.inDoubt {
		return fmt.Sprintf("%s: the outcome of a RENAME is unknown, so it is in doubt whether %s is %s; run tableroute check --adopt",
			ErrTableRouteConflict, e.Holder.Target, e.Wanted)
	}
	if e.Holder.Kind != KindTable {
		return fmt.Sprintf("%s: %s and %s both route to the %s %s; rename one of them, or give their schemas different targets",
			ErrTableRouteConflict, e.Wanted, e.Holder.Source, e.Holder.Kind, e.Holder.Target)
	}
	return fmt.Sprintf("%s: %s and %s both route to %s%s; %s",
		ErrTableRouteConflict, e.Wanted, e.Holder.Source, e.Holder.Target, e.origin(), e.remedy())
}

func (e *ConflictError) Unwrap() error { return ErrTableRouteConflict }

func (e *ConflictError) origin() string {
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
	conflict, ok := errors.AsType[*ConflictError](err)
	if !ok {
		return err
	}
	annotated := *conflict
	for i, source := range []Name{conflict.Wanted, conflict.Holder.Source} {
		_, annotated.rules[i], _ = r.Route(source) // Only the number matters, and that comes even with an error.
	}
	return &annotated
}

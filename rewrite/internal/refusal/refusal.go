// Package refusal words the errors that several parts of the rewriter give.
package refusal

import (
	"fmt"

	"github.com/tableroute/tableroute/routing"
)

// The causes that package rewrite adds to those of package routing, and describes.
const (
	ErrStatementNotUnderstood routing.Cause = "ErrStatementNotUnderstood"
	ErrStatementTooDeep       routing.Cause = "ErrStatementTooDeep"
	ErrCannotFilter           routing.Cause = "ErrCannotFilter"
	ErrNotOwned               routing.Cause = "ErrNotOwned"
)

// SameTarget is for two sources with one target.
func SameTarget(first, second, target routing.Name) error {
	remedy := "add {schema} to target-table"
	switch {
	case first.Schema == second.Schema:
		remedy = "add {table} to target-table, or give one of them a rule of its own"
	case first.Table != second.Table:
		remedy = "give one of them a rule of its own, or a target-table that tells both {schema} and {table} apart"
	}
	return fmt.Errorf("%w: %s and %s both route to %s; %s", routing.ErrTableRouteConflict, second, first, target,
		remedy)
}

// NotCreatedHere is for a program without an owner, in a schema whose tables are renamed in place.
func NotCreatedHere(kind routing.Kind, name routing.Name) error {
	return fmt.Errorf("%w: %s %s was not created through tableroute, and may work on the original tables beside "+
		"the renamed ones; use it directly on the target, or create it through tableroute under another name",
		ErrNotOwned, kind, name)
}

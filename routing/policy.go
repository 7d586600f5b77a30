package routing

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/routing/internal/template"
)

// Policy is what a rule asks for a table besides a new name. The zero value asks for nothing.
type Policy struct {
	History        Name // the table that keeps the rows which leave it, or the zero name
	HistoryUpdates bool // it also keeps the old versions of updated rows
	Merge          bool // it shares its target, where a column keeps each source's rows apart
	Conflict       Conflict
}

// HasHistory reports whether the rows that leave the table are kept.
func (p Policy) HasHistory() bool { return p.History != Name{} }

// Sharing returns how the table may share its target.
func (p Policy) Sharing() Sharing {
	switch {
	case p.Merge:
		return Merged
	case p.Conflict.Function != "":
		return ByKey
	}
	return Exclusive
}

// Sharing is a way for source tables to have one target. All that share it must do so in the same way.
type Sharing uint8

// The ways to share. Their values are stored.
const (
	Exclusive Sharing = iota // not at all
	Merged                   // each has rows of its own
	ByKey                    // an equal key is the same row, and a [Conflict] decides between changes
)

// Conflict decides between changes to one row by comparing a column. The zero value stands for no such rule.
type Conflict struct {
	Function ConflictFunction
	Column   string
}

func (c Conflict) String() string { return fmt.Sprintf("%s(%s)", c.Function, c.Column) }

// ConflictFunction is a way to decide whether a change applies.
type ConflictFunction string

// The conflict functions, as a rule spells them.
const (
	ConflictOld          ConflictFunction = "old"            // if the row is still as the change found it
	ConflictMax          ConflictFunction = "max"            // if it raises the column
	ConflictMaxDeleteWin ConflictFunction = "max-delete-win" // the same, but a delete always applies
)

// Policy returns what the rule that routes a source table asks for it.
func (r *Router) Policy(source Name) (Policy, error) {
	target, number, err := r.Route(source)
	if err != nil || number == 0 || source.Table == "" {
		return Policy{}, err
	}
	rule := &r.rules[number-1]
	policy := Policy{Merge: rule.written.Merge, Conflict: rule.conflict}
	if len(rule.history) == 0 || workingTable.MatchString(source.Table) {
		return policy, nil
	}
	policy.History = Name{target.Schema, rule.history.Expand(template.Values(source))}
	policy.HistoryUpdates = rule.written.HistoryUpdates
	var fault string
	switch {
	case rule.history.Uses(template.Origin):
		fault = "but the source server has no name; give --origin"
	case tooLong(policy.History.Table):
		fault = fmt.Sprintf("which is longer than %d characters; shorten history-table", MaxNameLength)
	case policy.History.Fold() == target.Fold():
		fault = "which is the table itself; change history-table"
	default:
		return policy, nil
	}
	return Policy{}, fmt.Errorf("%w: rule %d keeps the history of %s in %s, %s",
		ErrTableRoutingFailed, number, source, policy.History, fault)
}

// workingTable matches the names that pt-online-schema-change, gh-ost and Spirit give to their own tables.
// Their rows are copies, so they have no history.
var workingTable = regexp.MustCompile(`(?s)^_.+_(new|old|old_[0-9_]+|gho|ghc|ghk|del|chkpnt)$`)

// HasPolicies reports whether any rule has a [Policy].
func (r *Router) HasPolicies() bool {
	return slices.ContainsFunc(r.rules, func(rule rule) bool { return rule.hasPolicy() })
}

func (r *rule) hasPolicy() bool { return len(r.history) > 0 || r.sharing() != Exclusive }

func (r *rule) sharing() Sharing {
	return Policy{Merge: r.written.Merge, Conflict: r.conflict}.Sharing()
}

// sharing returns how a source table may share its target.
func (r *Router) sharing(source Name) Sharing {
	if i, found := r.firstRule(source); found && !r.IsExempt(source.Schema) {
		return r.rules[i].sharing()
	}
	return Exclusive
}

// policy compiles a rule's history-table, merge and conflict.
func (p place) policy(r *rule) (err error) {
	written := r.written
	if r.history, err = parseTarget(written.HistoryTable); err != nil {
		return p.fault("history-table", written.HistoryTable, err)
	}
	if slices.Equal(r.history.Folded(), r.table.Folded()) {
		return p.fault("history-table", written.HistoryTable,
			errors.New(`that is the table itself; write a name such as "{table}_history"`))
	}
	if written.HistoryUpdates && written.HistoryTable == "" {
		return p.fault("history-updates", "true", errors.New("there is no history to keep them in; add history-table"))
	}
	if written.Conflict == "" {
		return nil
	}
	if written.Merge {
		return p.fault("conflict", written.Conflict,
			errors.New("merge keeps the sources' rows apart, so they cannot conflict; keep one of the two"))
	}
	if r.conflict, err = parseConflict(written.Conflict); err != nil {
		return p.fault("conflict", written.Conflict, err)
	}
	return nil
}

var conflictSyntax = regexp.MustCompile(
	"(?i)^\\s*(old|max|max-delete-win)\\s*\\(\\s*(`(?:[^`]|``)+`|[^\\s`(),]+)\\s*\\)\\s*$")

func parseConflict(text string) (Conflict, error) {
	parts := conflictSyntax.FindStringSubmatch(text)
	if parts == nil {
		return Conflict{}, errors.New("write old(COLUMN), max(COLUMN) or max-delete-win(COLUMN), with one column")
	}
	column := parts[2]
	if column[0] == '`' {
		column = strings.ReplaceAll(column[1:len(column)-1], "``", "`")
	}
	return Conflict{ConflictFunction(strings.ToLower(parts[1])), column}, nil
}

package rewrite

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// routineTarget places a procedure, function or event in its schema's home, under its own name.
func (pl *planner) routineTarget(o *find.Object) (target routing.Name, guarded bool, err error) {
	route, err := pl.router().Schema(o.Name.Schema)
	if err != nil {
		return target, false, err
	}
	target = routing.Name{Schema: route.Home, Table: o.Name.Table}
	switch {
	case !isRouted(route):
		target.Schema = o.Name.Schema
	case target.Schema != "":
	case o.Role == find.Mention && o.Within == nil && pl.stable:
		target.Schema = pl.realSchema
	case pl.mayConsult():
		if entry, ok := pl.rewriter.ledger.Find(o.Kind, o.Name); ok {
			target.Schema = entry.Target.Schema
		} else {
			target.Schema, err = pl.defaultFor(o.Name.Schema)
		}
	}
	return target, route.InPlace && target.Schema == o.Name.Schema, err
}

// needsSchema reports whether a bare call is of a stored function that the target would look for elsewhere.
func (pl *planner) needsSchema(b *binding) bool {
	if b.target.Schema == pl.realBase(b.Within) || !pl.mayConsult() {
		return false
	}
	if _, isStored := pl.rewriter.ledger.Find(b.Kind, b.Name); isStored || pl.offline() || b.Within == nil {
		return isStored
	}
	// A dump creates a trigger before the functions that it calls, so go by whether the name is built in.
	if !plainName.MatchString(b.Name.Table) || find.IsKeyword(b.Name.Table) {
		return false
	}
	isBuiltIn, err := pl.canPrepare("SELECT " + b.Name.Table + "()")
	if !errors.Is(err, routing.ErrHidden) { // which is also what the wrong number of arguments gives
		pl.fail(err)
	}
	return !isBuiltIn
}

var plainName = regexp.MustCompile(`^\w+$`)

// triggerTarget places a trigger beside its table, under another name if its own is taken there.
func (pl *planner) triggerTarget(o *find.Object) (routing.Name, error) {
	if !pl.mayConsult() {
		return o.Name, nil
	}
	entry, known := pl.rewriter.ledger.Find(routing.KindTrigger, o.Name)
	if o.Role != find.Create {
		if known {
			return entry.Target, nil
		}
		return pl.unownedTrigger(o)
	}
	table := pl.bind(o.Table)
	if table == nil {
		return o.Name, nil
	}
	if table.Name.Schema != o.Name.Schema {
		return o.Name, mysql.NewDefaultError(mysql.ER_TRG_IN_WRONG_SCHEMA)
	}
	if known && entry.Target.Schema == table.target.Schema {
		return entry.Target, nil
	}
	if known && !pl.offline() {
		existing, err := pl.list(routing.KindTrigger, entry.Target)
		if len(existing) > 0 || err != nil {
			return o.Name, cmp.Or(err, pl.errTriggerExists(o.Name))
		}
	}
	return pl.freeName(routing.KindTrigger, o.Name, table.target.Schema, pl.besideOthers(table))
}

// quotedSibling returns the trigger that FOLLOWS or PRECEDES names with a string, if there is one.
func (pl *planner) quotedSibling() []*find.Object {
	if pl.found.QuotedSibling == nil || !pl.mayConsult() {
		return nil
	}
	sibling := *pl.found.QuotedSibling
	name, err := pl.decode(pl.dialect.Unquote(pl.shape.Source(sibling.NameSpan)))
	if pl.fail(err); name == "" {
		return nil
	}
	sibling.Name = pl.fold(routing.Name{Schema: sibling.Within.Name.Schema, Table: name})
	return []*find.Object{&sibling}
}

// unownedTrigger finds a trigger that the ledger does not know by the table that it is on.
func (pl *planner) unownedTrigger(o *find.Object) (routing.Name, error) {
	route, err := pl.router().Schema(o.Name.Schema)
	if err != nil || !isRouted(route) && !pl.othersUse(o.Name.Schema, o.Name.Schema) {
		return o.Name, err
	}
	if pl.offline() && route.InPlace {
		return o.Name, errStranger(o.Kind, o.Name)
	}
	candidates, err := pl.defaultCandidates(o.Name.Schema)
	if err != nil {
		return o.Name, err
	}
	for _, schema := range candidates {
		if pl.offline() {
			break
		}
		triggers, err := pl.list(o.Kind, routing.Name{Schema: schema, Table: o.Name.Table})
		if err != nil {
			return o.Name, err
		}
		for _, trigger := range triggers {
			_, isOwned := pl.rewriter.ledger.Owner(o.Kind, trigger.name)
			switch {
			case isOwned:
			case pl.belongsTo(o.Name.Schema, pl.fold(routing.Name{Schema: schema, Table: trigger.detail})):
				return trigger.name, nil
			case route.InPlace:
				return o.Name, errStranger(o.Kind, o.Name)
			}
		}
	}
	// There is none. A name that nothing has gets that answer from the target.
	home, err := pl.defaultFor(o.Name.Schema)
	if err != nil {
		return o.Name, err
	}
	return pl.freeName(o.Kind, o.Name, home, true)
}

// besideOthers reports whether a table was renamed inside a schema whose other tables the ledger does not know.
func (pl *planner) besideOthers(table *binding) bool {
	return table.Name != table.target && table.Name.Schema == table.target.Schema
}

// freeName returns a name for a trigger or constraint in a target schema: its
// own if no other source has that, else one with its schema in front. With
// askTarget, names that exist without an owner count as taken too.
func (pl *planner) freeName(kind routing.Kind, source routing.Name, schema string, askTarget bool) (routing.Name, error) {
	target := routing.Name{Schema: schema, Table: source.Table}
	for attempt := 1; ; attempt++ {
		_, conflict := pl.rewriter.ledger.Check(kind, source, target)
		taken := conflict != nil
		if !taken && askTarget && !pl.offline() {
			existing, err := pl.list(kind, target)
			if err != nil {
				return target, err
			}
			taken = len(existing) > 0
		}
		if !taken {
			return target, nil
		}
		suffix := ""
		if attempt > 1 {
			suffix = fmt.Sprintf("_%d", attempt)
		}
		target.Table = fmt.Sprintf("%.*s%s", routing.MaxNameLength-len(suffix), source.Schema+"_"+source.Table, suffix)
	}
}

package plan

import (
	"cmp"
	"errors"
	"regexp"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/placement"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/routing"
)

// routineTarget places a procedure, function or event in its schema's home, under its own name.
func (rs *resolver) routineTarget(o *find.Object) (target routing.Name, guarded bool, err error) {
	route, err := rs.conn.Router().Schema(o.Name.Schema)
	if err != nil {
		return target, false, err
	}
	target = routing.Name{Schema: route.Home, Table: o.Name.Table}
	switch {
	case !placement.IsRouted(route):
		target.Schema = o.Name.Schema
	case target.Schema != "":
	case o.Role == find.Mention && o.Within == nil && rs.stable:
		target.Schema = rs.conn.TargetSchema
	case rs.mayConsult():
		if entry, ok := rs.conn.Rules().Owners.Find(o.Kind, o.Name); ok {
			target.Schema = entry.Target.Schema
		} else {
			target.Schema, err = rs.server.DefaultSchema(o.Name.Schema)
		}
	}
	return target, route.InPlace && target.Schema == o.Name.Schema, err
}

// needsSchema reports whether a bare call is of a stored function that the target would look for elsewhere.
func (rs *resolver) needsSchema(b *Binding) bool {
	if b.Target.Schema == rs.realBase(b.Within) || !rs.mayConsult() {
		return false
	}
	if _, isStored := rs.conn.Rules().Owners.Find(b.Kind, b.Name); isStored || rs.server.Offline() || b.Within == nil {
		return isStored
	}
	// A dump creates a trigger before the functions that it calls, so go by whether the name is built in.
	if !plainName.MatchString(b.Name.Table) || find.IsKeyword(b.Name.Table) {
		return false
	}
	isBuiltIn, err := rs.server.CanPrepare("SELECT " + b.Name.Table + "()")
	if !errors.Is(err, routing.ErrHidden) { // which is also what the wrong number of arguments gives
		rs.fail(err)
	}
	return !isBuiltIn
}

var plainName = regexp.MustCompile(`^\w+$`)

// triggerTarget places a trigger beside its table, under another name if its own is taken there.
func (rs *resolver) triggerTarget(o *find.Object) (routing.Name, error) {
	if !rs.mayConsult() {
		return o.Name, nil
	}
	entry, known := rs.conn.Rules().Owners.Find(routing.KindTrigger, o.Name)
	if o.Role != find.Create {
		if known {
			return entry.Target, nil
		}
		return rs.unownedTrigger(o)
	}
	table := rs.bind(o.Table)
	if table == nil {
		return o.Name, nil
	}
	if table.Name.Schema != o.Name.Schema {
		return o.Name, mysql.NewDefaultError(mysql.ER_TRG_IN_WRONG_SCHEMA)
	}
	if known && entry.Target.Schema == table.Target.Schema {
		return entry.Target, nil
	}
	if known {
		existing, err := rs.server.List(routing.KindTrigger, entry.Target)
		if len(existing) > 0 || err != nil {
			return o.Name, cmp.Or(err, refusal.TriggerExists(rs.conn.Dialect.Flavor, o.Name))
		}
	}
	return rs.names.free(routing.KindTrigger, o.Name, table.Target.Schema, rs.besideOthers(table))
}

// quotedSibling returns the trigger that FOLLOWS or PRECEDES names with a string, if there is one.
func (rs *resolver) quotedSibling() []*find.Object {
	if rs.found.QuotedSibling == nil || !rs.mayConsult() {
		return nil
	}
	sibling := *rs.found.QuotedSibling
	name, err := rs.conn.Decode(rs.conn.Dialect.Unquote(rs.st.Shape.Source(sibling.NameSpan)))
	rs.fail(err)
	if name == "" {
		return nil
	}
	sibling.Name = rs.conn.Fold(routing.Name{Schema: sibling.Within.Name.Schema, Table: name})
	return []*find.Object{&sibling}
}

// unownedTrigger finds a trigger that the ledger does not know by the table that it is on.
func (rs *resolver) unownedTrigger(o *find.Object) (routing.Name, error) {
	route, err := rs.conn.Router().Schema(o.Name.Schema)
	if err != nil || !placement.IsRouted(route) && !rs.conn.Rules().OthersUse(o.Name.Schema, o.Name.Schema) {
		return o.Name, err
	}
	if rs.server.Offline() && route.InPlace {
		return o.Name, refusal.NotCreatedHere(o.Kind, o.Name)
	}
	candidates, err := rs.conn.Rules().DefaultCandidates(o.Name.Schema)
	if err != nil {
		return o.Name, err
	}
	for _, schema := range candidates {
		triggers, err := rs.server.List(o.Kind, routing.Name{Schema: schema, Table: o.Name.Table})
		if err != nil {
			return o.Name, err
		}
		for _, trigger := range triggers {
			_, isOwned := rs.conn.Rules().Owners.Owner(o.Kind, trigger.Name)
			switch {
			case isOwned:
			case rs.conn.Rules().BelongsTo(o.Name.Schema,
				rs.conn.Fold(routing.Name{Schema: schema, Table: trigger.Detail})):
				return trigger.Name, nil
			case route.InPlace:
				return o.Name, refusal.NotCreatedHere(o.Kind, o.Name)
			}
		}
	}
	// There is none. A name that nothing has gets that answer from the target.
	home, err := rs.server.DefaultSchema(o.Name.Schema)
	if err != nil {
		return o.Name, err
	}
	return rs.names.free(o.Kind, o.Name, home, true)
}

// besideOthers reports whether a table was renamed inside a schema whose other tables the ledger does not know.
func (rs *resolver) besideOthers(table *Binding) bool {
	return table.Name != table.Target && table.Name.Schema == table.Target.Schema
}

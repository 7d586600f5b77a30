// Package footprint works out which rows a statement reads and writes, from its text and the shadow's definitions.
// Where it cannot tell the rows it names the tables, and where it cannot tell those it says so.
package footprint

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/shadow/catalog"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/routing"
)

// Mode is how a statement uses some rows.
type Mode uint8

// The modes, from the weakest.
const (
	Look  Mode = iota // only its result depends on them
	Check             // whether it succeeds depends on them, as with a foreign key
	Use               // what it writes depends on them
	Lock              // it keeps others from them
	Write             // it changes them
)

// Resource is a table under the shadow's name.
type Resource struct {
	Table routing.Name
	// UniqueKeys stands for the values of the table's other unique keys, and not for its rows.
	UniqueKeys bool
}

// Access is one use of a resource.
type Access struct {
	Resource
	Rows Rows
	Mode Mode
}

// Footprint is what is known of one statement.
type Footprint struct {
	Accesses []Access
	Order    Order
	// Unknown is set if it may touch any table.
	Unknown bool
	// Irreversible is set if a rollback may not undo all that it does.
	Irreversible bool
	// OnlyAdds is set for a plain INSERT, which comes out the same before or after another.
	OnlyAdds bool

	// Chance is set if it may give or write something else each time, with the same data.
	Chance bool
	// ReadsClock is set if its text reads the clock. Stamps is set if what it sets off may do so.
	ReadsClock, Stamps bool
	// TakesID is set if it is sure to use up a SET insert_id. A server keeps an unused one
	// for the next value that it generates, in whichever table, and nothing takes it back.
	TakesID bool
	// MakesIDs is set if it may generate AUTO_INCREMENT values that cannot be set.
	MakesIDs bool
}

// Writes reports whether the statement may change rows.
func (f *Footprint) Writes() bool {
	return f.Unknown || slices.ContainsFunc(f.Accesses, func(a Access) bool { return a.Mode == Write })
}

// Statement is a request, and how to read it.
type Statement struct {
	Request    *record.Request
	Pattern    *Pattern
	Parameters []wire.Value
	// Router gives the shadow's names. If Fenced, the tables that it does not route are the primary's.
	Router *routing.Router
	Fenced bool
}

// Of returns a statement's footprint. It fails only if the shadow is out of reach.
func Of(s Statement, objects catalog.Reader) (Footprint, error) {
	w := walk{Statement: s, objects: objects}
	if objects.FoldsCase() {
		w.Router = w.Router.Folded()
	}
	w.statement()
	return w.Footprint, w.err
}

func (w *walk) statement() {
	s := w.Request.Statement
	if s.Has(profile.Defines) {
		w.definition()
		return
	}
	w.Unknown = s.Has(profile.Opaque|profile.ServerWide) || s.Verb == "XA"
	w.Irreversible = record.RunsProgram(s)
	w.ReadsClock = s.Has(profile.ReadsClock)
	w.Chance = s.Has(profile.Chance|profile.Picks|profile.UserLocks) || w.Request.Flags.Has(record.UsesUnsureVariable)
	w.Order.Keys = w.Pattern.keys
	for _, use := range s.Uses {
		if name, ok := w.route(use); ok {
			w.named(use, name)
		}
	}
	if s.Has(profile.Limits) && !w.Pattern.onlyLimit {
		w.Chance = true
	}
	if w.Pattern.onlyLimit && !w.Order.Total {
		w.Order.Cut = s.Verb != "SELECT" || w.Pattern.hasLeftRowsOut(w.Parameters, w.Request.Outcome.Digest.Rows)
	}
	if w.Writes() {
		w.Chance = w.Chance || w.Order.Cut
		for i := range w.Accesses {
			if w.Accesses[i].Mode == Look {
				w.Accesses[i].Mode = Use
			}
		}
	}
}

// definition takes DDL. Only that on temporary tables, which does not commit, leaves other tables alone.
func (w *walk) definition() {
	s := w.Request.Statement
	w.Unknown, w.Irreversible, w.Stamps = s.Has(profile.MayCommit), true, true
	// What ALTER TABLE and CREATE TABLE … SELECT fill in may be by chance too.
	w.Chance = s.Has(profile.Chance)
	for _, use := range s.Uses {
		name, ok := w.route(use)
		switch {
		case !ok:
		case w.Unknown && use.Kind == routing.KindTable && use.Access == profile.Write:
			w.add(name, Write, All)
		case !w.Unknown:
			w.reach(use.Kind, name, max(Use, modeOf(use)))
		}
	}
}

var serverSchemas = []string{"information_schema", "performance_schema", "sys", "mysql"}

func isServers(name routing.Name) bool {
	return slices.ContainsFunc(serverSchemas, func(schema string) bool {
		return strings.EqualFold(schema,
			name.Schema)
	})
}

// route reports false for a name that the shadow will refuse.
func (w *walk) route(use profile.Use) (routing.Name, bool) {
	source := use.Source
	if w.objects.FoldsCase() {
		source = source.Fold()
	}
	if source.Schema == "" {
		return source, false
	}
	if use.Kind != routing.KindTable { // a routine lives in its schema's target
		route, err := w.Router.Schema(source.Schema)
		return routing.Name{Schema: cmp.Or(route.Home, source.Schema), Table: source.Table}, err == nil
	}
	name, rule, err := w.Router.Route(source)
	if w.Fenced && rule == 0 { // the primary's rows are as they are now, and not as they were
		w.Chance = true
		return name, false
	}
	return name, err == nil
}

func modeOf(use profile.Use) Mode {
	if use.Access == profile.Write {
		return Write
	}
	return Look
}

package fence

import (
	"github.com/tableroute/tableroute/cmd/internal/shadow/catalog"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/routing"
)

// walk follows a statement through the views, foreign keys, triggers and routines that it sets off.
// It reads them from the server, since they need not have been made through the replay.
type walk struct {
	Fence
	seen map[visit]bool
}

type visit struct {
	kind          routing.Kind
	name          routing.Name
	writes, locks bool
}

// enter returns an object's definition, or an empty one if the walk has been there.
func (w walk) enter(v visit) (*catalog.Definition, error) {
	if w.seen[v] {
		return &catalog.Definition{}, nil
	}
	w.seen[v] = true
	return w.Catalog.Definition(v.kind, v.name)
}

// named checks an object in the statement itself.
func (w walk) named(statement *profile.Statement, use profile.Use) error {
	isTable := use.Kind == routing.KindTable && use.Target.Table != ""
	isDDL := statement.Has(profile.Defines) && !use.Deferred
	switch {
	case !isTable && use.Access == profile.Write:
		return w.defined(use)
	case use.Target.Table == "", use.Kind == routing.KindTrigger:
		return nil
	case !isTable:
		return w.call(use, false)
	case use.Access != profile.Write && !isDDL:
		return w.reader(statement.Traits)(use.Target)
	case !isRouted(use) || w.isPrimarys(use.Target): // in DDL even a read may leave a view or a foreign key behind
		return errPrimarys(use.Target)
	case !isDDL:
		return w.write(use.Target)
	case use.Access == profile.Write:
		return w.children(use.Target, w.owns)
	}
	return w.read(use.Target)
}

// defined checks DDL on a schema or a stored program.
func (w walk) defined(use profile.Use) error {
	if use.Kind == routing.KindTrigger { // which may stand beside the primary's, on a table of the shadow's
		_, isPrimarys := w.Primary.Ledger.Owner(use.Kind, use.Target)
		if isPrimarys {
			return errPrimarys(use.Target)
		}
		return w.triggersTable(use.Target)
	}
	if !w.isShadowsSchema(use.Source.Schema, use.Target.Schema) {
		return refuse("schema %s is not the shadow's alone", use.Target.Schema)
	}
	if use.Kind == routing.KindEvent { // which ALTER EVENT may start
		return w.call(use, false)
	}
	return nil
}

func (w walk) triggersTable(trigger routing.Name) error {
	definition, err := w.Catalog.Definition(routing.KindTrigger, trigger)
	if err != nil {
		return err
	}
	if definition.Hidden {
		return errHidden(routing.KindTrigger, trigger)
	}
	for _, use := range definition.Uses {
		if use.Kind == routing.KindTable && !use.Deferred {
			return w.owns(use.Target)
		}
	}
	return nil
}

func (w walk) owns(table routing.Name) error {
	if !w.isShadows(table) {
		return errPrimarys(table)
	}
	return nil
}

func (w walk) read(table routing.Name) error {
	if w.Shadow.Router.IsExempt(table.Schema) {
		return nil
	}
	definition, err := w.enter(visit{kind: routing.KindTable, name: table})
	switch {
	case err != nil:
		return err
	case definition.Hidden:
		return errHidden(routing.KindTable, table)
	case definition.Sequence: // which a read may advance
		return w.owns(table)
	case definition.View:
		return w.follow(definition, w.reader(definition.Traits))
	}
	return nil
}

// reader returns the check for the tables that a statement or a definition reads.
func (w walk) reader(traits profile.Trait) func(routing.Name) error {
	if traits&profile.LocksRows != 0 {
		return w.lock
	}
	return w.read
}

// lock checks a table that may be read FOR UPDATE,
// which would hold up the primary's own writes and locking reads.
func (w walk) lock(table routing.Name) error {
	if !w.isShadows(table) {
		return refuse("FOR UPDATE could lock rows of %s, which is not the shadow's", table)
	}
	definition, err := w.enter(visit{kind: routing.KindTable, name: table, locks: true})
	switch {
	case err != nil:
		return err
	case definition.Hidden:
		return errHidden(routing.KindTable, table)
	case definition.View:
		return w.follow(definition, w.lock)
	}
	return nil
}

func (w walk) write(table routing.Name) error {
	v := visit{kind: routing.KindTable, name: table, writes: true}
	if w.seen[v] {
		return nil
	}
	definition, err := w.enter(v)
	switch {
	case err != nil || definition.Absent:
		return err
	case definition.Hidden:
		return errHidden(routing.KindTable, table)
	case definition.Remote:
		return refuse("the engine of %s keeps its rows in another table", table)
	case definition.View:
		return w.follow(definition, w.ownAndWrite)
	}
	if err := w.follow(definition, w.owns); err != nil { // its parents, sequences and MERGE members
		return err
	}
	if err := w.triggers(table); err != nil {
		return err
	}
	return w.children(table, w.ownAndWrite)
}

func (w walk) ownAndWrite(table routing.Name) error {
	if err := w.owns(table); err != nil {
		return err
	}
	return w.write(table)
}

func (w walk) triggers(name routing.Name) error {
	table, err := w.Catalog.Table(name)
	if err != nil {
		return err
	}
	for _, trigger := range table.Triggers {
		if err := w.call(profile.Use{Kind: routing.KindTrigger, Target: trigger}, true); err != nil {
			return err
		}
	}
	return nil
}

func (w walk) children(parent routing.Name, check func(routing.Name) error) error {
	keys, err := w.Catalog.ForeignKeys(parent)
	for _, key := range keys {
		if err == nil && key.Parent == parent {
			err = check(key.Child)
		}
	}
	return err
}

// call checks a stored program. One that another object names runs as its definer,
// who may see more than the shadow's account.
func (w walk) call(use profile.Use, asDefiner bool) error {
	definition, err := w.enter(visit{kind: use.Kind, name: use.Target})
	switch {
	case err != nil:
		return err
	case definition.Hidden, definition.Absent && asDefiner && use.Access != profile.Mention:
		return errHidden(use.Kind, use.Target)
	}
	if err := checkTraits(use.Kind.String()+" "+use.Target.String(), definition.Traits); err != nil {
		return err
	}
	return w.follow(definition, w.reader(definition.Traits))
}

// follow checks what a definition names. check is for the tables that it does not itself write.
func (w walk) follow(definition *catalog.Definition, check func(routing.Name) error) (err error) {
	for _, use := range definition.Uses {
		isTable := use.Kind == routing.KindTable && use.Target.Table != ""
		switch {
		case use.Access == profile.Write && isTable:
			err = w.ownAndWrite(use.Target)
		case use.Access == profile.Write:
			err = refuse("a stored program runs DDL on %s", use.Target)
		case isTable:
			err = check(use.Target)
		case use.Kind == routing.KindProcedure || use.Kind == routing.KindFunction:
			err = w.call(use, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func errPrimarys(name routing.Name) error {
	return refuse("it would reach %s, which is not the shadow's", name)
}

func errHidden(kind routing.Kind, name routing.Name) error {
	return refuse("the definition of %s %s cannot be read", kind, name)
}

package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/cmd/internal/apply/dialect"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

// Inventory is what there is to copy.
type Inventory struct {
	Schemas []inspect.Schema
	Tables  []*Table
	// Automatic lists the triggers and scheduled events, which are not copied.
	Automatic []inspect.Object

	programs []program
	omitted  []routing.Name
	problems []problem
}

type problem struct {
	object inspect.Object
	err    error
}

// Problems returns why objects cannot be copied, each with the way on.
func (inv *Inventory) Problems() (list []error) {
	for _, p := range inv.problems {
		list = append(list, fmt.Errorf("cannot copy the %s %s: %w", kindOf(p.object), p.object.Name, p.err))
	}
	return list
}

// Table is a table to copy. Its Body is in the target's dialect.
type Table struct {
	*sourcedef.Table
	Target   routing.Name
	Sharing  routing.Sharing
	Rows     int64 // the server's estimate
	Sequence bool

	create string
}

// program is a view or a stored routine.
type program struct {
	inspect.Object
	inspect.Definition
}

// ReadInventory lists what an origin follows, with its definitions. It passes over what is dropped meanwhile.
func ReadInventory(ctx context.Context, o *sourcedef.Origin, source *sqlconn.Conn) (*Inventory, error) {
	inv := &Inventory{}
	return inv, inv.read(ctx, o, source, func(routing.Kind, routing.Name) bool { return true })
}

// selection picks objects. A schema is a table without a name.
type selection func(routing.Kind, routing.Name) bool

// read replaces what the inventory has of some objects with what the source has now.
func (inv *Inventory) read(ctx context.Context, o *sourcedef.Origin, source *sqlconn.Conn, selected selection) error {
	inv.forget(selected)
	query := source.Bind(ctx)
	schemas, err := inspect.Schemas(query)
	if err != nil {
		return err
	}
	for _, schema := range schemas {
		if name := (routing.Name{Schema: schema.Name}); o.Follows(name) && selected(routing.KindTable, name) {
			inv.Schemas = append(inv.Schemas, schema)
		}
	}
	objects, err := inspect.TablesAndPrograms(query)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if object.Name = o.Key(object.Name); !selected(object.Kind, object.Name) {
			continue
		}
		err := inv.add(o, object, query)
		switch {
		case err == nil, mysqlerr.IsNoObject(err):
		case source.Lost(), mysqlerr.IsContention(err):
			return err
		default:
			inv.problems = append(inv.problems, problem{object, err})
		}
	}
	return nil
}

func (inv *Inventory) forget(selected selection) {
	table := func(name routing.Name) bool { return selected(routing.KindTable, name) }
	object := func(o inspect.Object) bool { return selected(o.Kind, o.Name) }
	schema := func(s inspect.Schema) bool { return table(routing.Name{Schema: s.Name}) }
	inv.Schemas = slices.DeleteFunc(inv.Schemas, schema)
	inv.Tables = slices.DeleteFunc(inv.Tables, func(t *Table) bool { return table(t.Name) })
	inv.Automatic = slices.DeleteFunc(inv.Automatic, object)
	inv.programs = slices.DeleteFunc(inv.programs, func(p program) bool { return object(p.Object) })
	inv.omitted = slices.DeleteFunc(inv.omitted, table)
	inv.problems = slices.DeleteFunc(inv.problems, func(p problem) bool { return object(p.object) })
}

func kindOf(object inspect.Object) string {
	if object.IsView() {
		return "view"
	}
	return object.Kind.String()
}

func (inv *Inventory) add(o *sourcedef.Origin, object inspect.Object, query inspect.Query) error {
	isTable := object.Kind == routing.KindTable && !object.IsView()
	isRoutine := object.Kind == routing.KindProcedure || object.Kind == routing.KindFunction
	switch {
	case !o.HoldsData(object.Name.Schema):
	case object.Kind == routing.KindTrigger, object.Kind == routing.KindEvent:
		inv.Automatic = append(inv.Automatic, object)
	case isTable && o.Follows(object.Name):
		return inv.addTable(o, object, query)
	case isTable:
		inv.omitted = append(inv.omitted, object.Name)
	case object.IsView() && o.Follows(object.Name), isRoutine && o.Follows(routing.Name{Schema: object.Name.Schema}):
		definition, err := inspect.ReadDefinition(object.Kind, object.Name, query)
		if isRefusal(err) {
			return fmt.Errorf("%w; the source's account needs SELECT and SHOW VIEW on it", err)
		}
		if err != nil {
			return err
		}
		inv.programs = append(inv.programs, program{object, definition})
	}
	return nil
}

func isRefusal(err error) bool { return mysqlerr.IsServerError(err) && !mysqlerr.IsContention(err) }

const leaveItOut = "leave it out with [filter] rules"

func (inv *Inventory) addTable(o *sourcedef.Origin, object inspect.Object, query inspect.Query) error {
	definition, create, err := sourcedef.ReadTable(object.Name, object.Name, query)
	if isRefusal(err) {
		return fmt.Errorf("%w; the source's account needs SELECT on it", err)
	}
	if err != nil || definition == nil {
		return err
	}
	t := &Table{Table: definition, Rows: object.Rows, Sequence: object.Type == "SEQUENCE"}
	switch {
	case object.Type == "SYSTEM VERSIONED":
		return fmt.Errorf("it is system-versioned, and its history cannot be written to; %s", leaveItOut)
	case t.Sequence && !o.Pair.Target.IsMariaDB():
		return fmt.Errorf("it is a sequence, and MySQL has none; %s", leaveItOut)
	}
	for _, column := range t.Columns {
		if column.Collation != "" && !o.Pair.HasCollation(o.Pair.Collation(column.Collation)) {
			return fmt.Errorf("the target has nothing like the collation %s of its column %s; "+
				"change that on the source, or %s", column.Collation, column.Name, leaveItOut)
		}
	}
	t.create = strings.Join(o.Pair.Translate(dialect.Read(create, 0), inspect.Table{}), "")
	t.Body = dialect.TableBody(t.create)
	if t.Target, _, err = o.Router.Route(o.Routed(t.Name)); err != nil {
		return err
	}
	policy, err := o.Router.Policy(o.Routed(t.Name))
	t.Sharing = policy.Sharing()
	inv.Tables = append(inv.Tables, t)
	return err
}

func (inv *Inventory) catalog(o *sourcedef.Origin) *sourcedef.Catalog {
	catalog := sourcedef.NewCatalog()
	for _, schema := range inv.Schemas {
		catalog.Collations[schema.Name] = targetCollation(o, schema.Collation)
	}
	for _, table := range inv.Tables {
		catalog.Tables[table.Name] = table.Table
	}
	for _, name := range inv.omitted {
		catalog.Omitted[name] = true
	}
	return catalog
}

// targetCollation returns nothing if the target has no such collation.
func targetCollation(o *sourcedef.Origin, collation string) string {
	if name := o.Pair.Collation(collation); o.Pair.HasCollation(name) {
		return name
	}
	return ""
}

// start commits what the log needs to go on from a position.
func (inv *Inventory) start(o *sourcedef.Origin, w *apply.Writer, catalog *sourcedef.Catalog, at binlog.Position,
	more []apply.Checkpoint,
) error {
	progress := binlog.Progress{Position: at, Triggers: len(inv.Automatic) > 0}
	checkpoints := slices.Concat(more, catalog.Checkpoints(o, w, catalog.Names()),
		[]apply.Checkpoint{progress.Checkpoint(w)})
	if err := w.End(apply.Position{Log: at.File, Offset: at.Offset}, time.Time{}, checkpoints...); err != nil {
		return err
	}
	return w.Flush()
}

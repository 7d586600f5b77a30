package binlog

import (
	"context"
	"slices"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tableroute/tableroute/cmd/internal/apply/binlog/internal/dump"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog/internal/rowimage"
	"github.com/tableroute/tableroute/cmd/internal/apply/dialect"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/routing"
)

// Activity is what a stretch of a log says has happened to the source's tables.
// In its maps, a name without a table stands for a whole schema, and the zero name for everything.
type Activity struct {
	firstDDL   map[routing.Name]Position
	lastChange map[routing.Name]Position
	// defaults holds the schemas that were created or altered, which does nothing to a table.
	defaults map[routing.Name]bool
	// programs is set by DDL on a routine, a trigger or a scheduled event.
	programs bool
}

// Scan reads a stretch of a source's log, without applying it.
func Scan(ctx context.Context, o *sourcedef.Origin, from, to Position) (*Activity, error) {
	a := &Activity{
		firstDDL: map[routing.Name]Position{}, lastChange: map[routing.Name]Position{},
		defaults: map[routing.Name]bool{},
	}
	reader := o.NewReader()
	err := logOf(o).Read(ctx, from, to, func(t *dump.Transaction) (keep bool, err error) {
		if t.Ending == dump.XACommit || t.Fault != nil {
			a.lastChange[routing.Name{}] = t.Start
		}
		for event, err := range t.Events() {
			if err == nil {
				err = a.add(o, reader, event, t.Start)
			}
			if err != nil {
				return false, err
			}
		}
		return false, nil
	})
	return a, err
}

func (a *Activity) add(o *sourcedef.Origin, reader *sourcedef.Reader, event dump.Event, at Position) (err error) {
	defer dump.Recover(&err, event)
	switch {
	case event.Type() == replication.TABLE_MAP_EVENT:
		a.lastChange[o.Key(rowimage.TableName(event.Body()))] = at
	case event.Type() == replication.EXECUTE_LOAD_QUERY_EVENT:
		a.lastChange[routing.Name{}] = at
	case event.IsQuery():
		l, err := readStatement(reader, event)
		switch {
		case err != nil, l.analysis.Defines && l.analysis.Verb == "":
			a.define(routing.Name{}, at)
		case !l.concerns(o):
		case l.changesRows():
			a.lastChange[routing.Name{}] = at // A trigger may have changed any table.
		case l.analysis.Defines:
			a.addDDL(o, l, at)
		}
	}
	return nil
}

func (a *Activity) addDDL(o *sourcedef.Origin, l logged, at Position) {
	a.programs = a.programs || l.analysis.Automatic || len(l.analysis.Names) == 0 && l.kind.Subject == dialect.Other
	for _, name := range l.analysis.Names {
		switch {
		case !o.HoldsData(name.Schema):
		case l.kind.Subject == dialect.Schema && l.kind.Verb != "DROP" && !l.kind.Replaces:
			a.defaults[name] = true
		default:
			a.define(name, at)
		}
	}
}

func (a *Activity) define(name routing.Name, at Position) {
	a.lastChange[name] = at
	if _, earlier := a.firstDDL[name]; !earlier {
		a.firstDDL[name] = at
	}
}

func covering(table routing.Name) []routing.Name {
	return []routing.Name{table, {Schema: table.Schema}, {}}
}

// HasDDL reports whether anything was created, changed or dropped.
func (a *Activity) HasDDL() bool { return a.programs || len(a.firstDDL)+len(a.defaults) > 0 }

// Defines reports whether DDL may have touched an object. A schema is a table without a name.
func (a *Activity) Defines(kind routing.Kind, name routing.Name) bool {
	touched := func(name routing.Name) bool {
		_, found := a.firstDDL[name]
		return found
	}
	return kind != routing.KindTable && a.programs || a.defaults[name] || slices.ContainsFunc(covering(name), touched)
}

// Overlap finds an object that DDL in both stretches may have touched, among those that matter.
// The zero name stands for one that is not known.
func (a *Activity) Overlap(b *Activity, matters func(routing.Name) bool) (name routing.Name, found bool) {
	for _, pair := range [][2]*Activity{{a, b}, {b, a}} {
		one, other := pair[0], pair[1]
		for name := range one.firstDDL {
			both := other.Defines(routing.KindTable, name) || name.Table == "" && other.programs
			if both && (name.Table == "" || matters(name)) {
				return name, true
			}
		}
		for schema := range one.defaults {
			if other.Defines(routing.KindTable, schema) && matters(schema) {
				return schema, true
			}
		}
	}
	return routing.Name{}, a.programs && b.programs
}

// DefinedBefore reports whether DDL touched a table before a position.
func (a *Activity) DefinedBefore(table routing.Name, position Position) bool {
	for _, name := range covering(table) {
		if at, found := a.firstDDL[name]; found && at.Before(position) {
			return true
		}
	}
	return false
}

// ChangedSince reports whether a table may have changed since a position. It does not see cascades.
func (a *Activity) ChangedSince(table routing.Name, position Position) bool {
	for _, name := range covering(table) {
		if at, found := a.lastChange[name]; found && !at.Before(position) {
			return true
		}
	}
	return false
}

// Defined lists the tables that DDL named.
func (a *Activity) Defined() (tables []routing.Name) {
	for name := range a.firstDDL {
		if name.Table != "" {
			tables = append(tables, name)
		}
	}
	return tables
}

package footprint

import (
	"errors"
	"slices"

	"github.com/tableroute/tableroute/cmd/internal/shadow/catalog"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/routing"
)

// walk follows a statement through the views, triggers, foreign keys and routines that it sets off.
type walk struct {
	Statement
	Footprint
	objects catalog.Reader
	seen    []visit
	err     error
}

type visit struct {
	kind routing.Kind
	name routing.Name
	mode Mode
}

func (w *walk) add(table routing.Name, mode Mode, rows ...Rows) {
	for _, r := range merged(rows) {
		w.Accesses = append(w.Accesses, Access{Resource{Table: table}, r, mode})
	}
}

// check reports whether a look-up worked. What the server will not show may be anything.
func (w *walk) check(err error) bool {
	switch {
	case errors.Is(err, catalog.ErrUnreachable):
		w.err = err
	case err != nil:
		w.Unknown = true
	}
	return err == nil
}

func (w *walk) definitionOf(kind routing.Kind, name routing.Name) *catalog.Definition {
	if w.err == nil {
		if d, err := w.objects.Definition(kind, name); w.check(err) {
			return d
		}
	}
	return &catalog.Definition{Absent: true}
}

func (w *walk) tableOf(name routing.Name) *catalog.Table {
	if w.err == nil {
		if table, err := w.objects.Table(name); w.check(err) {
			return table
		}
	}
	return &catalog.Table{}
}

func (w *walk) foreignKeysOf(name routing.Name) []inspect.ForeignKey {
	if w.err != nil {
		return nil
	}
	keys, err := w.objects.ForeignKeys(name)
	w.check(err)
	return keys
}

// named takes an object that the statement itself names.
func (w *walk) named(use profile.Use, name routing.Name) {
	mode := modeOf(use)
	if w.Pattern.locks || w.Request.Statement.Has(profile.LocksRows) {
		mode = max(mode, Lock)
	}
	isRoutine := use.Kind == routing.KindProcedure || use.Kind == routing.KindFunction
	if isRoutine && use.Access != profile.Mention && !isServers(name) && w.definitionOf(use.Kind, name).Absent {
		w.Unknown = true // the ledger may have it under another name
	}
	if use.Kind != routing.KindTable || isServers(name) {
		w.reach(use.Kind, name, mode)
		return
	}
	d := w.definitionOf(use.Kind, name)
	if d.Absent || d.Hidden || d.View || d.Sequence || d.Remote {
		w.reach(use.Kind, name, mode)
		return
	}
	table := w.tableOf(name)
	w.Order.Total = w.Pattern.alone && w.Pattern.isTotal(table.Table, w.Parameters)
	switch {
	case mode == Write:
		w.write(name, d, table)
	case w.Pattern.alone:
		w.add(name, mode, w.selected(table)...)
	default:
		w.add(name, mode, All)
	}
}

// selected returns the rows that the statement's WHERE allows.
func (w *walk) selected(table *catalog.Table) []Rows {
	return rowsOf(primaryKey(table.Table), func(column inspect.Column) []span {
		return parameters(w.Parameters).spansOf(column, w.Pattern.conditions)
	})
}

// reach takes the whole of an object, and all that it leads to.
func (w *walk) reach(kind routing.Kind, name routing.Name, mode Mode) {
	here := visit{kind, name, mode}
	if kind > routing.KindFunction || slices.Contains(w.seen, here) {
		return
	}
	w.seen = append(w.seen, here)
	if isServers(name) {
		w.Chance = w.Chance || kind == routing.KindTable
		return
	}
	d := w.definitionOf(kind, name)
	switch {
	case d.Hidden || d.Remote:
		w.Unknown = true
	case kind != routing.KindTable:
		w.body(d, Look)
	case d.View:
		w.body(d, mode)
	case d.Sequence: // which a read may advance
		w.Irreversible, w.MakesIDs = true, true
		w.add(name, Write, All)
	case mode != Write:
		w.add(name, mode, All)
	case d.Absent: // or temporary
		w.Irreversible, w.Stamps = true, true
		w.add(name, Write, All)
	default:
		table := w.tableOf(name)
		w.MakesIDs = w.MakesIDs || autoColumn(table) >= 0
		w.writeRows(name, d, table, change{rows: []Rows{All}, adds: true, removes: true})
	}
}

// body takes what a view or a program names. mode is for the tables that it does not itself write.
func (w *walk) body(d *catalog.Definition, mode Mode) {
	w.Unknown = w.Unknown || d.Traits&(profile.Opaque|profile.ServerWide) != 0
	w.Stamps = w.Stamps || d.Traits&profile.ReadsClock != 0
	w.Chance = w.Chance || d.Traits&(profile.Chance|profile.Picks|profile.Limits|profile.UserLocks) != 0
	if d.Traits&profile.LocksRows != 0 {
		mode = max(mode, Lock)
	}
	for _, use := range d.Uses {
		if use.Target.Table != "" {
			w.reach(use.Kind, use.Target, max(mode, modeOf(use)))
		}
	}
}

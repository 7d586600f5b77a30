package verify

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// describePair returns how to compare the rows of a table. If they cannot or need not be compared,
// it returns nil, and result says why.
func describePair(ctx context.Context, conns *pair, result *Result, options Options) (*layout, error) {
	names := [2]routing.Name{result.Source, result.Target}
	var tables [2]inspect.Table
	err := conns.each(func(s side, conn *sqlconn.Conn) (err error) {
		tables[s], err = inspect.ReadTable(names[s], conn.Bind(ctx))
		switch {
		case s == target && mysqlerr.IsNoTable(err):
			result.Problem = "missing from the target"
			return nil
		case s == source && err == nil && len(options.IgnoreColumns) == 0:
			// Grants on single columns would hide the others from the description.
			return conn.Exec(ctx, "SELECT * FROM "+sqltext.Qualified(names[s].Schema, names[s].Table)+" LIMIT 0")
		}
		return err
	})
	if err != nil || result.Problem != "" {
		return nil, err
	}

	ignored := func(c inspect.Column) bool {
		return slices.ContainsFunc(options.IgnoreColumns, func(name string) bool {
			return strings.EqualFold(name, c.Name) || strings.EqualFold(name, result.Source.Table+"."+c.Name) ||
				strings.EqualFold(name, result.Source.String()+"."+c.Name)
		})
	}
	own := func(c inspect.Column) bool { return result.policy.Merge && c.Name == merged.Column }
	if missing := columnsNotIn(tables[source], tables[target], ignored); len(missing) > 0 {
		result.Problem = "columns missing from the target: " + strings.Join(missing, ", ")
		return nil, nil
	}
	result.TargetOnly = columnsNotIn(tables[target], tables[source], own)
	if result.View {
		return nil, nil
	}

	table := newLayout(result, tables, ignored, options)
	if len(table.fields) == 0 {
		result.Problem = "--ignore-columns leaves no column to compare"
		return nil, nil
	}
	sameFlavor := conns[source].Server().IsMariaDB() == conns[target].Server().IsMariaDB()
	result.Notes = slices.Concat(typeNotes(table.fields, sameFlavor), keyNotes(tables, result.policy))
	if result.policy.HasHistory() {
		found, err := inspect.Find(routing.KindTable, result.policy.History, conns[target].Bind(ctx))
		if err != nil {
			return nil, target.blame(err)
		}
		if found == inspect.Absent {
			result.Notes = append(result.Notes, "the target has no history "+result.policy.History.String())
		}
	}
	return table, nil
}

func columnsNotIn(table, other inspect.Table, except func(inspect.Column) bool) []string {
	var names []string
	for _, c := range table.Columns {
		if other.Position(c.Name) < 0 && !except(c) {
			names = append(names, c.Name)
		}
	}
	return names
}

// displayWidth is what only some servers print, such as the 11 of int(11).
var displayWidth = regexp.MustCompile(`^(\w*int|year)\(\d+\)`)

func typeNotes(fields []field, sameFlavor bool) []string {
	describe := func(c inspect.Column) string {
		text := displayWidth.ReplaceAllString(c.Type, "$1")
		switch {
		case !sameFlavor && text == "longtext":
			text = "json" // MariaDB's name for it
		case sameFlavor && c.Collation != "": // The two have different defaults.
			text += " " + c.Collation
		}
		if !c.Nullable {
			text += " NOT NULL"
		}
		return text
	}
	var notes []string
	for _, f := range fields {
		if from, to := describe(f[source]), describe(f[target]); from != to {
			notes = append(notes, fmt.Sprintf("%s is %s on the source, and %s on the target", f[source].Name, from, to))
		}
	}
	return notes
}

func keyNotes(tables [2]inspect.Table, policy routing.Policy) []string {
	var keys [2][]string
	for s, table := range tables {
		for _, index := range table.Indexes {
			kind, columns := "key", index.Columns
			switch {
			case index.Name == "PRIMARY":
				kind = "primary key"
			case index.Unique:
				kind = "unique key"
			}
			if policy.Merge {
				columns = withoutSourceColumn(columns)
			}
			keys[s] = append(keys[s], kind+" ("+strings.ToLower(strings.Join(columns, ", "))+")")
		}
	}
	var notes []string
	for s := range keys {
		for _, key := range keys[s] {
			if !slices.Contains(keys[side(s).other()], key) && (side(s) == source || !policy.Merge) {
				notes = append(notes, fmt.Sprintf("only the %s has the %s", side(s), key))
			}
		}
	}
	return notes
}

func withoutSourceColumn(columns []string) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return name == merged.Column })
}

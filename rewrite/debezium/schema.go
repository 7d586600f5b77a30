package debezium

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/internal/jsonspan"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

func (r *renamer) schemaChange(e *changeevent.Event) (keep bool, err error) {
	if err := r.changedTables(e); err != nil {
		return false, err
	}
	script, err := r.probe.ReadDDL(e, r.known.find)
	if err != nil {
		return false, fmt.Errorf("field ddl: %w", err)
	}
	r.known.note(script)
	r.edits.SetText(e.Database, r.home(e.DatabaseName()))
	ddl, keep, err := rewriteAll(r.session, script.Context, script.SQL)
	if err != nil {
		return false, fmt.Errorf("field ddl: %w", err)
	}
	if !keep {
		return false, nil
	}
	if ddl == "" && len(e.DDL.Text()) > 0 {
		ddl = "/* nothing to do on the target */" // a server refuses an empty statement
	}
	r.edits.SetText(e.DDL, ddl)
	return true, r.query(e.Query, script.Context.Schema)
}

// home returns the default schema that routed statements need in place of a source schema.
func (r *renamer) home(schema string) string {
	r.session.Assume(rewrite.Context{Schema: schema})
	return r.session.TargetSchema()
}

// rewriteAll routes every statement of sql. It reports false if a filter took them all.
func rewriteAll(session *rewrite.Session, context rewrite.Context, sql []byte) (_ string, keep bool, _ error) {
	session.Assume(context)
	var out []byte
	for keep = len(sql) == 0; len(sql) > 0; {
		step, err := session.Query(sql, true)
		if err != nil {
			return "", false, err
		}
		for _, statement := range step.Before {
			out = append(append(out, statement...), ";\n"...)
		}
		out, sql, keep = step.SQL.AppendTo(out), step.Rest, keep || !step.Skipped
		if len(step.SQL) > 0 && len(sql) > 0 {
			out = append(out, ';')
		}
		if err := step.Done(nil); err != nil {
			return "", false, err
		}
	}
	return string(out), keep, nil
}

var changeTypes = map[string]routing.Event{
	"CREATE": routing.EventCreateTable,
	"ALTER":  routing.EventAlterTable,
	"DROP":   routing.EventDropTable,
}

// changedTables routes tableChanges and the names in source.
func (r *renamer) changedTables(e *changeevent.Event) (err error) {
	var named []routing.Name
	r.edits.Retain(e.TableChanges, func(change jsonspan.Value) bool {
		id := change.Get("id")
		names, ok := changeevent.ParseTableIDs(string(id.Text()))
		if !ok {
			err = changeevent.BadField("tableChanges.id", `expected "db"."table"`)
			return true
		}
		named = append(named, names...)
		// A list of tables loses its filtered members, and so does its description.
		if len(names) == 1 && r.router.Ignores(names[0], changeTypes[string(change.Get("type").Text())]) {
			return false
		}
		targets, failure := r.routeAll(names)
		err = cmp.Or(err, failure)
		r.edits.SetText(id, changeevent.FormatTableIDs(targets))
		err = cmp.Or(err, r.previousID(change.Get("previousId")))
		return true
	})
	return cmp.Or(err, r.sourceNames(e, named))
}

// previousID routes the old name of a renamed table, as a record of the schema history gives it.
func (r *renamer) previousID(id jsonspan.Value) error {
	if id.Empty() {
		return nil
	}
	names, ok := changeevent.ParseTableIDs(string(id.Text()))
	if !ok {
		return changeevent.BadField("tableChanges.previousId", `expected "db"."table"`)
	}
	targets, err := r.routeAll(names)
	r.edits.SetText(id, changeevent.FormatTableIDs(targets))
	return err
}

// sourceNames routes source.db and source.table, which may list several tables with commas.
func (r *renamer) sourceNames(e *changeevent.Event, named []routing.Name) error {
	source := e.Name()
	if source.Table == "" {
		r.edits.SetText(e.DB, r.home(source.Schema))
		return nil
	}
	source.Schema = cmp.Or(source.Schema, e.DatabaseName())
	sources := []routing.Name{source}
	if !slices.Contains(named, source) {
		sources = nil
		for table := range strings.SplitSeq(source.Table, ",") {
			sources = append(sources, routing.Name{Schema: source.Schema, Table: table})
		}
	}
	targets, err := r.routeAll(sources)
	if err != nil {
		return err
	}
	tables := make([]string, len(targets))
	for i, target := range targets {
		tables[i] = target.Table
	}
	r.edits.SetText(e.DB, targets[0].Schema)
	r.edits.SetText(e.Table, strings.Join(tables, ","))
	return nil
}

func (r *renamer) routeAll(sources []routing.Name) (targets []routing.Name, err error) {
	targets = make([]routing.Name, len(sources))
	for i, source := range sources {
		targets[i], _, err = r.router.Route(source)
		if err != nil {
			break
		}
	}
	return targets, err
}

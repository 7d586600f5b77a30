package catalog

import (
	"maps"
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/routing"
)

// fillActivity finds source names for a table of locks or jobs. Its rows may appear after the look-up,
// so it shows all but those that no name reaches. A table that is asked for by name needs no look-up.
func (q *Query) fillActivity(t *derived, l layout, d demand) error {
	keys := []string{"IFNULL(" + l.schema + ", '')", "IFNULL(" + l.name + ", '')"}
	targets, byName := q.consider(d, aTable)
	if !byName {
		rows, err := q.LookUp("FROM "+t.from()+" GROUP BY "+l.schema+", "+l.name, l.schema, l.name)
		if err != nil && !lookup.IsRefusal(err) { // the statement gets that error itself
			return err
		}
		for _, values := range rows {
			targets = append(targets, routing.Name{Schema: values[0], Table: values[1]})
		}
	}
	hidden, schemas := branches{keys: keys}, map[string]bool{}
	t.shown.keys = []string{l.schema, l.name}
	for _, target := range targets {
		r := row{l.schema: target.Schema, l.name: target.Table, keys[0]: target.Schema, keys[1]: target.Table}
		source, visible := q.Object(target)
		if !visible {
			hidden.add(r, "", "")
			continue
		}
		t.shown.add(r, "", "")
		t.change(r, l.schema, source.Schema, keys...)
		t.change(r, l.name, source.Table, keys...)
		schemas[source.Schema] = true
	}
	switch {
	case byName:
	case len(hidden.list) > 0:
		t.condition = "NOT (" + hidden.membership() + ")"
	default:
		t.condition = "TRUE"
	}
	q.changeStatements(t, l, d, slices.Sorted(maps.Keys(schemas)))
	return nil
}

// changeStatements lets a job be found by the statement that the client sent, under any of some default schemas.
func (q *Query) changeStatements(t *derived, l layout, d demand, schemas []string) {
	for _, statement := range d.statements {
		written, _ := q.Dialect.Charset.Decode(statement)
		for _, schema := range schemas {
			if sent := q.Route(statement, schema); sent != "" {
				t.change(row{l.statement: sent}, l.statement, written, l.statement)
			}
		}
	}
}

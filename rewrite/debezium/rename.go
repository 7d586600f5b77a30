package debezium

import (
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/internal/jsonspan"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/rewrite/debezium/eventsql"
	"github.com/tableroute/tableroute/routing"
)

// renamer finds the edits for one event at a time.
type renamer struct {
	router  *routing.Router
	probe   *eventsql.Probe
	session *rewrite.Session
	// queries has no filters: a row that is kept needs its statement, whatever else that touches.
	queries   *rewrite.Session
	lastQuery struct{ schema, sql, routed string } // every row of a statement repeats it

	known  knownTables
	dotted map[string]routing.Name // tables with a dot in their name, as transaction markers spell them
	edits  jsonspan.Edits
}

func newRenamer(router *routing.Router, ledger *routing.Ledger) *renamer {
	if ledger == nil {
		ledger = routing.NewLedger()
	}
	return &renamer{
		router:  router,
		probe:   eventsql.NewProbe(router, "", false),
		session: rewrite.New(router, rewrite.Options{Ledger: ledger}).NewSession("", nil),
		queries: rewrite.New(router.WithoutFilters(), rewrite.Options{Ledger: ledger}).NewSession("", nil),
		known:   knownTables{ledger, map[routing.Name]bool{}},
		dotted:  map[string]routing.Name{},
	}
}

func (r *renamer) rename(e *changeevent.Event) (keep bool, err error) {
	switch e.Kind {
	case changeevent.RowChange:
		return r.rowChange(e)
	case changeevent.SchemaChange:
		return r.schemaChange(e)
	case changeevent.Transaction:
		return true, r.transaction(e)
	default:
		return true, nil
	}
}

func (r *renamer) rowChange(e *changeevent.Event) (keep bool, err error) {
	source := e.Name()
	r.known.exists[source] = true
	if strings.Contains(source.Schema, ".") || strings.Contains(source.Table, ".") {
		r.dotted[source.String()] = source
	}
	target, skip, err := r.session.RouteRows(source, e.Op.Filtered())
	if skip || err != nil {
		return false, err
	}
	r.edits.SetText(e.DB, target.Schema)
	r.edits.SetText(e.Table, target.Table)
	return true, r.query(e.Query, source.Schema)
}

// query takes bare names to be in the changed table's schema; the event does not say what the default was.
func (r *renamer) query(query jsonspan.Value, schema string) error {
	sql, last := query.Text(), &r.lastQuery
	if len(sql) == 0 {
		return nil
	}
	if last.schema != schema || last.sql != string(sql) {
		routed, err := r.routeQuery(sql, schema)
		if err != nil {
			return fmt.Errorf("field source.query: %w", err)
		}
		last.schema, last.sql, last.routed = schema, string(sql), routed
	}
	r.edits.SetText(query, last.routed)
	return nil
}

func (r *renamer) routeQuery(sql []byte, schema string) (string, error) {
	script, err := r.probe.Read(sql, schema)
	if err != nil {
		return "", err
	}
	routed, _, err := rewriteAll(r.queries, script.Context, sql)
	return routed, err
}

func (r *renamer) transaction(e *changeevent.Event) error {
	for collection := range e.Collections.Elements() {
		id := collection.Get("data_collection")
		routed, err := r.collection(string(id.Text()))
		if err != nil {
			return fmt.Errorf("field data_collections: %w", err)
		}
		r.edits.SetText(id, routed)
	}
	return nil
}

// collection routes "db.table". Of several dots, only an earlier row can tell which is the separator.
func (r *renamer) collection(id string) (string, error) {
	if source, known := r.dotted[id]; known {
		target, _, err := r.router.Route(source)
		return target.String(), err
	}
	routed, found := id, false
	for i, c := range id {
		if c != '.' {
			continue
		}
		target, _, err := r.router.Route(routing.Name{Schema: id[:i], Table: id[i+1:]})
		if err != nil {
			return "", err
		}
		if found && routed != target.String() {
			return "", fmt.Errorf("%w: it is not clear which dot in %q ends the schema; "+
				"put the table's rows in the same stream", routing.ErrTableRoutingFailed, id)
		}
		routed, found = target.String(), true
	}
	return routed, nil
}

package binlog

import (
	"bytes"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog/internal/dump"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog/internal/rowimage"
	"github.com/tableroute/tableroute/cmd/internal/apply/dialect"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/routing"
)

// maxMapped bounds the cache of table maps. A server gives a table a new id each time that it opens it.
const maxMapped = 1 << 14

// mapped is a table as one table map describes it.
type mapped struct {
	event   dump.Event
	name    routing.Name
	ignored [apply.Copy]bool

	// These are made at the first row, since a statement also maps the tables that it only might change.
	plan    *apply.TablePlan
	decoder *rowimage.Decoder
}

// rowSource gives the writer the rows of a transaction.
type rowSource struct {
	origin  *sourcedef.Origin
	writer  *apply.Writer
	catalog *sourcedef.Catalog

	format    dump.Event
	committed time.Time
	tables    map[uint64]*mapped
	change    apply.Change
	add       func(*apply.Change) error
}

func newRowSource(o *sourcedef.Origin, w *apply.Writer, catalog *sourcedef.Catalog) *rowSource {
	return &rowSource{origin: o, writer: w, catalog: catalog, tables: map[uint64]*mapped{}, add: w.Add}
}

// forget drops what was worked out from the definitions.
func (r *rowSource) forget() {
	for _, table := range r.tables {
		table.plan = nil
	}
}

func (r *rowSource) begin(t *dump.Transaction, format dump.Event) {
	if len(r.tables) > maxMapped {
		clear(r.tables)
	}
	r.format, r.committed, r.change = format, t.Time, apply.Change{At: start(t)}
}

func (r *rowSource) take(event dump.Event) (err error) {
	defer dump.Recover(&err, event)
	switch event.Type() {
	case replication.TABLE_MAP_EVENT:
		r.mapTable(event)
		return nil
	case replication.ROWS_QUERY_EVENT:
		r.annotate(event.Body()[1:])
		return nil
	case replication.MARIADB_ANNOTATE_ROWS_EVENT:
		r.annotate(event.Body())
		return nil
	}
	rows, known := rowimage.Parse(event.Type(), event.Body())
	if !known {
		return fmt.Errorf("%w: event type %d is unknown; a newer tableroute may know it", ErrBroken, byte(event.Type()))
	}
	r.change.Time = r.timeOf(event)
	err = r.addRows(rowimage.TableID(event.Body()), rows)
	r.change.Replaces = r.change.Replaces && !rows.EndsStatement()
	return err
}

// timeOf returns when rows were changed. The commit's time is finer, but a statement may have run long before it.
func (r *rowSource) timeOf(event dump.Event) time.Time {
	ran := time.Unix(int64(event.Seconds()), 0)
	if r.committed.Sub(ran).Abs() < 2*time.Second {
		return r.committed
	}
	return ran
}

// annotate takes the statement behind the next rows, where the log has it.
func (r *rowSource) annotate(sql []byte) {
	r.change.Replaces = dialect.Verb(string(sql[:min(len(sql), 1024)])) == "REPLACE"
}

func (r *rowSource) mapTable(event dump.Event) {
	id := rowimage.TableID(event.Body())
	if known := r.tables[id]; known != nil && bytes.Equal(known.event.Body(), event.Body()) {
		return
	}
	table := &mapped{event: event, name: r.origin.Key(rowimage.TableName(event.Body()))}
	for op := range table.ignored {
		table.ignored[op] = !r.origin.Follows(table.name) || r.writer.Ignores(table.name, apply.Op(op))
	}
	r.tables[id] = table
}

func (r *rowSource) addRows(id uint64, rows rowimage.Rows) error {
	table := r.tables[id]
	switch {
	case table == nil && rows.IsPlaceholder():
		return nil
	case table == nil:
		return fmt.Errorf("%w: rows come without a table map", ErrBroken)
	case table.ignored[rows.Op()]:
		return nil
	}
	if table.plan == nil || table.plan.Stale() {
		if err := r.prepare(table); err != nil {
			return err
		}
	}
	r.change.Plan, r.change.Cascades = table.plan, rows.Cascades()
	return table.decoder.Decode(rows, &r.change, r.add)
}

func (r *rowSource) prepare(table *mapped) error {
	definition := r.catalog.Tables[table.name]
	if definition == nil {
		return sourcedef.NotCopied(table.name)
	}
	logged, err := rowimage.ParseTableMap(r.format, table.event)
	if err != nil {
		return fmt.Errorf("%w: the table map of %s: %w", ErrBroken, table.name, err)
	}
	plan, fields, err := sourcedef.Plan(r.writer, table.name, definition.Columns)
	if err != nil {
		return err
	}
	if table.decoder, err = rowimage.NewDecoder(logged, fields, definition.HiddenColumns()); err != nil {
		return fmt.Errorf("%w: the rows of %s do not fit its definition, as after DDL that was not logged: %w",
			apply.ErrRow, table.name, err)
	}
	table.plan = plan
	return nil
}

// Package schemaddl turns CREATE, ALTER and DROP DATABASE into statements that act on one source
// and nothing else, though its tables may be in several target schemas, beside those of others.
package schemaddl

import (
	"slices"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/ownership"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/state"
	"github.com/tableroute/tableroute/routing"
)

// text is a statement in pieces.
type text = [][]byte

// Result is what must happen on the target for one statement.
type Result struct {
	// Statements are to run in order, and the last one's answer is the client's. Offline there may be none.
	Statements []text
	Notices    []string
	// Dropped is the source schema that is gone once they have run, if any, and Vacated holds such target schemas.
	Dropped string
	Vacated []string
	// Missing is set if there was no such source to drop.
	Missing bool
}

// ddl is a CREATE, ALTER or DROP DATABASE, and the schemas that it acts on.
type ddl struct {
	conn   *state.Conn
	server *lookup.Server
	owners *ownership.Ownership
	st     *plan.Statement
	found  *find.Statement
	object *find.Object

	source  string
	route   routing.SchemaRoute
	targets []string // the home last, so that its answer is the client's
	record  routing.SchemaRecord
	entries []routing.Entry // all that the ledger gives to the source
	known   bool            // the ledger says that the source exists
	result  Result
}

// Translate returns what stands for a statement on the target, and begins its change to the ledger.
func Translate(
	st *plan.Statement, conn *state.Conn, server *lookup.Server, owners *ownership.Ownership,
) (Result, error) {
	found := st.Plan.Found
	d := &ddl{
		conn: conn, server: server, owners: owners,
		st: st, found: found, object: found.Subject, source: found.Subject.Name.Schema,
	}
	statements, err := d.translate()
	d.result.Statements = statements
	return d.result, err
}

func (d *ddl) translate() ([]text, error) {
	rules := d.conn.Rules()
	if d.source == "" || rules.Router.IsExempt(d.source) {
		if d.found.Kind == find.DropSchema {
			d.result.Dropped, d.result.Vacated = d.source, []string{d.source}
		}
		return []text{d.st.Splice(nil, nil)}, nil
	}
	var err error
	d.route, err = rules.Router.Schema(d.source)
	if err != nil {
		return nil, err
	}
	d.targets, err = rules.DDLTargets(d.source, d.route)
	if err != nil {
		return nil, err
	}
	slices.Reverse(d.targets)
	assigned, executed, err := d.server.GTID()
	if err != nil {
		return nil, err
	}
	if executed { // the target will not run this either, and says whether that is an error
		statement, err := d.dropNothing()
		return []text{statement}, err
	}
	if d.found.Kind == find.DropSchema || d.found.Replace {
		if err := d.owners.LockSchema(d.source); err != nil {
			return nil, err
		}
	}
	d.record, d.known = rules.Owners.Schema(d.source)
	d.entries = rules.Owners.OwnedBy(d.source)
	d.known = d.known || slices.ContainsFunc(d.targets, func(target string) bool {
		return len(d.entriesIn(target)) > 0
	})
	switch d.found.Kind {
	case find.CreateSchema:
		return d.create()
	case find.AlterSchema:
		return d.alter()
	}
	if !assigned { // the check would use up the client's GTID
		if err := d.checkMayDrop(); err != nil {
			return nil, err
		}
	}
	return d.drop()
}

func (d *ddl) home() string { return d.targets[len(d.targets)-1] }

// on returns the client's statement for one target, with prefix before its name.
func (d *ddl) on(target, prefix string) (text, error) {
	span := d.object.SchemaSpan
	if prefix == "" && (span.Empty() && target == d.conn.TargetSchema || !span.Empty() && target == d.source) {
		return d.st.Splice(nil, nil), nil
	}
	name := prefix + sqltext.Identifier(target)
	if span.Empty() {
		span.Start, span.End, name = d.found.Schema.NameAt, d.found.Schema.NameAt, " "+name
	}
	e, err := d.st.Edit(span, name)
	return d.st.Splice(nil, []plan.Edit{e}), err
}

// own returns a statement that was written here.
func (d *ddl) own(sql string) (text, error) {
	encoded, err := d.conn.Encode(sql)
	return text{encoded}, err
}

package plan

import (
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// definitions adds the edits that DDL on tables needs besides their names.
func (rs *resolver) definitions() {
	for _, c := range rs.found.Constraints {
		if table := rs.bind(c.Table); table != nil && rs.mayConsult() {
			rs.constraint(c, table)
		}
	}
	rs.nameUnnamed()
	rs.implicitIndexes()
	for _, b := range rs.routes.Bindings {
		if b.Role == find.Create && rs.found.Options != 0 {
			rs.inheritDefaults(b)
		}
		if b.To != nil && rs.found.Verb == "RENAME" {
			rs.renameInPlace(b, rs.bind(b.To))
		}
	}
}

// renameInPlace lets a RENAME pass whose two names have one target, by way of a third.
func (rs *resolver) renameInPlace(from, to *Binding) {
	if to == nil || from.Name == to.Name || from.Target != to.Target {
		return
	}
	detour, at := sqltext.Qualified(to.Target.Schema, "tableroute_renaming"), to.NameSpan.Start
	if !to.SchemaSpan.Empty() {
		at = to.SchemaSpan.Start
	}
	rs.insert(at, detour+", "+detour+" TO ")
}

// inheritDefaults gives a new table its own source's charset, where the target schema has another:
// it may be shared, or older than the source.
func (rs *resolver) inheritDefaults(table *Binding) {
	record, _ := rs.conn.Rules().Owners.Schema(table.Name.Schema)
	if record.Charset == "" && record.Collation == "" || rs.conn.Rules().IsVerbatim(table.Name.Schema) {
		return
	}
	if !rs.server.Offline() {
		collation, err := rs.server.SchemaCollation(table.Target.Schema)
		rs.fail(err)
		if collation == record.Collation {
			return
		}
	}
	rs.insert(rs.found.Options, defaultsClause(record))
}

func defaultsClause(record routing.SchemaRecord) string {
	clause := ""
	if record.Charset != "" {
		clause = " DEFAULT CHARSET=" + sqltext.Identifier(record.Charset)
	}
	if record.Collation != "" {
		clause += " COLLATE=" + sqltext.Identifier(record.Collation)
	}
	return clause
}

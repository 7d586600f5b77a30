package rewrite

import (
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// definitions adds the edits that DDL on tables needs besides their names.
func (pl *planner) definitions() {
	for _, c := range pl.found.Constraints {
		if table := pl.bind(c.Table); table != nil && pl.mayConsult() {
			pl.constraint(c, table)
		}
	}
	for _, b := range pl.routes.bindings {
		if b.Role == find.Create && pl.found.Options != 0 {
			pl.inheritDefaults(b)
		}
		if b.To != nil && pl.found.Verb == "RENAME" {
			pl.renameInPlace(b, pl.bind(b.To))
		}
	}
}

// renameInPlace lets a RENAME pass whose two names have one target, by way of a third.
func (pl *planner) renameInPlace(from, to *binding) {
	if to == nil || from.Name == to.Name || from.target != to.target {
		return
	}
	detour, at := sqltext.Qualified(to.target.Schema, "tableroute_renaming"), to.NameSpan.Start
	if !to.SchemaSpan.Empty() {
		at = to.SchemaSpan.Start
	}
	pl.insert(at, detour+", "+detour+" TO ")
}

// inheritDefaults gives a new table its own source's charset, where the target schema has another:
// it may be shared, or older than the source.
func (pl *planner) inheritDefaults(table *binding) {
	record, _ := pl.rewriter.ledger.Schema(table.Name.Schema)
	if record.Charset == "" && record.Collation == "" || pl.isVerbatim(table.Name.Schema) {
		return
	}
	if !pl.offline() {
		collation, err := pl.schemaCollation(table.target.Schema)
		if pl.fail(err); collation == record.Collation {
			return
		}
	}
	pl.insert(pl.found.Options, defaultsClause(record))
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

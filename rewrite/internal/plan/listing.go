package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
)

// listings makes a statement whose answer holds names give the source's.
func (rs *resolver) listings() {
	if !rs.conn.Rules().Renames {
		return
	}
	rs.routes.Reply = rs.reportReply()
	show, reads := rs.found.Show, rs.found.Catalog
	switch {
	case show != nil && show.Topic == find.ShowWarnings: // a look-up would clear them
		rs.routes.Reply = &Reply{Kind: Warnings}
	case show != nil && show.Topic == find.ShowPerTable:
		rs.routes.Reply = &Reply{Kind: PerTable, Column: show.Columns.At}
		rs.routeWhere(show)
	case show != nil && show.Topic == find.ShowColumns && reads == nil:
		if rs.conn.Dialect.Flavor == lex.MariaDB {
			rs.routes.Reply = &Reply{Kind: Columns}
		}
	case show == nil && reads == nil, !rs.mayConsult(), rs.server.Offline():
	default:
		query := rs.catalogQuery()
		if reads != nil {
			rs.catalogReads(query, reads)
		}
		if show != nil && rs.err == nil {
			rs.show(query, show)
		}
	}
}

func (rs *resolver) catalogQuery() *catalog.Query {
	return &catalog.Query{
		Names: *Names(rs.conn, rs.routes), Dialect: rs.conn.Dialect, Shape: &rs.st.Shape, Schema: rs.conn.Schema,
		Parameters: rs.st.Arguments.Values, Unbound: rs.st.Arguments.Unbound,
		LookUp: rs.server.Select, Columns: &rs.cache.catalogColumns, Route: rs.routeText,
	}
}

// routeText returns what would be sent for another statement, under a default schema. It is empty after a refusal.
func (rs *resolver) routeText(sql []byte, schema string) string {
	var unused []string
	var st Statement
	conn := rs.conn.Clone()
	server := lookup.NewServer(lookup.Offline(&unused), conn)
	home, _ := server.DefaultSchema(schema) // without one, bare names are refused below
	conn.SetSchema(schema, home)
	planner := NewPlanner(rs.cache, conn, server)
	if planner.Read(&st, sql) != nil || planner.Resolve(&st) != nil {
		return ""
	}
	text, _ := conn.Decode(slices.Concat(append(st.Splice(nil, st.Routes.Edits), st.Tail())...))
	return text
}

// catalogReads puts a derived table in place of each table of information_schema that holds names.
func (rs *resolver) catalogReads(query *catalog.Query, found *find.Catalog) {
	for _, read := range found.Reads {
		table, err := query.Replacement(read, found.Words)
		rs.fail(err)
		if table == "" || err != nil {
			continue
		}
		rs.routes.Derived = append(rs.routes.Derived, read)
		if !read.Aliased {
			table += " AS " + sqltext.Identifier(read.Name)
		}
		if !read.Keyword.Empty() {
			rs.replace(read.Keyword, "SELECT * FROM")
		}
		start := cmp.Or(read.Table.SchemaSpan, read.Table.NameSpan).Start
		rs.overwrite(lex.Span{Start: start, End: read.Table.NameSpan.End}, table+" ")
		for _, q := range rs.found.Qualifiers {
			if q.Scopes[0][0].Table == read.Table && !q.SchemaSpan.Empty() { // a derived table is in no schema
				rs.overwrite(lex.Span{Start: q.SchemaSpan.Start, End: q.NameSpan.End}, sqltext.Identifier(read.Name))
			}
		}
	}
}

// overwrite is replace for a span in which a name may have been replaced already.
func (rs *resolver) overwrite(span lex.Span, text string) {
	rs.routes.Edits = slices.DeleteFunc(rs.routes.Edits, func(e Edit) bool {
		return span.Start <= e.Start && e.Start < span.End
	})
	rs.replace(span, text)
}

func (rs *resolver) show(query *catalog.Query, show *find.Show) {
	var about catalog.Pair
	if show.Object != nil {
		b := rs.bind(show.Object)
		if b == nil || rs.conn.Router().IsExempt(b.Name.Schema) {
			return
		}
		about = b.Pair()
	}
	switch {
	case show.Topic == find.ShowColumns:
	case show.Topic == find.ShowIndex:
		rs.showIndex(show, about)
	case show.Topic == find.ShowOpenTables:
		rs.showOpenTables(show, about.Source.Schema)
	case show.Topic == find.ShowCreate && show.Object.IsSchema():
		rs.showCreateDatabase(query, about)
	case show.Topic == find.ShowCreate:
		rs.routes.Reply = &Reply{Kind: CreateObject, About: about}
	case (show.Topic == find.ShowTables || show.Topic == find.ShowTableStatus) && query.Untouched(about.Source.Schema):
	case show.Object == nil || rs.mayList(show.Topic, about.Target.Schema):
		listing, err := query.List(show, about.Source.Schema)
		rs.fail(err)
		rs.replaceTokens(show.Head, listing.Head)
		rs.insert(show.End, listing.Tail)
	}
}

// replaceTokens takes tokens out one by one, which leaves the version comments between them whole.
func (rs *resolver) replaceTokens(tokens []lex.Token, text string) {
	for _, token := range tokens {
		rs.overwrite(token.Span, text)
		text = " "
	}
}

var listedBy = map[find.Topic]string{
	find.ShowTables: "TABLES", find.ShowTableStatus: "TABLES", find.ShowTriggers: "TRIGGERS", find.ShowEvents: "EVENTS",
}

// mayList asks whether a schema is there and open to the client, which a query on
// information_schema would not tell. If not, the statement goes on to get that error itself.
func (rs *resolver) mayList(topic find.Topic, schema string) bool {
	_, err := rs.server.Query("SHOW " + listedBy[topic] + " FROM " + sqltext.Identifier(schema) + " LIKE ' '")
	if !mysqlerr.HasCode(err, mysql.ER_BAD_DB_ERROR, mysql.ER_DBACCESS_DENIED_ERROR) {
		rs.fail(err)
	}
	return err == nil
}

func (rs *resolver) showIndex(show *find.Show, table catalog.Pair) {
	lexer := lex.NewLexer(rs.st.Shape.Text(), &rs.conn.Dialect)
	for _, token := range show.Where {
		name, _ := lexer.Name(token)
		if token.Kind == lex.Identifier && strings.EqualFold(name, "Table") && len(rs.found.Objects) == 1 {
			rs.replace(token.Span, " IF(TRUE, "+sqltext.String(table.Source.Table)+", `Table`)")
		}
	}
	rs.routes.Reply = &Reply{Kind: Index, About: table}
}

// showOpenTables filters the rows on their way back, since information_schema has no such table.
func (rs *resolver) showOpenTables(show *find.Show, schema string) {
	matches := func(string) bool { return true }
	if !show.Like.Empty() {
		pattern, err := rs.conn.Decode(rs.conn.Dialect.Unquote(rs.st.Shape.Source(show.Like)))
		rs.fail(err)
		matches = catalog.LikeMatcher(pattern)
	}
	rs.replaceTokens(show.Head, "SHOW OPEN TABLES ")
	rs.routes.Reply = &Reply{Kind: OpenTables, About: catalog.SchemaPair(schema, ""), Matches: matches}
}

// showCreateDatabase answers 1049 for a source that a shared target has nothing of, since loaders probe with it.
func (rs *resolver) showCreateDatabase(query *catalog.Query, schema catalog.Pair) {
	source, target := schema.Source.Schema, schema.Target.Schema
	_, isKnown := rs.conn.Rules().Owners.Schema(source)
	if !isKnown && source != target && rs.mayList(find.ShowTables, target) {
		exists, err := query.Exists(source)
		rs.fail(err)
		if !exists {
			rs.fail(refusal.UnknownSchema(source))
		}
	}
	defaults, err := query.Defaults(source)
	rs.fail(err)
	rs.routes.Reply = &Reply{Kind: CreateDatabase, About: schema, Defaults: defaults}
}

// reportReply returns the reply of a statement that reports on the tables that it names, or nil.
func (rs *resolver) reportReply() *Reply {
	if !slices.ContainsFunc(rs.routes.Bindings, func(b *Binding) bool { return b.Name != b.Target && !b.IsSchema() }) {
		return nil
	}
	switch rs.found.Verb {
	case "ALTER", "ANALYZE", "CACHE", "CHECK", "CHECKSUM", "OPTIMIZE", "REPAIR":
		return &Reply{Kind: Report}
	case "LOAD":
		if rs.routes.Bindings[0].Role == find.Read { // LOAD INDEX
			return &Reply{Kind: Report}
		}
	case "DESC", "DESCRIBE", "EXPLAIN":
		return &Reply{Kind: Explain}
	}
	return nil
}

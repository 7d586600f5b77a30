package rewrite

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// arguments are the values of the prepared statement in hand, which narrow what a catalog query looks up.
type arguments struct {
	values  func() [][]byte
	unbound bool // it is only being prepared
}

// bindArguments sets the arguments until the returned function is called.
func (s *Session) bindArguments(a arguments) (unbind func()) {
	s.arguments = a
	return func() { s.arguments = arguments{} }
}

// listings makes a statement whose answer holds names give the source's.
func (pl *planner) listings() {
	if len(pl.rewriter.ruleHits) == 0 {
		return
	}
	pl.routes.reply = pl.reportReply()
	show, reads := pl.found.Show, pl.found.Catalog
	switch {
	case show != nil && show.Topic == find.ShowWarnings: // a look-up would clear them
		pl.routes.reply = restoreWarning
	case show == nil && reads == nil, !pl.mayConsult(), pl.offline():
	default:
		query := pl.catalogQuery()
		if reads != nil {
			pl.catalogReads(query, reads)
		}
		if show != nil && pl.err == nil {
			pl.show(query, show)
		}
	}
}

func (pl *planner) catalogQuery() *catalog.Query {
	return &catalog.Query{
		Names: *pl.names(pl.routes), Dialect: pl.dialect, Shape: &pl.shape, Schema: pl.schema,
		Parameters: pl.arguments.values, Unbound: pl.arguments.unbound,
		LookUp: pl.lookUp, Columns: &pl.rewriter.catalogColumns,
	}
}

// catalogReads puts a derived table in place of each table of information_schema that holds names.
func (pl *planner) catalogReads(query *catalog.Query, found *find.Catalog) {
	for _, read := range found.Reads {
		table, err := query.Replacement(read, found.Words)
		if pl.fail(err); table == "" || err != nil {
			continue
		}
		pl.routes.derived = append(pl.routes.derived, read)
		if !read.Aliased {
			table += " AS " + sqltext.Identifier(read.Name)
		}
		if !read.Keyword.Empty() {
			pl.replace(read.Keyword, "SELECT * FROM")
		}
		pl.overwrite(lex.Span{Start: cmp.Or(read.Table.SchemaSpan, read.Table.NameSpan).Start, End: read.Table.NameSpan.End}, table+" ")
		for _, q := range pl.found.Qualifiers {
			if q.Scopes[0][0].Table == read.Table && !q.SchemaSpan.Empty() { // a derived table is in no schema
				pl.overwrite(lex.Span{Start: q.SchemaSpan.Start, End: q.NameSpan.End}, sqltext.Identifier(read.Name))
			}
		}
	}
}

// overwrite is replace for a span in which a name may have been replaced already.
func (pl *planner) overwrite(span lex.Span, text string) {
	pl.routes.edits = slices.DeleteFunc(pl.routes.edits, func(e edit) bool { return span.Start <= e.Start && e.Start < span.End })
	pl.replace(span, text)
}

func (pl *planner) show(query *catalog.Query, show *find.Show) {
	var about catalog.Pair
	if show.Object != nil {
		b := pl.bind(show.Object)
		if b == nil || pl.router().IsExempt(b.Name.Schema) {
			return
		}
		about = b.pair()
	}
	switch {
	case show.Topic == find.ShowIndex:
		pl.showIndex(show, about)
	case show.Topic == find.ShowOpenTables:
		pl.showOpenTables(show, about.Source.Schema)
	case show.Topic == find.ShowCreate && show.Object.IsSchema():
		pl.showCreateDatabase(query, about)
	case show.Topic == find.ShowCreate:
		pl.routes.reply = restoreDefinition(about)
	case (show.Topic == find.ShowTables || show.Topic == find.ShowTableStatus) && query.Untouched(about.Source.Schema):
	case show.Object == nil || pl.mayList(show.Topic, about.Target.Schema):
		listing, err := query.List(show, about.Source.Schema)
		pl.fail(err)
		pl.replaceTokens(show.Head, listing.Head)
		pl.insert(show.End, listing.Tail)
	}
}

// replaceTokens takes tokens out one by one, which leaves the version comments between them whole.
func (pl *planner) replaceTokens(tokens []lex.Token, text string) {
	for _, token := range tokens {
		pl.overwrite(token.Span, text)
		text = " "
	}
}

var listedBy = map[find.Topic]string{
	find.ShowTables: "TABLES", find.ShowTableStatus: "TABLES", find.ShowTriggers: "TRIGGERS", find.ShowEvents: "EVENTS",
}

// mayList asks whether a schema is there and open to the client, which a query on
// information_schema would not tell. If not, the statement goes on to get that error itself.
func (pl *planner) mayList(topic find.Topic, schema string) bool {
	_, err := pl.ask("SHOW " + listedBy[topic] + " FROM " + sqltext.Identifier(schema) + " LIKE ' '")
	if !mysqlerr.HasCode(err, mysql.ER_BAD_DB_ERROR, mysql.ER_DBACCESS_DENIED_ERROR) {
		pl.fail(err)
	}
	return err == nil
}

func (pl *planner) showIndex(show *find.Show, table catalog.Pair) {
	lexer := lex.NewLexer(pl.shape.Text(), &pl.dialect)
	for _, token := range show.Where {
		if name, _ := lexer.Name(token); token.Kind == lex.Identifier && strings.EqualFold(name, "Table") && len(pl.found.Objects) == 1 {
			pl.replace(token.Span, " IF(TRUE, "+sqltext.String(table.Source.Table)+", `Table`)")
		}
	}
	pl.routes.reply = func(st *Step, cells [][]byte) bool {
		st.setCell(cells, 0, table.Source.Table)
		return true
	}
}

// showOpenTables filters the rows on their way back, since information_schema has no such table.
func (pl *planner) showOpenTables(show *find.Show, schema string) {
	matches := func(string) bool { return true }
	if !show.Like.Empty() {
		pattern, err := pl.decode(pl.dialect.Unquote(pl.shape.Source(show.Like)))
		pl.fail(err)
		matches = likeMatcher(pattern)
	}
	pl.replaceTokens(show.Head, "SHOW OPEN TABLES ")
	pl.routes.reply = restoreOpenTable(schema, matches)
}

var likeParts = regexp.MustCompile(`(?s)\\?.`)

func likeMatcher(pattern string) func(string) bool {
	expression := likeParts.ReplaceAllStringFunc(strings.ToValidUTF8(pattern, "?"), func(part string) string {
		switch {
		case part == "%":
			return ".*"
		case part == "_":
			return "."
		case len(part) > 1:
			part = strings.TrimPrefix(part, `\`)
		}
		return regexp.QuoteMeta(part)
	})
	compiled, err := regexp.Compile("(?s)^" + expression + "$")
	return func(name string) bool { return err == nil && compiled.MatchString(name) }
}

// showCreateDatabase answers 1049 for a source that a shared target has nothing of, since loaders probe with it.
func (pl *planner) showCreateDatabase(query *catalog.Query, schema catalog.Pair) {
	source, target := schema.Source.Schema, schema.Target.Schema
	if _, isKnown := pl.rewriter.ledger.Schema(source); !isKnown && source != target && pl.mayList(find.ShowTables, target) {
		exists, err := query.Exists(source)
		if pl.fail(err); !exists {
			pl.fail(mysql.NewError(mysql.ER_BAD_DB_ERROR, fmt.Sprintf("Unknown database '%s'", source)))
		}
	}
	defaults, err := query.Defaults(source)
	pl.fail(err)
	pl.routes.reply = restoreDatabase(schema, defaults)
}

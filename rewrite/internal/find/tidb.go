package find

import (
	"math"
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// tidbProduction returns the function that reads a statement which only TiDB has, or nil. A greeting does not
// always say which server sent it, so these are read in every dialect. Any other server answers with a syntax error.
func (p *parser) tidbProduction() func() {
	switch p.token.Text {
	case "ADMIN":
		return p.admin
	case "BATCH":
		return p.batch
	case "TRACE":
		return p.trace
	case "PLAN":
		return p.planReplayer
	case "SPLIT", "DISTRIBUTE":
		return p.placeRegions
	case "RECOVER", "FLASHBACK":
		return p.recoverObject
	case "RESTORE":
		return p.backupOrRestore
	case "REFRESH":
		return p.statistics
	case "RECOMMEND", "QUERY":
		return p.aboutQueries
	case "CALIBRATE", "CANCEL", "PAUSE", "RESUME", "TRAFFIC":
		return p.administration
	}
	// These start as a statement of MySQL's does.
	switch second := p.peek(1).Text; {
	case p.at("IMPORT", "INTO"):
		return p.importInto
	case p.at("BACKUP") && second != "LOCK" && second != "STAGE" && second != "UNLOCK":
		return p.backupOrRestore
	case p.atAny("DROP", "LOAD", "LOCK", "UNLOCK") && second == "STATS", p.at("FLUSH", "STATS_DELTA"):
		return p.statistics
	case p.atBinding():
		return p.binding
	case p.at("CREATE", "STATISTICS"), p.at("CREATE", "MASKING"), p.at("CREATE", "OR", "REPLACE", "MASKING"),
		p.at("CREATE", "COLUMNAR"):
		return p.definitionOnTable
	case p.at("DROP", "HYPO"):
		return p.dropIndex
	case p.at("DROP", "STATISTICS"), p.at("ALTER", "RANGE"):
		return p.administration
	}
	return nil
}

func (p *parser) admin() {
	p.next()
	switch {
	case p.accept("CHECK", "TABLE"), p.accept("CLEANUP", "TABLE", "LOCK"):
		p.list(func() { p.table(Read) })
	case p.accept("CHECKSUM", "TABLE"):
		p.list(func() { p.table(Read) })
		p.showsTables(TableColumns{})
	case p.accept("CHECK", "INDEX"), p.accept("RECOVER", "INDEX"), p.accept("CLEANUP", "INDEX"):
		p.table(Read)
		p.nameless()
	case p.accept("REPAIR", "TABLE"):
		p.table(Write, routing.EventAlterTable)
		p.statement()
	case p.accept("SHOW", "DDL", "JOBS"):
		if p.token.Kind == lex.Number {
			p.next()
		}
		p.showsTables(TableColumns{At: 1, Schema: "DB_NAME", Table: "TABLE_NAME"})
	case p.at("SHOW") && (p.peek(2).Text == "NEXT_ROW_ID" || p.peek(2).Text == "."):
		p.next()
		p.table(Read)
		p.expect("NEXT_ROW_ID")
		p.showsTables(TableColumns{})
	default:
		p.administration()
	}
}

// showsTables reads the WHERE, if any, of a statement whose rows are each about one table.
func (p *parser) showsTables(columns TableColumns) {
	show := &Show{Topic: ShowPerTable, Columns: columns}
	hasWhere, start := p.accept("WHERE"), p.token.Start
	p.expressions()
	if hasWhere {
		show.Where = p.tokens(p.spanFrom(start))
	}
	p.found.Show = show
}

var statisticsTopics = lex.NewWords(`
	COLUMN_STATS_USAGE STATS_BUCKETS STATS_EXTENDED STATS_HEALTHY STATS_HISTOGRAMS STATS_LOCKED STATS_META STATS_TOPN`)

// tidbShow reads what follows SHOW, if it is one of TiDB's forms that hold names.
func (p *parser) tidbShow() bool {
	switch {
	case statisticsTopics[p.token.Text]:
		p.next()
		p.showsTables(TableColumns{Schema: "DB_NAME", Table: "TABLE_NAME"})
	case p.accept("ANALYZE", "STATUS"):
		p.showsTables(TableColumns{Schema: "TABLE_SCHEMA", Table: "TABLE_NAME"})
	case p.accept("PLACEMENT", "FOR", "DATABASE"), p.accept("PLACEMENT", "FOR", "SCHEMA"):
		p.schema(Read)
	case p.accept("PLACEMENT", "FOR", "TABLE"), p.accept("MASKING", "POLICIES", "FOR"),
		p.atShowTable() && p.accept("TABLE"):
		p.table(Read)
		if p.accept("NEXT_ROW_ID") {
			p.showsTables(TableColumns{})
		}
		p.expressions()
	default:
		return false
	}
	return true
}

// atShowTable tells SHOW TABLE t REGIONS and its kin from SHOW TABLE STATUS, also for a table of that name.
func (p *parser) atShowTable() bool {
	switch p.peek(2).Text {
	case "NEXT_ROW_ID", "REGIONS", "DISTRIBUTIONS", "PARTITION", "INDEX", ".":
		return p.at("TABLE")
	}
	return false
}

// batch reads BATCH [ON column] LIMIT n, and the write that it splits.
func (p *parser) batch() {
	p.next()
	var column []lex.Token
	if p.accept("ON") {
		column = p.dottedName()
	}
	p.expect("LIMIT")
	p.next()
	first := len(p.found.Sources)
	if p.accept("DRY", "RUN") {
		p.accept("QUERY")
		p.explainedStatement()
	} else {
		p.explainableStatement()
	}
	if len(column) < 2 {
		return
	}
	table := p.tableReference(column[:len(column)-1])
	for _, s := range slices.Backward(p.found.Sources[first:]) {
		if s.Name == table.name && (table.schema == "" || s.Table != nil && p.schemaOf(s.Table) == table.schema) {
			p.within(s.scope, func() { p.column(column) })
			return
		}
	}
}

func (p *parser) trace() {
	p.next()
	p.explainFormat()
	if p.accept("PLAN") && p.accept("TARGET", "=") {
		p.next()
	}
	p.statement()
}

func (p *parser) planReplayer() {
	p.expect("PLAN", "REPLAYER")
	if !p.accept("DUMP") {
		p.found.HidesNames = p.at("LOAD") // it creates the tables in a file
		p.administration()
		return
	}
	p.termsUntil("EXPLAIN")
	p.expect("EXPLAIN")
	p.accept("ANALYZE")
	switch {
	case p.accept("SLOW", "QUERY"):
		p.expressions()
	case p.token.Kind == lex.String || p.at("(") && p.peek(1).Kind == lex.List:
		p.found.HidesNames = true
		p.nameless()
	default:
		p.explainedStatement()
	}
}

// aboutQueries reads RECOMMEND INDEX and QUERY WATCH, which may hold a statement in a string.
func (p *parser) aboutQueries() {
	p.found.ServerWide = true
	for ; !p.atEnd(); p.next() {
		p.found.HidesNames = p.found.HidesNames || p.at("RUN", "FOR") || p.at("SQL", "TEXT")
	}
}

// placeRegions reads SPLIT TABLE and DISTRIBUTE TABLE, which only move rows between regions.
func (p *parser) placeRegions() {
	p.next()
	p.acceptAll("REGION", "FOR", "PARTITION")
	p.expect("TABLE")
	p.table(Lock)
	p.nameless()
}

func (p *parser) importInto() {
	p.found.Verb = "LOAD"
	p.expect("IMPORT", "INTO")
	outer := p.scope
	p.openBlock()
	p.expose(p.table(Write, routing.EventInsert), alias{})
	p.termsUntil("FROM")
	p.expect("FROM")
	if p.token.Kind != lex.String {
		p.within(outer, func() { p.queryExpression(unnamed) })
	}
	p.nameless()
}

// statistics reads DROP, LOAD, LOCK, UNLOCK and REFRESH STATS, and FLUSH STATS_DELTA.
func (p *parser) statistics() {
	isLoad := p.at("LOAD")
	p.found.Verb = "STATS" // it is neither DDL nor a lock
	p.next()
	if !p.acceptAny("STATS", "STATS_DELTA") {
		p.unexpected()
	}
	if isLoad {
		p.found.HidesNames = true
		p.nameless()
		return
	}
	p.list(func() {
		switch {
		case p.accept("*", ".", "*"):
		case p.peek(1).Text == "." && p.peek(2).Text == "*":
			p.wholeSchema()
			p.expect(".", "*")
		default:
			p.table(Read)
		}
	})
	p.nameless()
}

// definitionOnTable reads CREATE STATISTICS, MASKING POLICY and COLUMNAR INDEX.
func (p *parser) definitionOnTable() {
	if p.at("CREATE", "COLUMNAR") {
		p.createIndex()
		return
	}
	p.indexOn(routing.EventAlterTable)
}

func (p *parser) atBinding() bool {
	if p.at("SET", "BINDING") {
		return p.peek(2).Text == "ENABLED" || p.peek(2).Text == "DISABLED"
	}
	second := p.peek(1).Text
	return p.atAny("CREATE", "DROP") &&
		(second == "BINDING" || (second == "GLOBAL" || second == "SESSION") && p.peek(2).Text == "BINDING")
}

// binding reads CREATE, DROP and SET BINDING. A binding is matched against what the target is sent, so it is routed.
func (p *parser) binding() {
	p.next()
	p.acceptAll("GLOBAL", "SESSION", "BINDING", "ENABLED", "DISABLED")
	if p.at("FROM") || p.at("FOR", "SQL") { // by digest
		p.administration()
	} else {
		p.acceptAny("FOR", "USING")
		p.plannedStatements("USING")
	}
	p.found.Verb = "BINDING"
}

// plannedStatements reads one statement that is not run, or two with a word between them.
func (p *parser) plannedStatements(between string) {
	tokens := p.tokens(lex.Span{Start: p.token.Start, End: math.MaxInt})
	at := endOf(tokens, func(token lex.Token) bool {
		next := p.from(p.from(token).peek(1))
		return token.Text == between && (explainable[next.token.Text] || next.atParenthesizedQuery())
	})
	if textAt(tokens, at) == between {
		p.upTo(tokens[at], p.explainedStatement)
		p.next()
	}
	p.explainedStatement()
}

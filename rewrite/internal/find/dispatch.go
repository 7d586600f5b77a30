package find

import "github.com/tableroute/tableroute/rewrite/internal/lex"

// anyStatement reads a statement, which may be empty or compound.
func (p *parser) anyStatement() {
	switch {
	case p.atEnd():
	case p.inBody:
		p.programStatement()
	case p.atAnonymousBlock():
		p.anonymousBlock()
	default:
		p.statement()
	}
}

// statement reads any statement that is not a compound one.
func (p *parser) statement() {
	p.enter()
	defer p.leave()
	outer := p.scope
	defer func() { p.scope = outer }()

	if !p.inBody {
		p.found.Verb = p.token.Text
	}
	if production := p.dialectProduction(); production != nil {
		production()
		return
	}
	production := productions[p.token.Text]
	if production == nil {
		p.unexpected()
		return
	}
	production(p)
}

// dialectProduction returns the function that reads a statement of TiDB's or OceanBase's own, or nil.
func (p *parser) dialectProduction() func() {
	if p.inBody {
		return nil
	}
	if production := p.tidbProduction(); production != nil {
		return production
	}
	return p.oceanBaseProduction()
}

// productions maps a statement's first token to the function that reads it.
// It is filled in init because the productions refer back to it.
var productions map[string]func(*parser)

func init() {
	productions = map[string]func(*parser){
		"(": (*parser).selectStatement, "SELECT": (*parser).selectStatement,
		"TABLE": (*parser).selectStatement, "VALUES": (*parser).selectStatement,
		"WITH": (*parser).withStatement,

		"INSERT": (*parser).insert, "REPLACE": (*parser).insert,
		"UPDATE": (*parser).update, "DELETE": (*parser).delete,
		"LOAD": (*parser).load, "HANDLER": (*parser).handler, "CALL": (*parser).call,

		"CREATE": (*parser).create, "ALTER": (*parser).alter, "DROP": (*parser).drop,
		"RENAME": (*parser).rename, "TRUNCATE": (*parser).truncate,

		"USE": (*parser).use, "SET": (*parser).set,
		"PREPARE": (*parser).prepare, "EXECUTE": (*parser).execute, "DEALLOCATE": (*parser).deallocate,
		"BINLOG": (*parser).binlog,

		"LOCK": (*parser).lock, "FLUSH": (*parser).flush, "BACKUP": (*parser).backup,
		"CACHE": (*parser).cacheIndex, "IMPORT": (*parser).importTable,
		"ANALYZE": (*parser).analyze, "OPTIMIZE": (*parser).maintain, "REPAIR": (*parser).maintain,
		"CHECK": (*parser).maintain, "CHECKSUM": (*parser).maintain,

		"GRANT": (*parser).grant, "REVOKE": (*parser).grant,
		"SHOW": (*parser).show, "START": (*parser).start, "BEGIN": (*parser).begin, "KILL": (*parser).kill,
		"EXPLAIN": (*parser).explain, "DESCRIBE": (*parser).explain, "DESC": (*parser).explain,
	}
	for verb := range lex.NewWords("DO GET RESIGNAL SIGNAL") {
		productions[verb] = (*parser).expressions
	}
	for verb := range lex.NewWords("COMMIT HELP RELEASE ROLLBACK SAVEPOINT UNLOCK XA") {
		productions[verb] = (*parser).nameless
	}
	for verb := range lex.NewWords("CHANGE CLONE INSTALL PURGE RESET RESTART SHUTDOWN STOP UNINSTALL") {
		productions[verb] = (*parser).administration
	}
}

// is records the statement's kind, unless it is only part of a program.
func (p *parser) is(kind Kind) {
	if !p.inBody {
		p.found.Kind = kind
	}
}

// nameless passes over the rest of a statement whose grammar has no place for a table.
func (p *parser) nameless() {
	for !p.atEnd() {
		p.next()
	}
}

// administration passes over a statement about the server itself.
func (p *parser) administration() {
	p.found.ServerWide = true
	p.nameless()
}

// expressions reads the rest of a statement that names tables only in subqueries.
func (p *parser) expressions() { p.terms(nil) }

// serverObjects follow CREATE, ALTER or DROP and belong to no schema.
var serverObjects = lex.NewWords(`
	INSTANCE LOGFILE PLACEMENT RESOURCE ROLE SERVER SPATIAL SYSTEM TABLEGROUP TABLESPACE TENANT UNDO USER`)

func (p *parser) create() {
	p.next()
	replace := p.accept("OR", "REPLACE")
	p.found.Replace = p.found.Replace || replace && !p.inBody
	p.definerClauses()
	p.accept("GLOBAL", "TEMPORARY") // only its rows are temporary
	p.acceptAny("ONLINE", "OFFLINE", "AGGREGATE", "EXTERNAL")
	p.acceptAll("JSON", "RELATIONAL", "DUALITY")
	temporary := p.accept("TEMPORARY")
	switch p.token.Text {
	case "TABLE", "SEQUENCE":
		p.createTable(temporary, replace)
	case "INDEX", "UNIQUE", "FULLTEXT", "HYBRID", "VECTOR":
		p.createIndex()
	case "DATABASE", "SCHEMA":
		p.createSchema(replace)
	case "VIEW":
		p.defineView(Create)
	case "TRIGGER":
		p.createTrigger()
	case "PROCEDURE", "FUNCTION":
		p.createRoutine()
	case "EVENT":
		p.defineEvent(Create)
	default:
		if p.at("SPATIAL", "INDEX") {
			p.createIndex()
		} else {
			p.serverObject()
		}
	}
}

func (p *parser) alter() {
	p.next()
	p.definerClauses()
	p.acceptAll("ONLINE", "OFFLINE", "IGNORE", "JSON", "RELATIONAL", "DUALITY")
	switch p.token.Text {
	case "TABLE", "SEQUENCE":
		p.alterTable()
	case "DATABASE", "SCHEMA":
		p.alterSchema()
	case "VIEW":
		p.defineView(Write)
	case "PROCEDURE", "FUNCTION":
		p.alterRoutine()
	case "EVENT":
		p.defineEvent(Write)
	case "TABLEGROUP":
		p.alterTablegroup()
	default:
		p.serverObject()
	}
}

func (p *parser) drop() {
	p.next()
	p.accept("GLOBAL", "TEMPORARY")
	p.acceptAny("ONLINE", "OFFLINE")
	temporary := p.accept("TEMPORARY")
	switch p.token.Text {
	case "TABLE", "TABLES", "SEQUENCE", "VIEW":
		p.dropTables(temporary)
	case "INDEX":
		p.dropIndex()
	case "DATABASE", "SCHEMA":
		p.dropSchema()
	case "TRIGGER", "PROCEDURE", "FUNCTION", "EVENT":
		p.dropProgram()
	case "PREPARE":
		p.deallocate()
	default:
		p.serverObject()
	}
}

func (p *parser) serverObject() {
	if !serverObjects[p.token.Text] {
		p.unexpected()
	}
	if p.atAny("USER", "ROLE") {
		p.changesAccounts()
	}
	p.administration()
}

// definerClauses passes over ALGORITHM, DEFINER and SQL SECURITY.
func (p *parser) definerClauses() {
	for {
		switch {
		case p.accept("ALGORITHM", "="), p.accept("SQL", "SECURITY"):
			p.next()
		case p.accept("DEFINER", "="):
			p.next()
			if !p.accept("(", ")") && p.token.Kind == lex.Variable { // the @host
				p.next()
			}
		default:
			return
		}
	}
}

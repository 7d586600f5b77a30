package find

// lock reads LOCK TABLES and LOCK INSTANCE.
func (p *parser) lock() {
	p.next()
	if !p.acceptAny("TABLE", "TABLES") {
		p.serverObject()
		return
	}
	p.openBlock()
	p.members(func() *Object {
		table := p.table(Lock)
		p.expose(table, p.alias())
		p.acceptAll("READ", "LOCAL", "LOW_PRIORITY", "WRITE", "CONCURRENT")
		return table
	})
	p.lockWait()
}

func (p *parser) analyze() {
	if next := p.peek(1).Text; next == "FORMAT" || next == "(" || explainable[next] && next != "TABLE" {
		p.next() // MariaDB runs the statement, and reports on it
		p.explainFormat()
		p.explainableStatement()
		return
	}
	p.maintain()
}

// maintain reads ANALYZE, CHECK, CHECKSUM, OPTIMIZE and REPAIR TABLE.
func (p *parser) maintain() {
	role := Lock
	if p.atAny("CHECK", "CHECKSUM") {
		role = Read
	}
	p.next()
	p.acceptAll("LOCAL", "NO_WRITE_TO_BINLOG", "INCREMENTAL")
	if !p.acceptAny("TABLE", "TABLES", "VIEW") {
		p.unexpected()
	}
	p.members(func() *Object {
		table := p.table(role)
		if p.at("PERSISTENT") {
			p.termsUntil(",")
		}
		return table
	})
	p.nameless()
}

func (p *parser) flush() {
	p.next()
	p.acceptAny("LOCAL", "NO_WRITE_TO_BINLOG")
	if p.acceptAny("TABLE", "TABLES") && (p.atName() || p.atLeadingDot()) {
		p.members(func() *Object { return p.table(Lock) })
		p.nameless()
		return
	}
	p.administration()
}

// backup reads MariaDB's BACKUP statements.
func (p *parser) backup() {
	p.next()
	switch {
	case p.accept("LOCK"):
		p.table(Read)
	case p.atAny("STAGE", "UNLOCK"):
		p.administration()
	default:
		p.unexpected()
	}
}

func (p *parser) cacheIndex() {
	p.expect("CACHE", "INDEX")
	p.cachedTables()
	p.expect("IN")
	p.next()
}

func (p *parser) cachedTables() {
	p.list(func() {
		p.table(Read)
		p.termsUntil(",", "IN")
	})
}

// importTable reads IMPORT TABLE, whose names are in files on the server.
func (p *parser) importTable() {
	p.expect("IMPORT", "TABLE")
	p.found.HidesNames = true
	p.administration()
}

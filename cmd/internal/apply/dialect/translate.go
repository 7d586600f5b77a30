package dialect

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/inspect"
)

// Translate returns the statements that do on the target what one did on the source: mostly one, and none if it
// had no effect. before is the table that it alters, if that is known.
func (p *Pair) Translate(s Statement, before inspect.Table) []string {
	s.tokens = slices.Clone(s.tokens)
	ts := s.tokens
	p.translateCollations(ts)
	t := translation{Pair: p, before: before, toMySQL: !p.Target.IsMariaDB()}
	var first []string
	switch {
	case !p.Mixed():
	case s.Subject == Schema:
		t.nameCollation(ts)
		first = t.splitReplace(s, "DATABASE")
	case s.Subject != Table:
	case s.OnIndex():
		if !t.index(s) {
			return nil
		}
	case s.Verb == "CREATE":
		t.createTable(ts[s.afterName():])
		first = t.splitReplace(s, "TABLE")
	case s.Verb == "ALTER":
		if t.toMySQL {
			ts.erase(1, s.object)
		}
		t.alterTable(ts[s.afterName():])
	}
	return append(first, ts.String())
}

func (p *Pair) translateCollations(ts tokens) {
	for i := range ts {
		at := ts.skip(i+1, "=")
		if !ts.is(i, "COLLATE") || at >= len(ts) {
			continue
		}
		if name := p.Collation(ts.name(at)); name != ts.name(at) {
			ts[at].text = name
		}
	}
}

// translation changes one statement between MySQL and MariaDB.
type translation struct {
	*Pair
	before  inspect.Table
	toMySQL bool
}

// splitReplace turns CREATE OR REPLACE into a CREATE, and returns the DROP that must come before it.
func (t translation) splitReplace(s Statement, kind string) []string {
	if !s.Replaces || !t.toMySQL {
		return nil
	}
	s.tokens.erase(1, s.object)
	return []string{"DROP " + kind + " IF EXISTS " + s.tokens[s.object+1:s.afterName()].String()}
}

// nameCollation spells out the collation that goes with a charset on the source, where the default differs.
func (t translation) nameCollation(ts tokens) {
	if ts.find("COLLATE", "BINARY") >= 0 {
		return
	}
	for i := range ts {
		at := max(ts.skip(i, "CHARSET"), ts.skip(i, "CHARACTER", "SET"))
		if at == i || ts.skip(at, "=") >= len(ts) {
			continue
		}
		at = ts.skip(at, "=")
		if name := t.Collation(t.defaults[strings.ToLower(ts.name(at))]); t.HasCollation(name) && name != "binary" {
			ts[at].text += " COLLATE " + name
		}
	}
}

func (t translation) createTable(ts tokens) {
	end := ts.after(0)
	if !ts.is(0, "(") || ts.is(1, "LIKE") || end < 2 {
		return
	}
	for _, clause := range ts[1 : end-1].clauses() {
		if !clause.is(0, notColumns...) {
			t.column(clause)
		}
	}
	t.tableOptions(ts[end:])
}

var notColumns = strings.Fields("PRIMARY UNIQUE KEY INDEX FULLTEXT SPATIAL FOREIGN CONSTRAINT CHECK PARTITION")

func (t translation) tableOptions(ts tokens) {
	t.nameCollation(ts)
	for i := 0; t.toMySQL && i < len(ts); i = ts.after(i) {
		value := ts.skip(i+1, "=")
		switch {
		case ts.is(i, "ENGINE") && ts.is(value, "ARIA"):
			ts[value].text = "InnoDB"
		case ts.is(i, "ROW_FORMAT") && ts.is(value, "PAGE"),
			value > i+1 && slices.Contains(mariaDBOptions, strings.ToUpper(ts.name(i))):
			ts.erase(i, value+1)
		}
	}
}

// mariaDBOptions say only how a table is stored.
var mariaDBOptions = strings.Fields("PAGE_CHECKSUM TRANSACTIONAL PAGE_COMPRESSED PAGE_COMPRESSION_LEVEL")

func (t translation) alterTable(ts tokens) {
	start, kept := 0, false
	for _, clause := range ts.clauses() {
		keep := t.alteration(clause)
		if !keep {
			clause.erase(0, len(clause))
		}
		if start > 0 && (!keep || !kept) {
			ts.erase(start-1, start)
		}
		start, kept = start+len(clause)+1, kept || keep
	}
}

// alteration reports whether a clause of ALTER TABLE is to stay.
func (t translation) alteration(ts tokens) bool {
	if ts.is(0, "ALGORITHM", "LOCK") {
		return false // What each algorithm can do differs between the servers.
	}
	if !ts.is(0, "ADD", "MODIFY", "CHANGE", "DROP") {
		t.tableOptions(ts)
		return true
	}
	if ts.is(1, notColumns...) {
		if !t.toMySQL && ts.skip(0, "DROP", "CHECK") > 0 {
			ts[1].text = "CONSTRAINT"
		}
		return ts.is(1, "FOREIGN", "CONSTRAINT", "PARTITION") || t.holds(ts, ts.find("IF"), t.hasIndex)
	}
	at := ts.skip(1, "COLUMN")
	name := ts.skip(ts.skip(at, "IF", "NOT", "EXISTS"), "IF", "EXISTS")
	switch {
	case ts.is(0, "DROP"), name >= len(ts):
	case ts.is(name, "("):
		t.createTable(ts[name:])
	case ts.is(0, "CHANGE"):
		t.column(ts[name+1:])
	default:
		t.column(ts[name:])
	}
	return t.holds(ts, at, func(name string) bool { return t.before.Position(name) >= 0 })
}

func (t translation) hasIndex(name string) bool {
	return slices.ContainsFunc(t.before.Indexes, func(i inspect.Index) bool { return strings.EqualFold(i.Name, name) })
}

// holds removes an IF [NOT] EXISTS at a place, which MySQL lacks, and reports whether it is true.
func (t translation) holds(ts tokens, at int, exists func(name string) bool) bool {
	name := ts.skip(ts.skip(at, "IF", "NOT", "EXISTS"), "IF", "EXISTS")
	if !t.toMySQL || name == at || len(t.before.Columns) == 0 {
		return true
	}
	wanted := !ts.is(at+1, "NOT")
	ts.erase(at, name)
	return exists(ts.name(name)) == wanted
}

// index reports whether CREATE INDEX or DROP INDEX is to run.
func (t translation) index(s Statement) bool {
	ts := s.tokens
	for i := ts.afterName(ts.find("ON") + 1); i < len(ts); i = ts.after(i) {
		if ts.is(i, "ALGORITHM", "LOCK") {
			ts.erase(i, ts.skip(i+1, "=")+1)
		}
	}
	return t.holds(ts, s.object+1, t.hasIndex)
}

// textTypes stand in on MySQL for MariaDB's own types. Its JSON is text that is kept as it was written.
var textTypes = map[string]string{
	"JSON":  "longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
	"UUID":  "char(36) CHARACTER SET ascii",
	"INET6": "char(39) CHARACTER SET ascii",
	"INET4": "char(15) CHARACTER SET ascii",
}

// column takes a name, a type and attributes.
func (t translation) column(ts tokens) {
	if len(ts) < 2 {
		return
	}
	kind, attributes := strings.ToUpper(ts[1].text), ts[2:]
	t.nameCollation(attributes)
	if !t.toMySQL {
		if kind == "GEOMCOLLECTION" {
			ts[1].text = "geometrycollection"
		}
		columnForMariaDB(attributes)
		return
	}
	if text, found := textTypes[kind]; found {
		ts[1].text = text
	}
	columnForMySQL(attributes, kind == "JSON" || strings.HasSuffix(kind, "TEXT") || strings.HasSuffix(kind, "BLOB"))
}

func columnForMariaDB(ts tokens) {
	generated := ts.find("AS") >= 0
	for i := 0; i < len(ts); i = ts.after(i) {
		switch {
		case ts.is(i, "SRID"):
			ts.erase(i, i+2)
		case generated && ts.is(i, "NOT", "NULL"):
			ts.erase(i, i+1)
		}
	}
}

func columnForMySQL(ts tokens, large bool) {
	for i := 0; i < len(ts); i = ts.after(i) {
		switch {
		case ts.is(i, "PERSISTENT"):
			ts[i].text = "STORED"
		case ts.is(i, "COMPRESSED") && !ts.is(i-1, "AFTER"):
			ts.erase(i, i+1)
		case ts.skip(i, "CHECK", "(", "JSON_VALID") > i && ts.after(i+3)+1 == ts.after(i+1):
			ts.erase(i, ts.after(i+1)) // MySQL refuses some of what MariaDB takes for JSON.
		case ts.is(i, "DEFAULT") && i+1 < len(ts):
			enclose(ts[i+1:], large)
		}
	}
}

// enclose puts a default in parentheses, which MySQL wants for a function's result and for any TEXT or BLOB.
func enclose(ts tokens, large bool) {
	end := 1
	switch {
	case ts.is(0, "(", "NULL"), ts.is(0, "CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP") && !large:
		return
	case ts.is(1, "("):
		end = ts.after(1)
	case !large:
		return
	case len(ts) > 1 && strings.HasPrefix(ts[1].text, "'"):
		end = 2 // as in x'00'
	}
	ts[0].text = "(" + ts[0].text
	ts[end-1].text += ")"
}

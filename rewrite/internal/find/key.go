package find

import (
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// Key is an index or a foreign key that a statement defines.
type Key struct {
	// Span is its whole definition, and List its columns with their parentheses.
	Span, List lex.Span
	// Name is the index's own name, or empty.
	Name string
	// Columns are in lower case. A prefix, an expression or a descending part is empty.
	Columns []string
	Foreign bool
	// Option is where the option of ALTER TABLE that holds it starts, or 0.
	Option int
}

// Keys is what DDL does to the indexes of its table, apart from those that no foreign key can use.
type Keys struct {
	Table   *Object
	Added   []Key
	Dropped []string // in lower case
}

// KeysOf reads CREATE TABLE, ALTER TABLE and CREATE INDEX more closely than their names require.
// For any other statement the Table is nil.
func KeysOf(s *Statement, text []byte, dialect *lex.Dialect) Keys {
	if s.Kind != Definition || len(s.Objects) == 0 || s.Verb != "CREATE" && s.Verb != "ALTER" {
		return Keys{}
	}
	table := s.Objects[0]
	if table.Kind != routing.KindTable || table.View {
		return Keys{}
	}
	k := &keyReader{p: &parser{lexer: lex.NewLexer(text, dialect), dialect: dialect}, keys: Keys{Table: table}}
	k.p.token.End = table.NameSpan.End
	k.p.next()
	switch {
	case s.Verb == "ALTER":
		k.p.lockWait()
		k.p.list(k.alterOption)
	case table.Role == Create:
		k.definitions()
	default:
		k.keys.Added = append(k.keys.Added, Key{Columns: k.columns()})
	}
	return k.keys
}

type keyReader struct {
	p      *parser
	keys   Keys
	option int
}

func (k *keyReader) alterOption() {
	p := k.p
	k.option = p.token.Start
	switch {
	case p.accept("DROP", "PRIMARY"):
		k.keys.Dropped = append(k.keys.Dropped, "primary")
	case p.accept("DROP", "INDEX"), p.accept("DROP", "KEY"):
		p.ifExists()
		k.keys.Dropped = append(k.keys.Dropped, strings.ToLower(k.name()))
	case p.accept("ADD"):
		p.accept("COLUMN")
		p.ifNotExists()
		if p.at("(") {
			k.definitions()
		} else {
			k.definition(k.option)
		}
	}
	k.skipItem()
}

func (k *keyReader) definitions() {
	if k.p.accept("(") {
		k.p.list(func() { k.definition(k.p.token.Start) })
		k.p.accept(")")
	}
}

// definition reads a column or a key.
func (k *keyReader) definition(start int) {
	p, key := k.p, Key{Option: k.option}
	if p.accept("CONSTRAINT") {
		p.ifNotExists()
		k.name()
	}
	if !p.atAny("PRIMARY", "UNIQUE", "KEY", "INDEX", "FOREIGN") {
		column := strings.ToLower(k.name())
		if isKey := k.skipItem("KEY", "UNIQUE", "SERIAL"); isKey && column != "" {
			k.keys.Added = append(k.keys.Added, Key{Columns: []string{column}, Option: k.option})
		}
		return
	}
	key.Foreign = p.at("FOREIGN")
	p.acceptAll("PRIMARY", "UNIQUE", "KEY", "INDEX", "FOREIGN")
	p.ifNotExists()
	key.Name = k.name()
	for !p.atEnd() && !p.at("(") {
		p.next()
	}
	list := p.token.Start
	key.Columns = k.columns()
	key.List = p.spanFrom(list)
	k.skipItem()
	key.Span = p.spanFrom(start)
	k.keys.Added = append(k.keys.Added, key)
}

func (k *keyReader) columns() (columns []string) {
	if !k.p.accept("(") {
		return nil
	}
	k.p.list(func() {
		column := strings.ToLower(k.name())
		if k.skipItem("(", "DESC") {
			column = ""
		}
		columns = append(columns, column)
	})
	k.p.accept(")")
	return columns
}

// name reads a name, if one comes next.
func (k *keyReader) name() string {
	if !k.p.atName() {
		return ""
	}
	name, _ := k.p.lexer.Name(k.p.token)
	k.p.next()
	return name
}

// skipItem passes to the end of an item in a list, and reports whether it met any of the words outside parentheses.
func (k *keyReader) skipItem(words ...string) (met bool) {
	p := k.p
	for depth := 0; !p.atEnd() && (depth > 0 || !p.atAny(",", ")")); p.next() {
		met = met || depth == 0 && p.atAny(words...)
		if p.at("(") {
			depth++
		} else if p.at(")") {
			depth--
		}
	}
	return met
}

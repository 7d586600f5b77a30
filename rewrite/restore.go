package rewrite

import (
	"bytes"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// Column holds the names in a column definition.
type Column struct{ Schema, Table, OriginalTable, Name, OriginalName []byte }

// RestoreColumn puts source names in a column definition of the step's reply.
// They are valid until the next call.
func (st *Step) RestoreColumn(c *Column) (changed bool) {
	s := st.session
	if len(s.rewriter.ruleHits) == 0 || len(c.Table)+len(c.OriginalTable) == 0 {
		return false
	}
	s.columnNames = s.columnNames[:0]
	schema, table, original := c.Schema, c.Table, c.OriginalTable
	source := st.origin(schema, table, original)
	if source.Schema != "" && (len(schema) > 0 || source.Schema == informationSchema) {
		c.Schema = s.columnName(source.Schema, schema)
	}
	if source.Table != "" {
		c.OriginalTable = s.columnName(source.Table, original)
	}
	if bytes.Equal(table, original) && source.Schema != informationSchema {
		c.Table = c.OriginalTable
	} else if b := st.bindingOf(nil, table); b != nil && b.InScope { // a view, with its table as the original
		c.Table = s.columnName(b.Name.Table, table)
	} else if alias, ok := st.aliasOf(table); ok {
		c.Table = s.columnName(alias, table)
	}
	return !bytes.Equal(c.Schema, schema) || !bytes.Equal(c.Table, table) || !bytes.Equal(c.OriginalTable, original)
}

// origin returns the source of the table that a column comes from, with the parts
// that are not known empty. For a table that the statement names it allocates nothing.
func (st *Step) origin(schema, alias, table []byte) routing.Name {
	for _, r := range st.routes {
		for _, read := range r.derived {
			if st.session.spells(alias, read.Name) {
				return routing.Name{Schema: informationSchema, Table: strings.ToUpper(read.Table.Name.Table)}
			}
		}
	}
	if b := st.bindingOf(schema, table); b != nil {
		return b.Name
	}
	if len(schema) == 0 {
		return routing.Name{}
	}
	s := st.session
	var target routing.Name
	target.Schema, _ = s.resultsCharset.Decode(schema)
	target.Table, _ = s.resultsCharset.Decode(table)
	return st.names().Origin(target)
}

const informationSchema = "information_schema"

// bindingOf finds a table among the step's, or the procedure that stands for one
// in its OUT parameters. The server leaves out the schema of what it has copied.
func (st *Step) bindingOf(schema, table []byte) *binding {
	s := st.session
	for _, r := range st.routes {
		for _, b := range r.bindings {
			if (b.Kind == routing.KindTable || b.Kind == routing.KindProcedure) && !b.IsSchema() &&
				s.spells(table, b.target.Table) && (len(schema) == 0 || s.spells(schema, b.target.Schema)) {
				return b
			}
		}
	}
	return nil
}

func (r *routes) renameAlias(written, sent string) {
	if r.aliases == nil {
		r.aliases = map[string]string{}
	}
	r.aliases[sent] = written
}

// aliasOf returns the client's alias for one that had to be changed.
func (st *Step) aliasOf(changed []byte) (string, bool) {
	for _, r := range st.routes {
		if alias, ok := r.aliases[string(changed)]; ok {
			return alias, true
		}
	}
	return "", false
}

// spells reports whether text in a result is a name.
func (s *Session) spells(text []byte, name string) bool {
	if s.resultsCharset.IsUTF8() || lex.IsASCII(text) {
		return string(text) == name
	}
	decoded, _ := s.resultsCharset.Decode(text)
	return decoded == name
}

// columnName returns a name in the charset of results, or the target's if it has no place there.
func (s *Session) columnName(name string, target []byte) []byte {
	start := len(s.columnNames)
	s.columnNames = append(s.columnNames, name...)
	if text := s.columnNames[start:]; s.resultsCharset.IsUTF8() || lex.IsASCII(text) {
		return text
	}
	if encoded, ok := s.resultsCharset.Encode(name); ok {
		return encoded
	}
	return target
}

// RestoreMessage puts source names in the text of the step's error.
func (st *Step) RestoreMessage(code uint16, text []byte) []byte {
	return st.session.restoreMessage(st.names(), code, text)
}

// RestoreMessage puts source names in the text of an error that belongs to no step, such as a login's.
func (s *Session) RestoreMessage(code uint16, text []byte) []byte {
	names := s.names(s.lastNamed)
	if s.loginSchema != "" {
		candidates, _ := s.defaultCandidates(s.loginSchema) // Login has reported any error
		for _, target := range candidates {
			names.Pairs = append([]catalog.Pair{schemaPair(s.loginSchema, target)}, names.Pairs...)
		}
	}
	return s.restoreMessage(names, code, text)
}

func (s *Session) restoreMessage(names *catalog.Names, code uint16, text []byte) []byte {
	decoded, ok := s.resultsCharset.Decode(text)
	if !ok || len(s.rewriter.ruleHits) == 0 {
		return text
	}
	if restored := names.Message(code, decoded); restored != decoded {
		if encoded, ok := s.resultsCharset.Encode(restored); ok {
			return encoded
		}
	}
	return text
}

func (st *Step) names() *catalog.Names { return st.session.names(st.routes...) }

// names returns the way back from target names, for some statements.
func (s *Session) names(statements ...*routes) *catalog.Names {
	names := &catalog.Names{Router: s.router(), Ledger: s.rewriter.ledger, FoldCase: s.dialect.FoldCase}
	seen := map[*routes]bool{nil: true}
	for _, r := range statements {
		if seen[r] {
			continue
		}
		seen[r] = true
		for _, b := range r.bindings {
			names.Pairs = append(names.Pairs, b.pair())
		}
		for _, c := range r.constraints {
			names.Pairs = append(names.Pairs, catalog.Pair{Kind: c.entry.Kind, Source: c.entry.Source, Target: c.entry.Target})
		}
	}
	if s.schema != "" {
		names.Pairs = append(names.Pairs, schemaPair(s.schema, s.realSchema))
	}
	return names
}

func (b *binding) pair() catalog.Pair {
	return catalog.Pair{Kind: b.Kind, Source: b.Name, Target: b.target}
}

func schemaPair(source, target string) catalog.Pair {
	return catalog.Pair{Source: routing.Name{Schema: source}, Target: routing.Name{Schema: target}}
}

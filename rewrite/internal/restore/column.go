package restore

import (
	"bytes"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/routing"
)

// Column holds the names in a column definition.
type Column struct{ Schema, Table, OriginalTable, Name, OriginalName []byte }

// Column puts source names in a column definition of the step's reply.
// They are valid until the next call.
func (rr *Restorer) Column(c *Column) (changed bool) {
	if !rr.conn.Rules().Renames || len(c.Table)+len(c.OriginalTable) == 0 {
		return false
	}
	rr.columnNames = rr.columnNames[:0]
	schema, table, original := c.Schema, c.Table, c.OriginalTable
	source := rr.origin(schema, table, original)
	if source.Schema != "" && (len(schema) > 0 || source.Schema == informationSchema) {
		c.Schema = rr.columnName(source.Schema, schema)
	}
	if source.Table != "" {
		c.OriginalTable = rr.columnName(source.Table, original)
	}
	if bytes.Equal(table, original) && source.Schema != informationSchema {
		c.Table = c.OriginalTable
	} else if b := rr.bindingOf(nil, table); b != nil && b.InScope { // a view, with its table as the original
		c.Table = rr.columnName(b.Name.Table, table)
	} else if alias, ok := rr.aliasOf(table); ok {
		c.Table = rr.columnName(alias, table)
	}
	return !bytes.Equal(c.Schema, schema) || !bytes.Equal(c.Table, table) || !bytes.Equal(c.OriginalTable, original)
}

// origin returns the source of the table that a column comes from, with the parts
// that are not known empty. For a table that the statement names it allocates nothing.
func (rr *Restorer) origin(schema, alias, table []byte) routing.Name {
	for _, r := range rr.statements {
		for _, read := range r.Derived {
			if rr.spells(alias, read.Name) {
				return catalogName(read.Table.Name)
			}
		}
	}
	if b := rr.bindingOf(schema, table); b != nil {
		return b.Name
	}
	if len(schema) == 0 {
		return routing.Name{}
	}
	var target routing.Name
	target.Schema, _ = rr.conn.ResultsCharset.Decode(schema)
	target.Table, _ = rr.conn.ResultsCharset.Decode(table)
	return rr.names().Origin(target)
}

const informationSchema = "information_schema"

// catalogName returns a table of the server's own as the server spells it.
func catalogName(table routing.Name) routing.Name {
	if !strings.EqualFold(table.Schema, informationSchema) {
		return table
	}
	return routing.Name{Schema: informationSchema, Table: strings.ToUpper(table.Table)}
}

// bindingOf finds a table among the step's, or the procedure that stands for one
// in its OUT parameters. The server leaves out the schema of what it has copied.
func (rr *Restorer) bindingOf(schema, table []byte) *plan.Binding {
	for _, r := range rr.statements {
		for _, b := range r.Bindings {
			if (b.Kind == routing.KindTable || b.Kind == routing.KindProcedure) && !b.IsSchema() &&
				rr.spells(table, b.Target.Table) && (len(schema) == 0 || rr.spells(schema, b.Target.Schema)) {
				return b
			}
		}
	}
	return nil
}

// aliasOf returns the client's alias for one that had to be changed.
func (rr *Restorer) aliasOf(changed []byte) (string, bool) {
	for _, r := range rr.statements {
		if alias, ok := r.Aliases[string(changed)]; ok {
			return alias, true
		}
	}
	return "", false
}

// spells reports whether text in a result is a name.
func (rr *Restorer) spells(text []byte, name string) bool {
	if rr.conn.ResultsCharset.IsUTF8() || lex.IsASCII(text) {
		return string(text) == name
	}
	decoded, _ := rr.conn.ResultsCharset.Decode(text)
	return decoded == name
}

// columnName returns a name in the charset of results, or the target's if it has no place there.
func (rr *Restorer) columnName(name string, target []byte) []byte {
	start := len(rr.columnNames)
	rr.columnNames = append(rr.columnNames, name...)
	if text := rr.columnNames[start:]; rr.conn.ResultsCharset.IsUTF8() || lex.IsASCII(text) {
		return text
	}
	if encoded, ok := rr.conn.ResultsCharset.Encode(name); ok {
		return encoded
	}
	return target
}

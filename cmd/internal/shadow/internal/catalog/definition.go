package catalog

import (
	"cmp"
	"regexp"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// Definition is what the CREATE statement of an object says.
type Definition struct {
	Absent bool
	// Hidden is set if the account may not read the statement, or it cannot be understood.
	Hidden         bool
	View, Sequence bool
	// Remote is set for a table whose engine keeps the rows in another table.
	Remote bool
	Traits profile.Trait
	// Uses are the other objects that it names.
	Uses []profile.Use
}

// showCreate has, for each kind, the word after SHOW CREATE and the column that holds the statement.
var showCreate = map[routing.Kind]struct{ word, column string }{
	routing.KindTable:     {"TABLE", "Create Table"},
	routing.KindTrigger:   {"TRIGGER", "SQL Original Statement"},
	routing.KindProcedure: {"PROCEDURE", "Create Procedure"},
	routing.KindFunction:  {"FUNCTION", "Create Function"},
	routing.KindEvent:     {"EVENT", "Create Event"},
}

var (
	remoteEngine  = regexp.MustCompile(`(?im)^\) ENGINE=(FEDERATED|SPIDER|CONNECT)\b`)
	sequenceTable = regexp.MustCompile(`(?m)^\) ENGINE=.* SEQUENCE=1\b`)
)

// Definition reads an object's CREATE statement. information_schema would not do: it drops the escapes from a body.
func (c *Catalog) Definition(kind routing.Kind, name routing.Name) (*Definition, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	self := object{kind, name}
	if definition := c.definitions[self]; definition != nil {
		return definition, nil
	}
	definition := &Definition{}
	rows, err := c.query("SHOW CREATE " + showCreate[kind].word + " " + sqltext.Qualified(name.Schema, name.Table))
	switch {
	case c.lost != nil:
		return nil, c.lost
	case mysqlerr.IsNoObject(err):
		definition.Absent = true
	case err != nil || len(rows) != 1:
		definition.Hidden = true
	default:
		definition = c.read(self, rows[0])
	}
	c.definitions[self] = definition
	return definition, nil
}

func (c *Catalog) read(self object, shown row) *Definition {
	text := cmp.Or(shown[showCreate[self.kind].column], shown["Create View"])
	d := &Definition{View: shown["Create View"] != "", Remote: remoteEngine.MatchString(text), Sequence: sequenceTable.MatchString(text)}
	statement, uses := c.reader.describe(c.conn.GetServerVersion(), self.name.Schema, shown["sql_mode"], text)
	if d.Hidden = statement == nil || !statement.Has(profile.Defines); d.Hidden {
		return d
	}
	d.Traits = statement.Traits
	for _, use := range uses {
		if use.Target = c.fold(use.Target); use.Deferred || use.Access != profile.Write { // which is the object itself
			d.Uses = append(d.Uses, use)
		}
	}
	return d
}

// reader has package rewrite read statements, under no rules.
type reader struct{ rewriter *rewrite.Rewriter }

func newReader() *reader {
	noRules, _ := routing.New(routing.Config{}) // which cannot have a fault
	return &reader{rewrite.New(noRules, rewrite.Options{CacheBytes: 1 << 20})}
}

// describe returns nil for a statement that cannot be read.
func (r *reader) describe(serverVersion, schema, sqlMode, text string) (*profile.Statement, []profile.Use) {
	session := r.rewriter.NewSession(serverVersion, nil)
	session.Assume(rewrite.Context{Schema: schema, SQLModeNames: sqlMode})
	analysis, err := session.Analyze([]byte(text))
	if err != nil || analysis.Refusal != nil {
		return nil, nil
	}
	return analysis.Profile, analysis.Uses
}

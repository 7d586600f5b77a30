package catalog

import (
	"errors"
	"regexp"

	"github.com/pingcap/tidb/pkg/parser/charset"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/profile"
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
	// Transactional is set for a table whose changes a rollback undoes.
	Transactional bool
	Traits        profile.Trait
	// Uses are the other objects that it names.
	Uses []profile.Use
}

var (
	remoteEngine        = regexp.MustCompile(`(?im)^\).* ENGINE=(FEDERATED|SPIDER|CONNECT)\b`)
	transactionalEngine = regexp.MustCompile(`(?im)^\).* ENGINE=(InnoDB|RocksDB|ndbcluster)\b`)
	sequenceTable       = regexp.MustCompile(`(?m)^\) ENGINE=.* SEQUENCE=1\b`)
)

// Definition reads an object's CREATE statement.
func (c *Catalog) Definition(kind routing.Kind, name routing.Name) (*Definition, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	self := object{kind, name}
	if definition := c.definitions[self]; definition != nil {
		return definition, nil
	}
	definition := &Definition{}
	shown, err := inspect.ReadDefinition(kind, name, c.query)
	switch {
	case errors.Is(err, ErrUnreachable):
		return nil, err
	case mysqlerr.IsNoObject(err):
		definition.Absent = true
	case err != nil:
		definition.Hidden = true
	default:
		definition = c.describe(name.Schema, shown)
	}
	c.definitions[self] = definition
	return definition, nil
}

func (c *Catalog) describe(schema string, shown inspect.Definition) *Definition {
	text := shown.Text
	d := &Definition{
		View: shown.View, Remote: remoteEngine.Match(text), Sequence: sequenceTable.Match(text),
		Transactional: transactionalEngine.Match(text),
	}
	noRules, _ := routing.New(routing.Config{}) // which cannot have a fault
	session := rewrite.New(noRules, rewrite.Options{CacheBytes: 1 << 16}).NewSession(c.Server().Version, nil)
	context := rewrite.Context{Schema: schema, SQLModeNames: shown.SQLMode}
	if collation, err := charset.GetCollationByName(shown.Collation); err == nil &&
		collation.CharsetName == shown.Charset {
		context.Collation = uint16(collation.ID)
	}
	session.Assume(context)
	analysis, err := session.Analyze(text)
	if err != nil || analysis.Refusal != nil || !analysis.Profile.Has(profile.Defines) {
		d.Hidden = true
		return d
	}
	d.Traits = analysis.Profile.Traits
	for _, use := range analysis.Uses {
		if use.Deferred || use.Access != profile.Write { // which is the object itself
			use.Target = c.fold(use.Target)
			d.Uses = append(d.Uses, use)
		}
	}
	return d
}

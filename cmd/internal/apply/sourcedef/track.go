package sourcedef

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/dialect"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// Change is a DDL statement in the target's dialect, and what it is about.
type Change struct {
	apply.Statement
	Kind     dialect.Statement
	Analysis rewrite.Analysis
}

// Tracker keeps a catalog up with a source's DDL.
type Tracker struct {
	*Catalog
	origin *Origin
	stage  stage
}

// NewTracker returns a tracker that changes a catalog. It connects to the target when it must.
func NewTracker(o *Origin, catalog *Catalog) *Tracker {
	return &Tracker{Catalog: catalog, origin: o, stage: stage{origin: o}}
}

// Close hangs up.
func (t *Tracker) Close() { t.stage.close() }

// Track changes the catalog as a statement changed the source, and returns the names that it may have changed.
func (t *Tracker) Track(ctx context.Context, c Change) ([]routing.Name, error) {
	names := slices.DeleteFunc(slices.Clone(c.Analysis.Names), func(name routing.Name) bool {
		return !t.origin.HoldsData(name.Schema)
	})
	onTable := c.Kind.Subject == dialect.Table || c.Kind.Subject == dialect.Sequence
	switch {
	case len(names) == 0, c.Kind.Subject != dialect.Schema && !onTable:
		return nil, nil
	case len(names) < len(c.Analysis.Names) && c.Kind.Verb != "DROP":
		return nil, fmt.Errorf("%w: the statement moves a table to or from a schema that is never followed",
			apply.ErrDDL)
	case c.Kind.Verb == "DROP" && !c.Kind.OnIndex():
		return t.drop(names), nil
	case !onTable:
		return t.trackSchema(ctx, c, names[0])
	case !slices.ContainsFunc(names, t.origin.Follows):
		return t.omit(names), nil
	}
	return names, t.trackTables(ctx, c, names)
}

// drop removes tables, or a schema with its tables.
func (t *Tracker) drop(names []routing.Name) []routing.Name {
	if schema := names[0]; schema.Table == "" {
		names = slices.DeleteFunc(t.Names(), func(name routing.Name) bool { return name.Schema != schema.Schema })
		delete(t.Collations, schema.Schema)
	}
	for _, name := range names {
		delete(t.Tables, name)
		delete(t.Omitted, name)
	}
	return names
}

// omit notes that there may be tables of these names, in case the filter is widened.
func (t *Tracker) omit(names []routing.Name) []routing.Name {
	for _, name := range names {
		t.Omitted[name] = true
	}
	return names
}

func (t *Tracker) trackSchema(ctx context.Context, c Change, schema routing.Name) (changed []routing.Name, err error) {
	if !t.origin.Follows(schema) {
		return nil, nil
	}
	if c.Kind.Replaces {
		changed = t.drop([]routing.Name{schema})
	}
	err = t.stage.use(ctx, []string{schema.Schema}, func(s *rehearsal) error {
		if collation, exists := t.Collations[schema.Schema]; exists || c.Kind.Verb != "CREATE" {
			if err := s.createSchema(schema.Schema, collation); err != nil {
				return err
			}
		}
		if err := s.run(c.Statement); err != nil {
			return err
		}
		t.Collations[schema.Schema], err = s.collation(schema)
		return err
	})
	return append(changed, schema), explain(err)
}

func (t *Tracker) trackTables(ctx context.Context, c Change, names []routing.Name) error {
	used := slices.Clone(names)
	if c.Kind.Verb == "CREATE" {
		used = append(used, c.Analysis.Reads...) // as in LIKE
	}
	var schemas []string
	for _, name := range used {
		if t.origin.HoldsData(name.Schema) && !slices.Contains(schemas, name.Schema) {
			schemas = append(schemas, name.Schema)
		}
	}
	return explain(t.stage.use(ctx, schemas, func(s *rehearsal) error {
		for _, schema := range schemas {
			if err := s.createSchema(schema, t.Collations[schema]); err != nil {
				return err
			}
		}
		if err := t.createTables(s, c, used); err != nil {
			return err
		}
		if err := s.run(c.Statement); err != nil {
			return err
		}
		return t.readTables(s, names)
	}))
}

// standIn is the body of a table that takes the place of a view or an omitted table in a RENAME.
const standIn = " (`stands in` INT)"

func (t *Tracker) createTables(s *rehearsal, c Change, used []routing.Name) error {
	for i, name := range used {
		table := t.Tables[name]
		var err error
		switch {
		case slices.Index(used, name) < i:
		case table != nil:
			err = s.createTable(name, table.Body)
		case c.Kind.Verb == "RENAME" && i%2 == 0:
			err = s.createTable(name, standIn)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Tracker) readTables(s *rehearsal, names []routing.Name) error {
	for _, name := range names {
		table, err := s.readTable(name)
		if err != nil && !mysqlerr.IsNoTable(err) {
			return err
		}
		delete(t.Tables, name)
		delete(t.Omitted, name)
		switch {
		case err != nil:
		case !t.origin.Follows(name):
			t.Omitted[name] = true
		case table.Columns[0].Name != "stands in":
			t.Tables[name] = table
		}
	}
	return nil
}

func explain(err error) error {
	if !mysqlerr.IsServerError(err) || errors.Is(err, apply.ErrLost) {
		return err
	}
	return fmt.Errorf("%w: the target refuses the statement on an empty copy of the source's table: %w",
		apply.ErrDDL, err)
}

// Adopt takes the definitions of tables from the target, where someone has brought them to this place in the log.
func (t *Tracker) Adopt(ctx context.Context, names []routing.Name) error {
	conn, err := t.stage.connect(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if name.Table == "" || !t.origin.Follows(name) {
			continue
		}
		target, _, err := t.origin.Router.Route(t.origin.Routed(name))
		if err != nil {
			return err
		}
		table, _, err := ReadTable(name, target, conn.Bind(ctx))
		switch {
		case mysqlerr.IsNoTable(err), err == nil && table == nil:
			delete(t.Tables, name)
		case err != nil:
			return LostTarget(err)
		default:
			t.Tables[name] = table
		}
	}
	return nil
}

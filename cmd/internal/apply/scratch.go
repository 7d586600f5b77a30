package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// scratch is schemas on the target in which a statement on shared tables runs against copies that are as the source
// has them. The server thus says what the statement means. Each source schema has one, and tables keep their names.
type scratch struct {
	writer  *Writer
	target  *target // a connection of its own
	schemas map[string]string
}

func openScratch(w *Writer, sourceSchemas []string) (*scratch, error) {
	conn, err := dial(w.target.ctx, w.target.url, nil)
	if err != nil {
		return nil, lostIfUnreachable(err)
	}
	s := &scratch{writer: w, target: conn, schemas: map[string]string{}}
	prefix := []rune(w.store.schema)
	for _, source := range sourceSchemas {
		if source != "" {
			// Stored definitions may hold the name, so it must be the same each time.
			s.schemas[source] = fmt.Sprintf("%s_%016x", string(prefix[:min(len(prefix), 47)]), digestOf(source))
		}
	}
	return s, nil
}

func (s *scratch) name(source routing.Name) routing.Name {
	return routing.Name{Schema: s.schemas[source.Schema], Table: source.Table}
}

// reset makes the schemas anew, with the defaults that the source's have.
func (s *scratch) reset() error {
	for source, name := range s.schemas {
		create := "CREATE DATABASE " + sqltext.Identifier(name)
		record, _ := s.writer.session.ledger.Schema(source)
		if record.Charset != "" {
			create += " CHARACTER SET " + sqltext.Identifier(record.Charset)
		}
		if record.Collation != "" {
			create += " COLLATE " + sqltext.Identifier(record.Collation)
		}
		err := s.target.change("DROP DATABASE IF EXISTS "+sqltext.Identifier(name), create)
		if mysqlerr.IsServerError(err) {
			return fmt.Errorf("%w: %w; grant the account all privileges on the schemas named %s_%%",
				ErrStatus, err, s.writer.store.schema)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *scratch) close() {
	for _, name := range s.schemas {
		_ = s.target.change("DROP DATABASE IF EXISTS " + sqltext.Identifier(name)) // or else the next reset does
	}
	s.target.close()
}

// create makes the copy of a table, with its source's rows if they are wanted.
func (s *scratch) create(p *participant, withRows bool) error {
	name := sqltext.Name(s.name(p.source))
	statements := []string{"CREATE TABLE " + name + " " + p.definition.Body}
	if withRows {
		columns := storedColumns(p.definition)
		statements = append(statements,
			"INSERT INTO "+name+" ("+columns+") SELECT "+columns+" FROM "+sqltext.Name(p.target)+" WHERE "+p.own+"TRUE")
	}
	return s.target.change(statements...)
}

func storedColumns(d merged.Definition) string {
	var names []string
	for _, c := range d.Columns {
		if !c.Generated {
			names = append(names, sqltext.Identifier(c.Name))
		}
	}
	return strings.Join(names, ",")
}

// run runs a source's statement on the copies.
func (s *scratch) run(st Statement, changed []routing.Name) error {
	config := routing.Config{CaseSensitive: true, Exempt: []string{}}
	for source, name := range s.schemas {
		matcher := []string{sqltext.Identifier(source) + ".*"}
		config.Rules = append(config.Rules, routing.Rule{Matcher: matcher, TargetSchema: name})
	}
	router, err := routing.New(config)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(changed, func(name routing.Name) bool { return router.IsExempt(name.Schema) }); at >= 0 {
		return fmt.Errorf("%w: the statement also changes %s; leave it out with an ignore-sql filter", ErrMerge,
			changed[at])
	}
	session := rewrite.New(router, rewrite.Options{CacheBytes: 1 << 20}).NewSession(s.writer.session.version(), nil)
	session.Assume(s.writer.session.context(st))
	step, err := session.Query([]byte(st.SQL), false)
	if err != nil {
		return err
	}
	schema := cmp.Or(s.schemas[st.Schema], "information_schema")
	if err := s.target.change("USE " + sqltext.Identifier(schema)); err != nil {
		return err
	}
	st.Settings = append(slices.Clip(st.Settings), "foreign_key_checks=0") // The parents are not there.
	send := func(sql string) error { return s.target.change(sql) }
	return withSettings(st, send, func() error { return send(step.SQL.String()) })
}

// read returns the definition of a copy, with source names, or the zero one if there is none.
func (s *scratch) read(source routing.Name) (merged.Definition, error) {
	d, err := merged.Read(s.name(source), s.target.Query)
	if mysqlerr.IsNoTable(err) {
		return merged.Definition{}, nil
	}
	for i := range d.ForeignKeys {
		key := &d.ForeignKeys[i]
		key.Child = source
		for schema, name := range s.schemas {
			if key.Parent.Schema == name {
				key.Parent.Schema = schema
			}
		}
	}
	return d, err
}

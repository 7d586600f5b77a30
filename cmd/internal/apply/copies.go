package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/apply/scratch"
	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// memberCopies are scratch copies of the tables in a statement on shared ones, each as its source has it.
type memberCopies struct {
	writer  *Writer
	target  *target // a connection of its own
	schemas scratch.Schemas
}

func openCopies(w *Writer, sourceSchemas []string) (*memberCopies, error) {
	conn, err := dial(w.target.ctx, w.target.url, nil)
	if err != nil {
		return nil, lostIfUnreachable(err)
	}
	slices.Sort(sourceSchemas)
	sources := slices.DeleteFunc(slices.Compact(sourceSchemas), func(schema string) bool { return schema == "" })
	return &memberCopies{writer: w, target: conn, schemas: scratch.Schemas{
		StatusSchema: w.store.schema, Owner: sharedSubject, Sources: sources, Exec: conn.change,
	}}, nil
}

func (s *memberCopies) name(source routing.Name) routing.Name { return s.schemas.Place(source) }

// reset makes the schemas anew, with the defaults that the source's have.
func (s *memberCopies) reset() error {
	err := s.schemas.Clear()
	for _, source := range s.schemas.Sources {
		if err == nil {
			record, _ := s.writer.session.ledger.Schema(source)
			err = s.schemas.Create(source, record.Charset, record.Collation)
		}
	}
	if mysqlerr.IsServerError(err) {
		return fmt.Errorf("%w: %w; grant the account all privileges on the schemas named %s%%",
			ErrStatus, err, scratch.Prefix(s.writer.store.schema))
	}
	return err
}

func (s *memberCopies) close() {
	_ = s.schemas.Clear() // or else the next reset does
	s.target.close()
}

// create makes the copy of a table, with its source's rows if they are wanted.
func (s *memberCopies) create(p *participant, withRows bool) error {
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
func (s *memberCopies) run(st Statement, changed []routing.Name) error {
	for _, name := range changed {
		if s.writer.router.IsExempt(name.Schema) {
			return fmt.Errorf("%w: the statement also changes %s; leave it out with an ignore-sql filter", ErrMerge,
				name)
		}
	}
	sql, err := s.schemas.Prepare(st.SQL, s.writer.session.context(st), s.writer.session.version())
	if err != nil {
		return err
	}
	st.Settings = append(slices.Clip(st.Settings), "foreign_key_checks=0") // The parents are not there.
	send := func(sql string) error { return s.target.change(sql) }
	return withSettings(st, send, func() error { return send(sql) })
}

// read returns the definition of a copy, with source names, or the zero one if there is none.
func (s *memberCopies) read(source routing.Name) (merged.Definition, error) {
	d, err := merged.Read(s.name(source), s.target.Query)
	if mysqlerr.IsNoTable(err) {
		return merged.Definition{}, nil
	}
	for i := range d.ForeignKeys {
		key := &d.ForeignKeys[i]
		key.Child, key.Parent = source, s.schemas.Source(key.Parent)
	}
	return d, err
}

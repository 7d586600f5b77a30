// Package scratch makes short-lived schemas on the target, in which a source's DDL runs on copies of its tables.
// The server thus says what a statement means, and nothing real is touched.
package scratch

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// Prefix starts the name of every scratch schema. It leaves room for 16 more characters.
func Prefix(statusSchema string) string { return fmt.Sprintf("%.39s_scratch_", statusSchema) }

// spareNames is how many names a source schema has to choose from.
const spareNames = 100

// Schemas holds a scratch schema for each of some source schemas. Tables keep their names in it.
type Schemas struct {
	// StatusSchema and Owner decide the names. Only one Schemas with the same two may be in use at a time.
	StatusSchema, Owner string
	Sources             []string
	// Exec runs statements on one connection to the target.
	Exec func(statements ...string) error

	places map[string]string
}

// candidate is the same each time, so that a run clears away what a killed one has left.
func (s *Schemas) candidate(source string, n int) string {
	digest := xxhash.Sum64String(fmt.Sprintf("%q %q %d", s.Owner, source, n))
	return fmt.Sprintf("%s%016x", Prefix(s.StatusSchema), digest)
}

// Clear gives each source a scratch schema that does not exist. It comes first, and last.
func (s *Schemas) Clear() error {
	s.places = map[string]string{}
	for _, source := range s.Sources {
		if source == "" || s.places[source] != "" {
			continue
		}
		name, err := s.vacate(source)
		if err != nil {
			return err
		}
		s.places[source] = name
	}
	return nil
}

// vacate passes over a name whose directory a crash of the server has left, since no statement can mend that.
func (s *Schemas) vacate(source string) (name string, err error) {
	for n := range spareNames {
		name = s.candidate(source, n)
		err = s.Exec("DROP DATABASE IF EXISTS " + sqltext.Identifier(name))
		if !mysqlerr.IsStrayDirectory(err) {
			break
		}
	}
	return name, err
}

// Create makes a source's scratch schema. An empty charset or collation is left to the server.
func (s *Schemas) Create(source, charset, collation string) error {
	create := "CREATE DATABASE " + sqltext.Identifier(s.places[source])
	if charset != "" {
		create += " CHARACTER SET " + sqltext.Identifier(charset)
	}
	if collation != "" {
		create += " COLLATE " + sqltext.Identifier(collation)
	}
	return s.Exec(create)
}

// Place returns where the copy of a source's table or schema is.
func (s *Schemas) Place(source routing.Name) routing.Name {
	return routing.Name{Schema: s.places[source.Schema], Table: source.Table}
}

// Source undoes Place, even for a name from an earlier use, which a stored definition may hold.
// It returns any other name as it is.
func (s *Schemas) Source(place routing.Name) routing.Name {
	for n := range spareNames {
		at := slices.IndexFunc(s.Sources, func(source string) bool { return s.candidate(source, n) == place.Schema })
		if at >= 0 {
			return routing.Name{Schema: s.Sources[at], Table: place.Table}
		}
	}
	return place
}

// Prepare returns a source's statement as it must run on the copies, and sets the connection's default schema for it.
// Any other schema in it, but for the server's own, becomes one that does not exist.
func (s *Schemas) Prepare(sql string, context rewrite.Context, serverVersion string) (string, error) {
	router, err := s.router(context.FoldCase)
	if err != nil {
		return "", err
	}
	session := rewrite.New(router, rewrite.Options{CacheBytes: 1 << 20}).NewSession(serverVersion, nil)
	session.Assume(context)
	step, err := session.Query([]byte(sql), false)
	if err != nil {
		return "", err
	}
	home := routing.Name{Schema: context.Schema}
	if context.FoldCase {
		home = home.Fold()
	}
	return step.SQL.String(), s.use(s.Place(home).Schema)
}

func (s *Schemas) router(foldCase bool) (*routing.Router, error) {
	config := routing.Config{CaseSensitive: !foldCase, Exempt: []string{}}
	elsewhere := routing.Rule{Matcher: []string{"*.*"}, TargetSchema: Prefix(s.StatusSchema) + "none"}
	for source, place := range s.places {
		matcher := sqltext.Identifier(source) + ".*"
		config.Rules = append(config.Rules, routing.Rule{Matcher: []string{matcher}, TargetSchema: place})
		elsewhere.Matcher = append(elsewhere.Matcher, "!"+matcher)
	}
	config.Rules = append(config.Rules, elsewhere)
	return routing.New(config)
}

// use falls back on a schema in which nothing can be changed, since a connection cannot be rid of its default.
func (s *Schemas) use(schema string) error {
	if schema != "" {
		err := s.Exec("USE " + sqltext.Identifier(schema))
		if !mysqlerr.IsNoTable(err) {
			return err
		}
	}
	return s.Exec("USE information_schema")
}

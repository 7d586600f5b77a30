package rewrite

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// temporaries is what a session knows of its temporary tables, which claim
// nothing and are never filtered. Stored programs and failed statements create
// and drop them unseen, so where it matters the target has the last word.
type temporaries struct {
	sources map[routing.Name]routing.Name // by target
	unseen  bool                          // a program has run, and may have created more
}

// Temporaries lists, in order, the source names of the temporary tables that the Session has seen created.
func (s *Session) Temporaries() []routing.Name {
	return slices.SortedFunc(maps.Values(s.temporary.sources), func(a, b routing.Name) int {
		return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Table, b.Table))
	})
}

// AssumeTemporaries replaces those tables, for an offline Session that follows several connections.
func (s *Session) AssumeTemporaries(sources []routing.Name) {
	clear(s.temporary.sources)
	for _, source := range sources {
		if target, _, err := s.router().Route(source); err == nil { // else any statement that names it is refused
			s.temporary.put(source, target)
		}
	}
}

func (t *temporaries) add(b *binding) { t.put(b.Name, b.target) }

func (t *temporaries) put(source, target routing.Name) {
	if t.sources == nil {
		t.sources = map[routing.Name]routing.Name{}
	}
	t.sources[target] = source
}

func (t *temporaries) remove(b *binding) { delete(t.sources, b.target) }

// lists reports whether a temporary table was last seen under an object's name.
func (t *temporaries) lists(b *binding) bool {
	_, ok := t.sources[b.target]
	return ok && b.Kind == routing.KindTable
}

// check refuses a name that would reach another source's temporary table.
func (t *temporaries) check(b *binding) error {
	if t.lists(b) && t.sources[b.target] != b.Name {
		return errSameTarget(t.sources[b.target], b.Name, b.target)
	}
	return nil
}

// meansTemporary reports whether a statement acts on a temporary table, rather than on the table that it hides.
func (s *Session) meansTemporary(found *find.Statement, b *binding) (bool, error) {
	// MySQL's RENAME TABLE does not see temporary tables.
	ignoresThem := b.View || b.Role == find.Create || found.Verb == "RENAME" && s.dialect.Flavor != lex.MariaDB
	if b.Temporary || ignoresThem || b.Kind != routing.KindTable || b.IsSchema() {
		return b.Temporary, nil
	}
	return s.isTemporary(b.target)
}

func (s *Session) isTemporary(table routing.Name) (bool, error) {
	if _, listed := s.temporary.sources[table]; s.offline() || !listed && !s.temporary.unseen {
		return listed, nil
	}
	rows, err := s.ask("SHOW CREATE TABLE " + sqltext.Qualified(table.Schema, table.Table))
	if err != nil && !mysqlerr.IsRefusal(err) {
		return false, err
	}
	if len(rows) == 1 && len(rows[0]) > 1 && strings.HasPrefix(rows[0][1], "CREATE TEMPORARY ") {
		return true, nil
	}
	delete(s.temporary.sources, table)
	return false, nil
}

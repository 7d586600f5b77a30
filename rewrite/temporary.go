package rewrite

import (
	"strings"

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

func (t *temporaries) add(b *binding) {
	if t.sources == nil {
		t.sources = map[routing.Name]routing.Name{}
	}
	t.sources[b.target] = b.Name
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
	if err != nil && !isRefusal(err) {
		return false, err
	}
	if len(rows) == 1 && len(rows[0]) > 1 && strings.HasPrefix(rows[0][1], "CREATE TEMPORARY ") {
		return true, nil
	}
	delete(s.temporary.sources, table)
	return false, nil
}

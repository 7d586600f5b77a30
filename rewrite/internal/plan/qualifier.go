package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// qualifierResolver makes each column qualifier follow its table.
type qualifierResolver struct {
	rs      *resolver
	aliases map[*find.Object]string   // the new ones
	columns map[routing.Name][]string // of target tables, as far as they were looked up
}

func (rs *resolver) qualifiers() {
	qr := &qualifierResolver{rs, map[*find.Object]string{}, map[routing.Name][]string{}}
	qr.followTables()
	for _, twins := range rs.found.Twins {
		qr.separate(twins)
	}
	crowded := rs.crowdedNames()
	for _, q := range rs.found.Qualifiers {
		sources := qr.meaning(q)
		if len(sources) == 0 || sources[0].Table == nil || rs.bind(sources[0].Table) == nil {
			continue
		}
		source, b := sources[0], rs.bind(sources[0].Table)
		switch name := qr.newName(source); {
		case !q.SchemaSpan.Empty():
			rs.replaceName(q.SchemaSpan, b.Name.Schema, b.Target.Schema)
			rs.replaceName(q.NameSpan, source.Name, name)
		case crowded[name] && len(sources) == 1 && !source.IsAlias() && !q.InHint:
			rs.replace(q.NameSpan, sqltext.Qualified(b.Target.Schema, name))
		default:
			rs.replaceName(q.NameSpan, source.Name, name)
		}
	}
}

// newName returns what qualifies a source's columns after routing.
func (qr *qualifierResolver) newName(s *find.Source) string {
	if alias, ok := qr.aliases[s.Table]; ok {
		return alias
	}
	if !s.IsAlias() && qr.rs.bind(s.Table) != nil {
		return qr.rs.bind(s.Table).Target.Table
	}
	return s.Name
}

// separate changes an alias that two schemas could share, but their one target cannot.
func (qr *qualifierResolver) separate(twins []*find.Source) {
	twins = slices.DeleteFunc(slices.Clone(twins), func(s *find.Source) bool {
		return s.Table == nil || qr.rs.bind(s.Table) == nil
	})
	for _, s := range slices.Backward(twins) {
		b := qr.rs.bind(s.Table)
		clashes := slices.ContainsFunc(twins, func(other *find.Source) bool {
			o := qr.rs.bind(other.Table)
			return o.Name.Schema != b.Name.Schema && o.Target.Schema == b.Target.Schema && qr.newName(other) == s.Name
		})
		if clashes && s.IsAlias() {
			qr.changeAlias(s, s.Name+" of "+b.Name.Schema)
		}
	}
}

// followTables renames an alias that repeats its table's name, since LOCK TABLES takes it for the
// table without one. It stays if the old name or the new one also stands for something else.
func (qr *qualifierResolver) followTables() {
	meanings, contested := map[string]routing.Name{}, map[string]bool{}
	for _, s := range qr.rs.found.Sources {
		var table routing.Name
		names := []string{s.Name}
		if (s.RepeatsName() || !s.IsAlias()) && qr.rs.bind(s.Table) != nil {
			table, names = s.Table.Name, append(names, qr.rs.bind(s.Table).Target.Table)
		}
		for _, name := range names {
			if other, ok := meanings[name]; ok && other != table {
				contested[name] = true
			}
			meanings[name] = table
		}
	}
	for _, s := range qr.rs.found.Sources {
		if !s.RepeatsName() || qr.rs.bind(s.Table) == nil {
			continue
		}
		if name := qr.rs.bind(s.Table).Target.Table; name != s.Name && !contested[name] && !contested[s.Name] {
			qr.changeAlias(s, name)
		}
	}
}

func (qr *qualifierResolver) changeAlias(s *find.Source, alias string) {
	qr.aliases[s.Table] = alias
	qr.rs.routes.renameAlias(s.Name, alias)
	qr.rs.replace(s.AliasSpan, sqltext.Identifier(alias))
}

// meaning returns what a qualifier means: sources that all get the same name.
// Where those it could mean do not, only their columns can decide.
func (qr *qualifierResolver) meaning(q find.Qualifier) []*find.Source {
	sources := q.Scopes[0]
	if q.Column != "" && !qr.agree(slices.Concat(q.Scopes...)) && qr.rs.mayConsult() && !qr.rs.server.Offline() {
		sources = sources[:1] // if none has the column, the target will say so
		for _, scope := range q.Scopes {
			having := slices.DeleteFunc(slices.Clone(scope), func(s *find.Source) bool { return qr.lacks(s, q.Column) })
			if len(having) > 0 {
				sources = having
				break
			}
		}
	}
	if qr.agree(sources) {
		return sources
	}
	if !q.InHint {
		qr.rs.fail(fmt.Errorf("%w: the qualifier %s could mean more than one table, and they get different names; "+
			"add its schema, or give the tables aliases of their own", routing.ErrTableRoutingFailed, sources[0].Name))
	}
	return nil
}

func (qr *qualifierResolver) agree(sources []*find.Source) bool {
	return !slices.ContainsFunc(sources, func(s *find.Source) bool { return qr.newName(s) != qr.newName(sources[0]) })
}

// lacks reports whether the target says that a table has no such column.
func (qr *qualifierResolver) lacks(s *find.Source, column string) bool {
	if s.Table == nil || qr.rs.bind(s.Table) == nil {
		return false
	}
	table := qr.rs.bind(s.Table).Target
	columns, ok := qr.columns[table]
	if !ok {
		var err error
		columns, err = qr.rs.server.Columns(table)
		qr.rs.fail(err)
		qr.columns[table] = columns
	}
	return len(columns) > 0 && !slices.ContainsFunc(columns, func(name string) bool {
		return strings.EqualFold(name, column)
	})
}

// crowdedNames returns the table names that stand for more after routing than
// they did before. A qualifier with such a name needs its schema.
func (rs *resolver) crowdedNames() map[string]bool {
	sources, crowded := map[string]string{}, map[string]bool{}
	for _, b := range rs.routes.Bindings {
		if !b.InScope {
			continue
		}
		source, target := b.Name.Table, b.Target.Table
		if other, ok := sources[target]; ok && other != source {
			crowded[target] = true
		}
		sources[target] = source
		if source != target && rs.found.Aliases[target] {
			rs.fail(fmt.Errorf("%w: %s routes to %s, which is also an alias in the statement; choose another alias",
				routing.ErrTableRoutingFailed, b.Name, b.Target))
		}
	}
	return crowded
}

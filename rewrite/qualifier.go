package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// qualifierPlanner makes each column qualifier follow its table.
type qualifierPlanner struct {
	*planner
	aliases map[*find.Object]string   // the new ones
	columns map[routing.Name][]string // of target tables, as far as they were looked up
}

func (pl *planner) qualifiers() {
	qp := &qualifierPlanner{pl, map[*find.Object]string{}, map[routing.Name][]string{}}
	qp.followTables()
	for _, twins := range pl.found.Twins {
		qp.separate(twins)
	}
	crowded := pl.crowdedNames()
	for _, q := range pl.found.Qualifiers {
		sources := qp.meaning(q)
		if len(sources) == 0 || sources[0].Table == nil || pl.bind(sources[0].Table) == nil {
			continue
		}
		source, b := sources[0], pl.bind(sources[0].Table)
		switch name := qp.newName(source); {
		case !q.SchemaSpan.Empty():
			pl.replaceName(q.SchemaSpan, b.Name.Schema, b.target.Schema)
			pl.replaceName(q.NameSpan, source.Name, name)
		case crowded[name] && len(sources) == 1 && !source.IsAlias() && !q.InHint:
			pl.replace(q.NameSpan, sqltext.Qualified(b.target.Schema, name))
		default:
			pl.replaceName(q.NameSpan, source.Name, name)
		}
	}
}

// newName returns what qualifies a source's columns after routing.
func (qp *qualifierPlanner) newName(s *find.Source) string {
	if alias, ok := qp.aliases[s.Table]; ok {
		return alias
	}
	if !s.IsAlias() && qp.bind(s.Table) != nil {
		return qp.bind(s.Table).target.Table
	}
	return s.Name
}

// separate changes an alias that two schemas could share, but their one target cannot.
func (qp *qualifierPlanner) separate(twins []*find.Source) {
	twins = slices.DeleteFunc(slices.Clone(twins), func(s *find.Source) bool { return s.Table == nil || qp.bind(s.Table) == nil })
	for _, s := range slices.Backward(twins) {
		b := qp.bind(s.Table)
		clashes := slices.ContainsFunc(twins, func(other *find.Source) bool {
			o := qp.bind(other.Table)
			return o.Name.Schema != b.Name.Schema && o.target.Schema == b.target.Schema && qp.newName(other) == s.Name
		})
		if clashes && s.IsAlias() {
			qp.changeAlias(s, s.Name+" of "+b.Name.Schema)
		}
	}
}

// followTables renames an alias that repeats its table's name, since LOCK TABLES takes it for the
// table without one. It stays if the old name or the new one also stands for something else.
func (qp *qualifierPlanner) followTables() {
	meanings, contested := map[string]routing.Name{}, map[string]bool{}
	for _, s := range qp.found.Sources {
		var table routing.Name
		names := []string{s.Name}
		if (s.RepeatsName() || !s.IsAlias()) && qp.bind(s.Table) != nil {
			table, names = s.Table.Name, append(names, qp.bind(s.Table).target.Table)
		}
		for _, name := range names {
			if other, ok := meanings[name]; ok && other != table {
				contested[name] = true
			}
			meanings[name] = table
		}
	}
	for _, s := range qp.found.Sources {
		if !s.RepeatsName() || qp.bind(s.Table) == nil {
			continue
		}
		if name := qp.bind(s.Table).target.Table; name != s.Name && !contested[name] && !contested[s.Name] {
			qp.changeAlias(s, name)
		}
	}
}

func (qp *qualifierPlanner) changeAlias(s *find.Source, alias string) {
	qp.aliases[s.Table] = alias
	qp.routes.renameAlias(s.Name, alias)
	qp.replace(s.AliasSpan, sqltext.Identifier(alias))
}

// meaning returns what a qualifier means: sources that all get the same name.
// Where those it could mean do not, only their columns can decide.
func (qp *qualifierPlanner) meaning(q find.Qualifier) []*find.Source {
	sources := q.Scopes[0]
	if q.Column != "" && !qp.agree(slices.Concat(q.Scopes...)) && qp.mayConsult() && !qp.offline() {
		sources = sources[:1] // if none has the column, the target will say so
		for _, scope := range q.Scopes {
			if having := slices.DeleteFunc(slices.Clone(scope), func(s *find.Source) bool { return qp.lacks(s, q.Column) }); len(having) > 0 {
				sources = having
				break
			}
		}
	}
	if qp.agree(sources) {
		return sources
	}
	if !q.InHint {
		qp.fail(fmt.Errorf("%w: the qualifier %s could mean more than one table, and they get different names; "+
			"add its schema, or give the tables aliases of their own", routing.ErrTableRoutingFailed, sources[0].Name))
	}
	return nil
}

func (qp *qualifierPlanner) agree(sources []*find.Source) bool {
	return !slices.ContainsFunc(sources, func(s *find.Source) bool { return qp.newName(s) != qp.newName(sources[0]) })
}

// lacks reports whether the target says that a table has no such column.
func (qp *qualifierPlanner) lacks(s *find.Source, column string) bool {
	if s.Table == nil || qp.bind(s.Table) == nil {
		return false
	}
	table := qp.bind(s.Table).target
	columns, ok := qp.columns[table]
	if !ok {
		rows, err := qp.ask("SHOW COLUMNS FROM " + sqltext.Qualified(table.Schema, table.Table))
		if !mysqlerr.IsRefusal(err) {
			qp.fail(err)
		}
		for _, row := range rows {
			name, _ := qp.resultsCharset.Decode([]byte(row[0]))
			columns = append(columns, name)
		}
		qp.columns[table] = columns
	}
	return len(columns) > 0 && !slices.ContainsFunc(columns, func(name string) bool { return strings.EqualFold(name, column) })
}

// crowdedNames returns the table names that stand for more after routing than
// they did before. A qualifier with such a name needs its schema.
func (pl *planner) crowdedNames() map[string]bool {
	sources, crowded := map[string]string{}, map[string]bool{}
	for _, b := range pl.routes.bindings {
		if !b.InScope {
			continue
		}
		source, target := b.Name.Table, b.target.Table
		if other, ok := sources[target]; ok && other != source {
			crowded[target] = true
		}
		sources[target] = source
		if source != target && pl.found.Aliases[target] {
			pl.fail(fmt.Errorf("%w: %s routes to %s, which is also an alias in the statement; choose another alias",
				routing.ErrTableRoutingFailed, b.Name, b.target))
		}
	}
	return crowded
}

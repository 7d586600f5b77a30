package move

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tableroute/tableroute/internal/freename"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// planConstraints finds the foreign keys and CHECKs that cannot keep their names, which are unique in a schema.
func (p *planner) planConstraints() error {
	for _, o := range p.objects {
		isConstraint := o.Kind == routing.KindForeignKey || o.Kind == routing.KindCheck && !p.conn.Server().IsMariaDB()
		table := routing.Name{Schema: o.Name.Schema, Table: o.Parent}
		move, moves := p.leaving[p.slot(routing.KindTable, table)]
		if !isConstraint || !moves {
			continue
		}
		to := routing.Name{Schema: move.To.Target.Schema, Table: o.Name.Table}
		if stem, suffix := sqltext.CutGenerated(o.Name.Table); stem == o.Parent {
			if utf8.RuneCountInString(move.To.Target.Table+suffix) > routing.MaxNameLength {
				p.problem("the %s %s is named after its table, and would get too long a name from %s; "+
					"choose a shorter target", o.Kind, o.Name, move.To.Target)
			}
			continue
		}
		entry, owned := p.ledger.Owner(o.Kind, p.fold(o.Name))
		switch {
		case to.Schema == move.From.Target.Schema:
		case !p.taken(o.Kind, to):
			p.arriving[p.slot(o.Kind, to)] = true
		case !owned:
			p.problem("the %s %s has no owner, and its name is taken in %s; first run check --adopt with the old rules",
				o.Kind, o.Name, to.Schema)
		default:
			if err := p.planRenaming(entry, table, to.Schema); err != nil {
				return err
			}
		}
	}
	return nil
}

// taken also counts what is about to leave, as a server checks each table of a RENAME in turn.
func (p *planner) taken(kind routing.Kind, n routing.Name) bool {
	_, present := p.present[p.slot(kind, n)]
	_, owned := p.ledger.Owner(kind, p.fold(n))
	return present || owned || p.arriving[p.slot(kind, n)]
}

// freeName returns a name for a trigger or constraint that is free in all the schemas, the first of which it goes to.
func (p *planner) freeName(e routing.Entry, schemas ...string) name {
	for attempt := 1; ; attempt++ {
		candidate := freename.Candidate(e.Source, attempt)
		takenIn := func(schema string) bool { return p.taken(e.Kind, routing.Name{Schema: schema, Table: candidate}) }
		if slices.ContainsFunc(schemas, takenIn) {
			continue
		}
		for _, schema := range schemas {
			p.arriving[p.slot(e.Kind, routing.Name{Schema: schema, Table: candidate})] = true
		}
		return name{schemas[0], candidate}
	}
}

func (p *planner) planRenaming(e routing.Entry, table routing.Name, newSchema string) error {
	shown, err := inspect.ReadDefinition(routing.KindTable, table, p.query)
	if err != nil {
		return err
	}
	c := constraint{Table: name(table)}
	c.object = object{e.Kind, name(e.Source), name(e.Target), p.freeName(e, newSchema, table.Schema)}
	own := sqltext.Identifier(e.Target.Table)
	for line := range strings.Lines(string(shown.Text)) {
		line = strings.TrimSuffix(strings.TrimSpace(line), ",")
		if clause, found := strings.CutPrefix(line, "CONSTRAINT "+own+" "); found {
			c.Clause = clause
		}
		c.HasIndex = c.HasIndex || strings.HasPrefix(line, "KEY "+own+" ")
	}
	if c.Clause == "" {
		p.problem("the name of the %s %s is taken in %s, and its definition cannot be read; rename it first",
			e.Kind, e.Target, newSchema)
	}
	p.Constraints = append(p.Constraints, c)
	return nil
}

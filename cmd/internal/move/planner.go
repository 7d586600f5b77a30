package move

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/words"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// planner holds the ledger's moves against what the target really has.
type planner struct {
	Plan
	ctx    context.Context
	conn   *sqlconn.Conn
	query  inspect.Query
	ledger *routing.Ledger
	router *routing.Router
	moves  []routing.Move

	schemas  map[string]inspect.Schema
	objects  []inspect.Object
	present  map[slot]inspect.Object
	leaving  map[slot]routing.Move
	arriving map[slot]bool
}

// slot is a name that only one object can have.
type slot struct {
	kind routing.Kind
	name routing.Name
}

func (p *planner) fold(n routing.Name) routing.Name {
	if p.conn.Server().FoldsCase {
		return n.Fold()
	}
	return n
}

func (p *planner) slot(kind routing.Kind, n routing.Name) slot {
	return slot{kind, kind.Key(p.fold(n))}
}

func (p *planner) problem(format string, args ...any) {
	p.Problems = append(p.Problems, fmt.Sprintf(format, args...))
}

func (p *planner) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func makePlan(
	ctx context.Context, conn *sqlconn.Conn, ledger *routing.Ledger, router *routing.Router, moves []routing.Move,
) (Plan, error) {
	p := &planner{
		ctx: ctx, conn: conn, query: conn.Bind(ctx), ledger: ledger, router: router, moves: moves,
		schemas: map[string]inspect.Schema{}, present: map[slot]inspect.Object{},
		leaving: map[slot]routing.Move{}, arriving: map[slot]bool{},
	}
	for _, step := range []func() error{
		p.survey, p.placeObjects, p.planSchemas, p.planConstraints, p.planDefinitions, p.planTableReferences,
		p.noteUnowned, p.checkPrivileges, p.listGrants,
	} {
		if err := step(); err != nil || len(p.Problems) > 0 {
			return p.Plan, err
		}
	}
	return p.Plan, nil
}

func (p *planner) survey() error {
	schemas, err := inspect.Schemas(p.query)
	if err != nil {
		return err
	}
	for _, s := range schemas {
		p.schemas[p.fold(routing.Name{Schema: s.Name}).Schema] = s
	}
	if p.objects, err = inspect.Objects(p.query); err != nil {
		return err
	}
	p.objects = slices.DeleteFunc(p.objects, func(o inspect.Object) bool {
		return p.router.IsExempt(o.Name.Schema) || o.Name.Schema == journalSchema
	})
	for _, o := range p.objects {
		p.present[p.slot(o.Kind, o.Name)] = o
	}
	for _, move := range p.moves {
		if move.From.Target != move.To.Target {
			p.leaving[p.slot(move.From.Kind, move.From.Target)] = move
		}
	}
	return nil
}

// placeObjects checks that each table, view and routine has room at its new name, and plans the renaming.
func (p *planner) placeObjects() error {
	moving, seen := 0, 0
	for _, move := range p.moves {
		from, to := move.From, move.To
		if from.Target == to.Target || from.Parent != "" {
			continue
		}
		there, exists := p.present[p.slot(from.Kind, from.Target)]
		_, arrived := p.present[p.slot(to.Kind, to.Target)]
		if moving++; exists || arrived {
			seen++
		}
		if !exists {
			found, err := inspect.Find(from.Kind, from.Target, p.query)
			if err != nil {
				return err
			}
			if found != inspect.Absent {
				p.problem("the account cannot see the %s %s; grant it all privileges on that schema",
					from.Kind, from.Target)
			}
		}
		p.checkRoom(move, exists)
		if exists && from.Kind == routing.KindTable && !there.IsView() {
			p.Tables = append(p.Tables, object{from.Kind, name(from.Source), name(from.Target), name(to.Target)})
		}
	}
	if moving > 0 && seen == 0 {
		p.problem("the server has none of the %s that would move; check --target, or release them with check --adopt",
			words.Count(moving, "object"))
	}
	return nil
}

// checkRoom lets an object that is no longer at its old name be at the new one already: it was moved by hand.
func (p *planner) checkRoom(move routing.Move, exists bool) {
	to := p.slot(move.To.Kind, move.To.Target)
	_, vacated := p.leaving[to]
	_, occupied := p.present[to]
	holder, held := p.ledger.Owner(move.To.Kind, move.To.Target)
	switch {
	case move.From.Sharing != routing.Exclusive:
		p.problem("%s shares %s with other sources, and such a table cannot be moved; restore its rule",
			move.From.Source, move.From.Target)
	case p.arriving[to]:
		p.problem("%s and another %s would both be at %s; add {schema} to target-table",
			move.From.Source, move.To.Kind, move.To.Target)
	case held && !vacated:
		p.problem("%s would be at %s, which belongs to %s; choose another target",
			move.From.Source, move.To.Target, holder.Source)
	case occupied && !vacated && exists:
		p.problem("%s would be at %s, which exists; rename or drop that first", move.From.Source, move.To.Target)
	}
	p.arriving[to] = true
}

func (p *planner) planSchemas() error {
	old, wanted := map[string]bool{}, map[string]bool{}
	for _, record := range p.ledger.Schemas() {
		route, err := p.router.Schema(record.Source)
		if err != nil || route.PerTable || record.Origin != p.router.Origin() || len(record.Targets) == 0 {
			continue
		}
		targets := slices.Clone(route.Targets)
		if route.Leftover || len(targets) == 0 {
			targets = append(targets, record.Source)
		}
		for _, target := range targets {
			wanted[p.wantSchema(target, record.Source, record.Targets[0])] = true
		}
		for _, target := range record.Targets {
			old[target] = true
		}
	}
	for _, move := range p.moves {
		from := move.From.Target
		wanted[p.wantSchema(move.To.Target.Schema, move.From.Source.Schema, from.Schema)], old[from.Schema] = true, true
	}
	for _, s := range slices.Sorted(maps.Keys(old)) {
		if _, exists := p.schemas[s]; exists && !wanted[s] {
			p.OldSchemas = append(p.OldSchemas, s)
		}
	}
	return nil
}

// wantSchema plans to create a schema if there is none, with the defaults of its source or else of its predecessor.
func (p *planner) wantSchema(target, source, predecessor string) string {
	target = p.fold(routing.Name{Schema: target}).Schema
	defaults, known := p.schemas[predecessor]
	if _, exists := p.schemas[target]; exists || !known {
		return target
	}
	record, _ := p.ledger.Schema(source)
	if record.Charset != "" && record.Collation != "" && !p.router.Shared(source, target) {
		defaults.Charset, defaults.Collation = record.Charset, record.Collation
	}
	p.schemas[target] = inspect.Schema{Name: target, Charset: defaults.Charset, Collation: defaults.Collation}
	p.NewSchemas = append(p.NewSchemas, schema(p.schemas[target]))
	return target
}

// planTableReferences deals with tables whose definitions name others, which a server does not update.
func (p *planner) planTableReferences() error {
	if len(p.Tables) == 0 {
		return nil
	}
	var pairs []string
	for _, table := range p.Tables {
		pairs = append(pairs, quoted(table.From), quoted(table.To))
	}
	renamer := strings.NewReplacer(pairs...)
	rows, err := p.query("SELECT table_schema, table_name, column_name, column_default " +
		"FROM information_schema.columns " +
		"WHERE column_default REGEXP '(next|last|set)val[(]`' AND column_default NOT LIKE '''%'")
	if err != nil {
		return err
	}
	for _, row := range rows { // MariaDB's sequences
		table := routing.Name{Schema: row[0], Table: row[1]}
		if move, moves := p.leaving[p.slot(routing.KindTable, table)]; moves {
			table = move.To.Target
		}
		if renamed := renamer.Replace(row[3]); renamed != row[3] {
			p.Afterwards = append(p.Afterwards, fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s SET DEFAULT (%s)",
				quoted(name(table)), sqltext.Identifier(row[2]), renamed))
		}
	}
	unions, err := p.query("SELECT table_schema, table_name FROM information_schema.tables WHERE engine = 'MRG_MYISAM'")
	for _, row := range unions {
		table := routing.Name{Schema: row[0], Table: row[1]}
		shown, err := inspect.ReadDefinition(routing.KindTable, table, p.query)
		if err != nil {
			return err
		}
		if p.mentionsMoved(shown.Text, table.Schema) {
			p.problem("the MERGE table %s lists tables that would move; drop it, and create it again afterwards", table)
		}
	}
	return err
}

// noteUnowned names the tables that stay behind because the ledger does not know them.
func (p *planner) noteUnowned() error {
	left := map[string]bool{}
	for _, table := range p.Tables {
		left[table.From.Schema] = true
	}
	unowned := map[string][]string{}
	for _, o := range p.objects {
		at := p.fold(o.Name)
		if _, owned := p.ledger.Owner(o.Kind, at); !owned && o.Parent == "" && left[at.Schema] {
			unowned[at.Schema] = append(unowned[at.Schema], at.Table)
		}
	}
	for _, s := range slices.Sorted(maps.Keys(unowned)) {
		names := unowned[s]
		p.note("%s in %s, such as %s, will stay for want of an owner; to take them along, first run check --adopt "+
			"with the old rules", words.Count(len(names), "object"), s, names[0])
	}
	return nil
}

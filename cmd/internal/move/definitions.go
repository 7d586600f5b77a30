package move

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/charset"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// creationOrder puts first what the others use, and last what runs by itself.
var creationOrder = []routing.Kind{
	routing.KindFunction, routing.KindProcedure, routing.KindTable, routing.KindTrigger, routing.KindEvent,
}

// planDefinitions finds the views and programs that move or name something that does, and reads them.
func (p *planner) planDefinitions() error {
	if len(p.moves) == 0 {
		return nil
	}
	chosen, err := p.chooseDefinitions()
	if err != nil || len(chosen) == 0 {
		return err
	}
	rewriter, err := oldRules(p.ledger, p.router, p.objects)
	if err != nil {
		return err
	}
	client, err := newClient(p.ctx, p.conn, rewriter)
	if err != nil {
		return err
	}
	for _, o := range chosen {
		shown, err := inspect.ReadDefinition(o.Kind, routing.Name(o.Source), client.query)
		if err == nil && o.Kind == routing.KindTable {
			_, err = p.query("SELECT 1 FROM " + quoted(o.From) + " LIMIT 0") // A view that is broken cannot be created.
		}
		d := definition{o, shown.Text, shown.SQLMode, shown.Charset, shown.Collation, shown.TimeZone}
		if p.conn.Lost() {
			return err
		}
		if err != nil {
			p.problem("the %s %s could not be created again: %v; mend or drop it first", d.noun(), o.From, err)
		}
		p.Definitions = append(p.Definitions, d)
	}
	if len(p.Problems) > 0 {
		return nil
	}
	return p.tryDefinitions()
}

func (p *planner) chooseDefinitions() ([]object, error) {
	affected, destination := map[string]bool{}, map[routing.Entry]routing.Name{}
	for _, move := range p.moves {
		affected[move.From.Source.Schema], destination[move.From] = true, move.To.Target
	}
	var chosen []object
	var triggers []inspect.Object
	for _, o := range p.objects {
		if o.Kind == routing.KindTrigger {
			triggers = append(triggers, o)
			continue
		}
		if o.Parent != "" || o.Kind == routing.KindTable && !o.IsView() {
			continue
		}
		entry, owned := p.ledger.Owner(o.Kind, p.fold(o.Name))
		owned = owned && p.ledger.IsPrivate(entry)
		// A program's body may name tables that do not exist yet, so all of a source that has moves are taken.
		needed, err := p.needsCreating(o, owned, owned && affected[entry.Source.Schema])
		if err != nil {
			return nil, err
		}
		if needed {
			to := cmp.Or(destination[entry], entry.Target)
			chosen = append(chosen, object{o.Kind, name(entry.Source), name(entry.Target), name(to)})
		}
	}
	onTables, err := p.chooseTriggers(triggers, affected)
	chosen = append(chosen, onTables...)
	slices.SortStableFunc(chosen, func(a, b object) int {
		return cmp.Compare(slices.Index(creationOrder, a.Kind), slices.Index(creationOrder, b.Kind))
	})
	return chosen, err
}

// needsCreating notes an object that the move would break, but that is not this ledger's to change.
func (p *planner) needsCreating(o inspect.Object, owned, certainly bool) (bool, error) {
	if certainly {
		return true, nil
	}
	shown, err := inspect.ReadDefinition(o.Kind, o.Name, p.query)
	if err != nil && !mysqlerr.IsServerError(err) && !errors.Is(err, inspect.ErrHiddenBody) {
		return false, err
	}
	mentions := p.mentionsMoved(shown.Text, o.Name.Schema)
	if mentions && !owned {
		p.note("the %s %s has no owner here and is left as it is, but seems to name something that moves",
			strings.ToLower(o.Type), o.Name)
	}
	return owned && (mentions || err != nil), nil
}

// chooseTriggers takes all the triggers of a table or none, in the order in which they fire.
func (p *planner) chooseTriggers(triggers []inspect.Object, affected map[string]bool) ([]object, error) {
	tableOf := func(o inspect.Object) routing.Name {
		return p.fold(routing.Name{Schema: o.Name.Schema, Table: o.Parent})
	}
	needed := map[routing.Name]bool{}
	for _, o := range triggers {
		table, owned := p.ledger.Owner(routing.KindTable, tableOf(o))
		owned = owned && p.ledger.IsPrivate(table)
		this, err := p.needsCreating(o, owned, owned && affected[table.Source.Schema])
		if err != nil {
			return nil, err
		}
		needed[tableOf(o)] = needed[tableOf(o)] || this
	}
	rows, err := p.query("SELECT trigger_schema, trigger_name, action_order FROM information_schema.triggers")
	if err != nil {
		return nil, err
	}
	order := map[routing.Name]int{}
	for _, row := range rows {
		order[routing.Name{Schema: row[0], Table: row[1]}], _ = strconv.Atoi(row[2])
	}
	slices.SortStableFunc(triggers, func(a, b inspect.Object) int { return cmp.Compare(order[a.Name], order[b.Name]) })

	var chosen []object
	for _, o := range triggers {
		switch {
		case !needed[tableOf(o)]:
		case history.IsTrigger(o.Name.Table):
			p.HistoryTriggers = append(p.HistoryTriggers, name(o.Name))
		default:
			chosen = append(chosen, p.placeTrigger(o, tableOf(o)))
		}
	}
	return chosen, nil
}

func (p *planner) placeTrigger(o inspect.Object, table routing.Name) object {
	owner, _ := p.ledger.Owner(routing.KindTable, table)
	entry, owned := p.ledger.Owner(o.Kind, p.fold(o.Name))
	if !owned {
		entry = routing.Entry{Kind: o.Kind, Target: o.Name,
			Source: routing.Name{Schema: owner.Source.Schema, Table: o.Name.Table}}
	}
	to := entry.Target
	if move, moves := p.leaving[p.slot(routing.KindTable, table)]; moves {
		to.Schema = move.To.Target.Schema
	}
	if to != entry.Target && p.taken(o.Kind, to) {
		if !owned {
			p.problem("the trigger %s has no owner, and its name is taken in %s; "+
				"first run check --adopt with the old rules",
				o.Name, to.Schema)
		}
		to = routing.Name(p.freeName(entry, to.Schema))
	}
	p.arriving[p.slot(o.Kind, to)] = true
	return object{o.Kind, name(entry.Source), name(entry.Target), name(to)}
}

var word = regexp.MustCompile("`(?:[^`]|``)*`|[\\pL\\pN_$]+")

// mentionsMoved errs on the side of yes. home is the schema of the text's bare names.
func (p *planner) mentionsMoved(text []byte, home string) bool {
	seen := map[string]bool{strings.ToLower(home): true}
	for _, found := range word.FindAllString(string(text), -1) {
		seen[strings.ToLower(strings.ReplaceAll(strings.Trim(found, "`"), "``", "`"))] = true
	}
	for from := range p.leaving {
		if seen[strings.ToLower(from.name.Table)] && seen[strings.ToLower(from.name.Schema)] {
			return true
		}
	}
	return false
}

// tryDefinitions routes each definition under the new rules, with no server.
func (p *planner) tryDefinitions() error {
	rewriter, _, err := newRules(p.ledger, p.router, p.complete(p.moves, p.ledger))
	if err != nil {
		return err
	}
	for _, d := range p.Definitions {
		context := rewrite.Context{Schema: d.Source.Schema, SQLModeNames: d.SQLMode,
			FoldCase: p.conn.Server().FoldsCase}
		if collation, unknown := charset.GetCollationByName(d.Collation); unknown == nil {
			context.Collation = uint16(collation.ID)
		}
		session := rewriter.NewSession(p.conn.Server().Version, nil)
		session.Assume(context)
		step, err := session.Query(d.Text, false)
		if err != nil {
			p.problem("the new rules refuse the %s %s: %v", d.noun(), d.Source, err)
			continue
		}
		p.Notes = append(p.Notes, step.Notices...)
		if err := step.Discard(); err != nil {
			return err
		}
	}
	return nil
}

package move

import (
	"context"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// createDefinitions creates the views and programs through the new rules, and returns what the ledger must record.
// It works on a copy of the ledger, since the real one must refuse those rules until everything is there.
func (m *Move) createDefinitions(ctx context.Context) ([]routing.Move, error) {
	moves, err := m.moves()
	if err != nil {
		return nil, err
	}
	moves = m.complete(moves, m.ledger)
	rewriter, future, err := newRules(m.ledger, m.router, moves)
	if err != nil {
		return nil, err
	}
	if err := m.dropDefinitions(ctx, func(d definition) name { return d.To }); err != nil { // of an earlier run
		return nil, err
	}
	client, err := newClient(ctx, m.conn, rewriter)
	if err != nil {
		return nil, err
	}
	if err := createAll(client, m.Definitions); err != nil {
		return nil, err
	}
	for i, move := range moves {
		if created, found := future.Owner(move.To.Kind, move.To.Target); found && created.Source == move.To.Source {
			moves[i].To = created // with its new body and references
		}
	}
	return moves, nil
}

// complete gives the ledger's moves the names that the plan chose, and adds one for each other object
// that is created again.
func (p *Plan) complete(moves []routing.Move, ledger *routing.Ledger) []routing.Move {
	var objects []object
	for _, c := range p.Constraints {
		objects = append(objects, c.object)
	}
	for _, d := range p.Definitions {
		objects = append(objects, d.object)
	}
	moves = slices.Clone(moves)
	position := map[routing.Entry]int{}
	for i, move := range moves {
		position[move.From] = i
	}
	for _, o := range objects {
		entry, owned := ledger.Find(o.Kind, routing.Name(o.Source))
		if !owned {
			continue
		}
		at, moving := position[entry]
		if !moving {
			at, moves = len(moves), append(moves, routing.Move{From: entry, To: entry})
		}
		moves[at].To.Target = routing.Name(o.To)
	}
	return moves
}

// createAll puts a view off for as long as it lacks another, and others can still be created.
func createAll(client *client, definitions []definition) error {
	isView := func(d definition) bool { return d.Kind == routing.KindTable }
	for len(definitions) > 0 {
		var later []definition
		var failure error
		for _, d := range definitions {
			if len(later) > 0 && !isView(d) {
				later = append(later, d)
				continue
			}
			err := create(client, d)
			if err == nil {
				continue
			}
			failure = fmt.Errorf("cannot create the %s %s: %w", d.noun(), d.To, err)
			if !isView(d) || !mysqlerr.IsNoTable(err) {
				return failure
			}
			later = append(later, d)
		}
		if len(later) == len(definitions) {
			return failure
		}
		definitions = later
	}
	return nil
}

func create(client *client, d definition) error {
	for _, statement := range []string{"USE " + sqltext.Identifier(d.Source.Schema), d.settings()} {
		if _, err := client.query(statement); err != nil {
			return err
		}
	}
	_, err := client.query(string(d.Text))
	if _, resetErr := client.query("SET NAMES utf8mb4, sql_mode = '', time_zone = '+00:00'"); err == nil {
		err = resetErr
	}
	return err
}

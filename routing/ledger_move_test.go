package routing_test

import (
	"fmt"
	"testing"

	"github.com/tableroute/tableroute/routing"
)

func TestMovesAreRecordedOnceHoweverOftenTheyAreRepeated(t *testing.T) {
	dir := t.TempDir()
	ledger := open(t, dir)
	trigger, view := table("sales.tr", "a.tr"), table("hr.v", "hr.v")
	trigger.Kind, trigger.Parent, view.View = routing.KindTrigger, "t", true
	view.Refer(routing.Reference{Source: name("sales.t"), Target: name("a.t")})
	commit(t, ledger, routing.Change{
		Claim: []routing.Entry{table("sales.t", "a.t"), table("crm.t", "b.t"), table("hr.t",
			"hr.t"), trigger, view},
		PutSchema: &routing.SchemaRecord{Source: "sales", Targets: []string{"a"}, Charset: "latin1"},
	})

	_, err := ledger.Moves(routerOf(t, "sales.*=b", "crm.*=b"))
	wantError(t, err, routing.ErrTableRouteConflict, "sales.t and crm.t both route to b.t")

	swapped := routerOf(t, "sales.*=b", "crm.*=a")
	wantError(t, ledger.Validate(swapped), routing.ErrOwnedTableWouldMove, "tableroute move")
	moves, err := ledger.Moves(swapped)
	must(t, err)
	var got []string
	for _, m := range moves {
		got = append(got, fmt.Sprint(m.From.Target, " to ", m.To.Target))
	}
	equal(t, got, []string{"a.t to b.t", "b.t to a.t", "hr.v to hr.v", "a.tr to b.tr"})

	pending, err := ledger.Begin(routing.Change{Release: []routing.Entry{table("crm.t", "b.t")}})
	must(t, err)
	wantError(t, ledger.RecordMoves(swapped, moves), routing.ErrLedgerBusy, "b.t")
	must(t, pending.Rollback())
	for range 2 {
		must(t, ledger.RecordMoves(swapped, moves))
		after := open(t, crash(t, dir))
		must(t, after.Validate(swapped))
		left, err := after.Moves(swapped)
		must(t, err)
		equal(t, []int{len(left), len(after.Entries())}, []int{0, 5})
		equal(t, after.Schemas(), []routing.SchemaRecord{{Source: "sales", Targets: []string{"b"}, Charset: "latin1"}})
	}
}

package routing_test

import (
	"testing"

	"github.com/tableroute/tableroute/routing"
)

var warehouse = routing.Config{
	Origins: []string{"eu", "us", "ap"},
	Rules: []routing.Rule{
		{Matcher: []string{"shard_*.orders"}, TargetSchema: "shop", Merge: true},
		{Matcher: []string{"crm.people"}, Conflict: " MAX-delete-win( `up``dated` ) "},
		{Matcher: []string{"shop.*"}, Origin: []string{"eu", "us"}, TargetSchema: "shop_{origin}",
			HistoryTable: "{table}_history"},
	},
}

func TestRulesFollowTheOrigin(t *testing.T) {
	router := compile(t, warehouse)
	for origin, want := range map[string]string{"eu": "shop_eu.t", "us": "shop_us.t", "ap": "shop.t"} {
		target, _, err := router.ForOrigin(origin).Route(name("shop.t"))
		must(t, err)
		equal(t, target, name(want))
	}
	equal(t, router.ForOrigin("us").Sources(name("shop_us.t")), []routing.Name{name("shop.t")})
	equal(t, []bool{router.NeedsOrigin(), router.ForOrigin("eu").NeedsOrigin()}, []bool{true, false})

	_, _, err := routerOf(t, "shop.*=shop_{origin}").Route(name("shop.t"))
	wantError(t, err, routing.ErrTableRoutingFailed, "give --origin")
}

func TestAnotherOriginMayShareASchema(t *testing.T) {
	router := compile(t, routing.Config{Origin: "eu",
		Origins: []string{"eu", "us"}, Rules: rules("a.*=a_{origin}", "b.*=c")})
	equal(t, []bool{router.Shared("a", "a_eu"), router.Shared("b", "c"), router.Shared("d",
		"d")}, []bool{false, true, false})
}

func TestPolicies(t *testing.T) {
	router := compile(t, warehouse).ForOrigin("eu")
	for source, want := range map[string]routing.Policy{
		"shard_1.orders": {Merge: true},
		"crm.people":     {Conflict: routing.Conflict{Function: routing.ConflictMaxDeleteWin, Column: "up`dated"}},
		"shop.t":         {History: name("shop_eu.t_history")},
		"other.t":        {},
	} {
		policy, err := router.Policy(name(source))
		must(t, err)
		equal(t, policy, want)
	}
	_, err := router.Policy(name("shop.a_name_of_fifty_seven_characters_which_leaves_no_room_____"))
	wantError(t, err, routing.ErrTableRoutingFailed, "shorten history-table")
}

func TestInvalidOriginsAndPolicies(t *testing.T) {
	rule := func(r routing.Rule) []routing.Rule { r.Matcher = []string{"a.*"}; return []routing.Rule{r} }
	for text, config := range map[string]routing.Config{
		"another origin has this name": {Origins: []string{"eu", "EU"}},
		"needs a name":                 {Origins: []string{""}},
		"letters, digits":              {Origin: "{table}"},
		"the config has eu": {Origins: []string{"eu"},
			Rules: rule(routing.Rule{Merge: true, Origin: []string{"us"}})},
		"with one column":     {Rules: rule(routing.Rule{Conflict: "max(a, b)"})},
		"keep one of the two": {Rules: rule(routing.Rule{Conflict: "old(a)", Merge: true})},
		"the table itself":    {Rules: rule(routing.Rule{HistoryTable: "{table}"})},
	} {
		_, err := routing.New(config)
		wantError(t, err, routing.ErrInvalidTableRoutingRule, text)
	}
}

func claim(entries ...routing.Entry) routing.Change { return routing.Change{Claim: entries} }

func TestMergedSourcesShareATarget(t *testing.T) {
	dir, router := t.TempDir(), compile(t, warehouse)
	ledger := open(t, dir)
	one, two := table("shard_1.orders", "shop.orders"), table("shard_2.orders", "shop.orders")
	commit(t, ledger.For(router.ForOrigin("eu")), claim(one, two))
	commit(t, ledger.For(router.ForOrigin("us")), claim(one))
	must(t, ledger.Close())

	ledger = open(t, dir)
	eu, ap := ledger.For(router.ForOrigin("eu")), ledger.For(router.ForOrigin("ap"))
	equal(t, len(ledger.Holders(one.Target)), 3)
	equal(t, []int{len(eu.OwnedBy("shard_1")), len(eu.SharedBy("shard_1"))}, []int{0, 1})
	_, err := ap.Begin(claim(table("shop.orders", "shop.orders")))
	wantError(t, err, routing.ErrTableRouteConflict, "shop.orders of ap and shard_")

	commit(t, eu, routing.Change{Release: []routing.Entry{one, two}})
	equal(t, ledger.Holders(one.Target)[0].Origin, "us")
	commit(t, ledger.For(router.ForOrigin("us")), routing.Change{Release: []routing.Entry{one}})
	commit(t, ap, claim(table("shop.orders", "shop.orders")))
}

func TestAHistoryOutlivesItsTableAndKeepsItsName(t *testing.T) {
	router := compile(t, warehouse).ForOrigin("eu")
	ledger := routing.NewLedger().For(router)
	history := table("shop.t", "shop_eu.t_history")
	history.History = true
	commit(t, ledger, claim(table("shop.t", "shop_eu.t"), history))
	must(t, ledger.Validate(router))

	drop := routing.Change{Release: ledger.OwnedBy("shop"), DropSchema: "shop", Vacate: []string{"shop_eu"}}
	_, err := ledger.Begin(drop)
	wantError(t, err, routing.ErrSchemaInUse, "shop of eu")
	drop.Vacate = nil
	commit(t, ledger, drop)
	equal(t, ledger.UsedByOthers("shop", "shop_eu"), true)
	_, err = ledger.Check(routing.KindTable, name("shop.t_history"), history.Target)
	wantError(t, err, routing.ErrTableRouteConflict, "the history of shop.t of eu")
}

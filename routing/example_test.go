package routing_test

import (
	"fmt"
	"log"

	"github.com/tableroute/tableroute/routing"
)

func Example() {
	router, err := routing.New(routing.Config{Rules: []routing.Rule{
		{Matcher: []string{"sales.*", "crm.*"}, TargetSchema: "archive"},
	}})
	if err != nil {
		log.Fatal(err)
	}
	ledger := routing.NewLedger()

	for _, source := range []routing.Name{{Schema: "sales", Table: "orders"}, {Schema: "crm", Table: "orders"}} {
		target, _, err := router.Route(source)
		if err != nil {
			log.Fatal(err)
		}
		pending, err := ledger.Begin(routing.Change{Claim: []routing.Entry{{Source: source, Target: target}}})
		if err != nil {
			fmt.Println(router.Annotate(err))
			continue
		}
		// Here the target would run CREATE TABLE.
		if err := pending.Commit(); err != nil {
			log.Fatal(err)
		}
		fmt.Println(source, "owns", target)
	}
	// Output:
	// sales.orders owns archive.orders
	// ErrTableRouteConflict: crm.orders and sales.orders both route to archive.orders (rule 1); add {schema} to target-table
}

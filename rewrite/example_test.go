package rewrite_test

import (
	"fmt"
	"log"

	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

func Example() {
	router, err := routing.New(routing.Config{Rules: []routing.Rule{
		{Matcher: []string{"sales.*"}, TargetSchema: "archive", TargetTable: "{schema}_{table}"},
	}})
	if err != nil {
		log.Fatal(err)
	}
	sql, err := rewrite.New(router, rewrite.Options{}).Rewrite("UPDATE orders SET orders.note = 'from orders'", "sales")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(sql)
	// Output: UPDATE `archive`.`sales_orders` SET `sales_orders`.note = 'from orders'
}

package debezium_test

import (
	"log"
	"os"
	"strings"

	"github.com/tableroute/tableroute/rewrite/debezium"
	"github.com/tableroute/tableroute/routing"
)

func ExampleCopy() {
	router, err := routing.New(routing.Config{Rules: []routing.Rule{
		{Matcher: []string{"sales.*"}, TargetSchema: "archive", TargetTable: "{schema}_{table}"},
	}})
	if err != nil {
		log.Fatal(err)
	}
	events := strings.NewReader(`{"op":"c","after":{"id":9007199254740993},"source":{"db":"sales","table":"orders"}}`)
	if _, err := debezium.Copy(os.Stdout, events, router, debezium.Options{}); err != nil {
		log.Fatal(err)
	}
	// Output: {"op":"c","after":{"id":9007199254740993},"source":{"db":"archive","table":"sales_orders"}}
}

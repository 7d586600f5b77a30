package proxy_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tableroute/tableroute/proxy"
	"github.com/tableroute/tableroute/routing"
	"github.com/tableroute/tableroute/session"
)

// A program can run the proxy inside itself, and point its MySQL driver at [proxy.Proxy.Addr].
func Example() {
	router, err := routing.New(routing.Config{
		Rules: []routing.Rule{{Matcher: []string{"sales.*"}, TargetSchema: "archive", TargetTable: "{schema}_{table}"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	// Options.Ledger, from routing.OpenLedger, would make ownership outlast the process.
	p, err := proxy.Listen(proxy.Options{Listen: "127.0.0.1:0"}, proxy.Settings{
		Router:       router,
		Session:      session.Options{Target: session.Target{Address: "db.example:3306"}},
		DrainTimeout: 10 * time.Second,
	})
	if err != nil {
		log.Fatal(err)
	}
	ctx, shutDown := context.WithCancel(context.Background())
	go func() {
		defer shutDown()
		fmt.Println("clients can connect over", p.Addr().Network())
	}()
	p.Serve(ctx)
	fmt.Println("drained")
	// Output:
	// clients can connect over tcp
	// drained
}

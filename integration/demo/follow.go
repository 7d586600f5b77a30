package main

import (
	"fmt"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const followRules = `[[sink.dispatchers]]
matcher = ["archive.*"]
target-schema = "replica"
history-table = "{table}_history"
`

// follow copies what rename has left on the source, and then follows its changes.
func follow(t harness.T, source, target *harness.Server) {
	fmt.Printf("\n$ cat routes.toml\n%s", followRules)
	fmt.Println("$ tableroute follow --config routes.toml --source mysql://… --target mysql://… --state-dir state")
	servers := []string{"--config", harness.File(t, "routes.toml", followRules), "--source", source.URL(), "--target", target.URL()}
	process := harness.Tableroute(t, append([]string{"follow", "--state-dir", "state"}, servers...)...).Start()
	process.WaitForLog(t, "following")

	fmt.Println("\n== On the source")
	for _, statement := range []string{
		"UPDATE archive.sales_orders SET total = 9 WHERE id = 3", "DELETE FROM archive.sales_orders WHERE id = 1",
	} {
		fmt.Printf("\nmysql> %s;\n", statement)
		source.Exec(t, statement)
	}
	harness.Eventually(t, "the DELETE arrives", func() bool {
		return target.Value(t, "SELECT COUNT(*) FROM replica.sales_orders") == "2"
	})
	fmt.Println("\n== On the replica")
	show(t, target.Endpoint, "SELECT * FROM replica.sales_orders")
	show(t, target.Endpoint, "SELECT id, total, _event, _at FROM replica.sales_orders_history")
	fmt.Println("\n$ tableroute verify --config routes.toml --source mysql://… --target mysql://…")
	fmt.Print(harness.Tableroute(t, append([]string{"verify"}, servers...)...).Output())
	process.Stop(t)
}

// Command demo takes a small shop through serve, follow and a shadow, on two scratch MySQL servers.
package main

import (
	"fmt"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func main() {
	harness.Main(func() int { return harness.Program(demo) })
}

func demo(t harness.T) {
	fmt.Println("Building tableroute and starting two scratch MySQL servers...")
	first := harness.Start(t, harness.MySQL, harness.Options{Binlog: true})
	second := harness.Start(t, harness.MySQL, harness.Options{})
	fmt.Println("\n# 1. Rename in flight")
	rename(t, first)
	fmt.Println("\n# 2. Copy a server, follow it, and keep what it deletes")
	follow(t, first, second)
	fmt.Println("\n# 3. Rehearse a change on a shadow")
	rehearse(t, first, second)
	fmt.Println("\nDone. The servers and their files are removed on exit.")
}

func show(t harness.T, endpoint harness.Endpoint, query string) {
	fmt.Printf("\nmysql> %s;\n%s", query, endpoint.Client(t, "mysql", "--table", "-e", query).Output())
}

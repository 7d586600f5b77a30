package relay

import (
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestGuideRenameBeforeAReplica(t *testing.T) {
	t.Parallel()
	older := harness.Start(t, harness.MySQL, harness.Options{Binlog: true})
	newer := harness.Start(t, harness.MySQL, harness.Options{Binlog: true})
	forward, back := older.Endpoint, older.Endpoint
	forward.Addr, back.Addr = harness.FreeAddr(t), harness.FreeAddr(t)
	replacements := []string{
		"admin", harness.User, "'secret'", "'" + harness.Password + "'", "'10.0.0.7'", "'127.0.0.1'",
		"= 3307", "= " + forward.Port(), "= 3308", "= " + back.Port(),
	}
	for written, endpoint := range map[[2]string]harness.Endpoint{
		{"10.0.0.5", "3306"}: older.Endpoint, {"10.0.0.6", "3306"}: newer.Endpoint,
		{"10.0.0.7", "3307"}: forward, {"10.0.0.7", "3308"}: back,
	} {
		replacements = append(replacements, written[0]+":"+written[1], endpoint.Addr,
			written[0]+" -P "+written[1], endpoint.Host()+" -P "+endpoint.Port())
	}
	page := harness.Guide(t, "guides/replica.md", harness.MySQL, replacements...)
	page.Env = []string{"MYSQL_PWD=" + harness.Password}
	page.On["the old server"], page.On["the new server"] = older.Endpoint, newer.Endpoint
	start := func(heading string, listener harness.Endpoint) *harness.Process {
		process := page.Next(t, heading).Process
		process.WaitForListener(t, listener.Addr)
		return process
	}
	has := func(server *harness.Server, table, rows string) {
		harness.Eventually(t, rows+" rows in "+table, func() bool { return server.Value(t, "SELECT COUNT(*) FROM "+table) == rows })
	}
	older.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.orders (id INT PRIMARY KEY)", "INSERT INTO sales.orders VALUES (1)",
		"CREATE VIEW sales.recent AS SELECT id FROM sales.orders")

	harness.Contains(t, page.Run(t, "Write the rules").Output, "reporting.purchases")
	page.Next(t, "Copy the data")
	serve := start("Copy the data", forward)
	page.Run(t, "Copy the data")
	serve.Stop(t)

	older.Exec(t, "INSERT INTO sales.orders VALUES (2)")
	relay := start("Replicate", forward)
	page.Run(t, "Replicate")

	page.Next(t, "Cut over")
	has(newer, "reporting.recent", "2")
	page.Next(t, "Cut over")
	page.Next(t, "Cut over")
	relay.Stop(t)
	start("Cut over", forward)
	forward.Exec(t, "INSERT INTO sales.orders VALUES (3)")

	page.Next(t, "Roll back")
	page.Next(t, "Roll back")
	start("Roll back", back)
	page.Next(t, "Roll back")
	has(older, "sales.orders", "3")
	page.Run(t, "Roll back")
	older.Exec(t, "INSERT INTO sales.orders VALUES (4)")
}

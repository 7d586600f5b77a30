package ledger

import (
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestTwoOriginsWithEqualNamesAreDifferentOwners(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MariaDB)
	const rules = `
route = ["shop.log*=all.*", "shop.*=all.{origin}_{table}"]
[[origins]]
name = "eu"
[[origins]]
name = "us"
`
	serve := func(origin string) *harness.Proxy {
		proxy := harness.Serve(t, server.Endpoint, rules, "--origin", origin, "--state-url", server.URL())
		proxy.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.orders (id INT)",
			"CREATE TABLE shop.log_"+origin+" (id INT)")
		return proxy
	}
	eu, us := serve("eu"), serve("us")
	conn := us.Connect(t, "shop")
	harness.WantError(t, conn.Try("DELETE FROM log_eu"), 1105, "shop.log_eu of us and shop.log_eu of eu",
		"add {origin}")
	harness.Equal(t, conn.Column("SHOW TABLES"), []string{"log_us", "orders"})

	before := server.Rows(t, "SELECT id, value FROM tableroute.ledger_records WHERE NOT deleted ORDER BY id")
	harness.Tableroute(t, "check", "--adopt", "--config", us.ConfigFile, "--origin", "us",
		"--target", server.URL(), "--state-url", server.URL()).Output()
	harness.Equal(t, server.Rows(t, "SELECT id, value FROM tableroute.ledger_records WHERE NOT deleted ORDER BY id"),
		before)

	eu.Exec(t, "DROP DATABASE shop")
	harness.Equal(t, server.Column(t, "SHOW TABLES FROM `all`"), []string{"log_us", "us_orders"})
}

package follow

import (
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestConsolidationGuide(t *testing.T) {
	t.Parallel()
	eu, us, warehouse := startSource(t, harness.MariaDB), startSource(t, harness.MariaDB), startSource(t, harness.MySQL)
	for _, source := range []*harness.Server{eu, us} {
		source.Exec(t, "CREATE DATABASE shop",
			"CREATE TABLE shop.orders (id INT AUTO_INCREMENT PRIMARY KEY, note TEXT)",
			"INSERT INTO shop.orders (note) VALUES (@@port)")
	}
	page := harness.Guide(t, "guides/consolidate.md", harness.MySQL,
		"db-eu:3306", eu.Addr, "db-us:3306", us.Addr, "warehouse:3306", warehouse.Addr,
		"warehouse -P 3306", warehouse.Host()+" -P "+warehouse.Port(),
		"admin@", harness.User+"@", "127.0.0.1:9307", harness.FreeAddr(t))
	page.Env = []string{"READER=reader-secret", "WRITER=writer-secret", "ADMIN=" + harness.Password}
	page.On["each server"], page.On["warehouse"] = eu.Endpoint, warehouse.Endpoint
	page.Run(t, "Create the accounts")
	// A block runs once, so the other servers get the account that it made.
	for _, server := range []*harness.Server{us, warehouse} {
		server.Exec(t, "CREATE USER reader IDENTIFIED BY 'reader-secret'",
			"GRANT SELECT, SHOW VIEW, RELOAD, PROCESS, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO reader")
	}

	process := page.Run(t, "Copy and follow").Process
	harness.Eventually(t, "both copies", func() bool {
		return strings.Count(process.Logs(), `"following"`) >= 2 || !process.Running()
	})
	us.Exec(t, "INSERT INTO shop.orders (note) VALUES ('late')")
	harness.Equal(t, process.Stop(t).Code, 0)

	harness.Contains(t, page.Run(t, "Cut over").Output, "eu: caught up at ", "us: caught up at ")
	wantEqual(t, us.Endpoint, "shop", warehouse.Endpoint, "shop_us")

	warehouse.Exec(t, "INSERT INTO shop_eu.orders (note) VALUES ('after the cut-over')", "DELETE FROM shop_us.orders")
	page.Run(t, "Roll back")
	harness.Equal(t, eu.Column(t, "SELECT note FROM shop.orders"), []string{eu.Port(), "after the cut-over"})
}

package ledger

import (
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestCheckFindsAMisspeltFilterAndUnfitPolicies(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MariaDB)
	server.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.orders (id INT PRIMARY KEY)",
		"CREATE TABLE sales.orders_history (id INT)", "CREATE TABLE sales.t_1 (id INT)", "CREATE TABLE sales.t_2 (id INT)")
	check := func(code int, config string, want ...string) {
		t.Helper()
		result := harness.Tableroute(t, "check", "--source", server.URL(), "--config", harness.File(t, "c.toml", config)).Run()
		harness.Contains(t, result.Stdout, want...)
		harness.Equal(t, result.Code, code)
	}
	const filter = "[[filter.event-filters]]\nignore-event = ['delete']\nmatcher = "
	check(1, filter+"['sales.orders', 'sale.*']", "problem: event filter 1: sale.* matches nothing")
	check(0, filter+"['sales.orders', 'sales._*_gho']", "note: event filter 1: sales._*_gho matches nothing")

	const rule = "[[sink.dispatchers]]\ntarget-schema = 'archive'\n"
	check(0, rule+"matcher = ['sales.t_*']\ntarget-table = 't'\nmerge = true", "1, merged")
	check(1, rule+"matcher = ['sales.*']\nhistory-table = '{table}_history'", "which sales.orders_history needs too")
	check(1, rule+"matcher = ['sales.orders']\nconflict = 'max(updated)'", "needs that column")

	// The config of verify, with its logins, serves the proxy too.
	config := "source = '" + server.URL() + "'\n" + filter + "['later.*']"
	proxy := harness.Serve(t, server.Endpoint, config, "--target", server.URL())
	harness.Equal(t, proxy.Value(t, "SELECT 1"), "1")
}

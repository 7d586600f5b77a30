package status

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestStatusShowsWhatTheProxyIsDoing(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MariaDB)
	proxy := harness.Serve(t, server.Endpoint, "",
		"--route", "sales.*=archive.{table}", "--route", "crm.*=archive.{table}")
	proxy.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.t (note TEXT)", "INSERT INTO sales.t VALUES ('secret')")
	holder, waiter := proxy.Connect(t, ""), proxy.Connect(t, "")
	harness.Equal(t, holder.Try("CREATE TABLE crm.t (id INT)") != nil, true)
	holder.Exec("LOCK TABLES sales.t WRITE")
	waited := make(chan error)
	go func() { waited <- waiter.Try("DELETE FROM sales.t WHERE note = 'secret'") }()

	status := func(args ...string) *harness.Cmd {
		return harness.Tableroute(t,
			append([]string{"status", "--admin", proxy.Admin, "--interval", "10ms"}, args...)...)
	}
	var screen string
	harness.Eventually(t, "the DELETE is shown", func() bool {
		screen = status().Output()
		return strings.Contains(screen, "DELETE FROM")
	})
	harness.Contains(t, screen, "Ready", "1 busy", "ErrTableRouteConflict", "BUSIEST SHAPES", "SLOWEST SHAPES",
		"INSERT INTO sales.t")
	harness.Equal(t, strings.Contains(screen, "secret"), false)

	watch := status("--watch", "--json").Start()
	harness.Eventually(t, "two lines are printed", func() bool { return strings.Count(watch.Stdout(), "\n") >= 2 })
	result := watch.Stop(t)
	harness.Equal(t, result.Code, 0)
	var line struct {
		Proxy struct {
			Statements map[string]struct{ Total float64 }
			Busy       []struct{ Shape string }
		}
	}
	harness.Check(t, json.NewDecoder(strings.NewReader(result.Stdout)).Decode(&line))
	harness.Equal(t, line.Proxy.Statements["insert"].Total, 1)
	harness.Contains(t, line.Proxy.Busy[0].Shape, "DELETE FROM sales.t")

	holder.Exec("UNLOCK TABLES")
	harness.Check(t, <-waited)
	proxy.Kill()
	harness.Contains(t, status().Run().Stderr, "no admin port answers")
}

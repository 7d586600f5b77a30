package client

import (
	"os"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestStderrNeitherBlocksNorKillsTheProxy(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"closed", "unread"} {
		t.Run(state, func(t *testing.T) {
			server := harness.Shared(t, harness.MariaDB)
			reader, writer, err := os.Pipe()
			harness.Check(t, err)
			defer reader.Close()
			proxy := &harness.Proxy{Endpoint: server.Endpoint, Admin: harness.FreeAddr(t)}
			proxy.Addr = harness.FreeAddr(t)
			proxy.ConfigFile = harness.File(t, "tableroute.toml", "")
			cmd := harness.Tableroute(t, "serve", "--target", server.Addr, "--listen", proxy.Addr, "--admin", proxy.Admin,
				"--state-dir", "state", "--log-level", "debug", "--config", proxy.ConfigFile)
			cmd.Stderr = writer
			proxy.Process = cmd.Start()
			writer.Close()
			if state == "closed" {
				reader.Close()
			}
			proxy.WaitForListener(t, proxy.Addr)

			conn := proxy.Connect(t, "")
			harness.Eventually(t, "lines are lost", func() bool {
				proxy.Reload(t, "route = ['"+strings.Repeat("k", 200_000)+"']") // The error quotes the rule.
				return proxy.Metric(t, "tableroute_log_lines_lost_total") > 0
			})
			harness.Equal(t, conn.Value("SELECT 7"), "7")
			conn.Close()
			harness.Equal(t, proxy.Stop(t).Code, 0)
		})
	}
}

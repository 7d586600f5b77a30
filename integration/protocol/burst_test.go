package protocol

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// Each TLS handshake leaves its event loop and comes back, so a wake-up that is lost would end a login here.
func TestABurstOfTLSLoginsGetsInWithAndWithoutEventLoops(t *testing.T) {
	server := harness.Shared(t, harness.MySQL)
	for _, loops := range []string{"--event-loops=true", "--event-loops=false"} {
		proxy := harness.Serve(t, server.Endpoint, "", loops, "--login-timeout", "2m")
		db := proxy.DB(t, "?tls=skip-verify")
		db.SetMaxIdleConns(-1)
		var group errgroup.Group
		group.SetLimit(harness.Scale(32, 128))
		for range harness.Scale(64, 512) {
			group.Go(func() error {
				_, err := db.ExecContext(t.Context(), "DO 1")
				return err
			})
		}
		harness.Check(t, group.Wait())
	}
}

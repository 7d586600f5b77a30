package move

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestAReloadMovesUnderSixteenWriters(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		s := newShop(t, flavor, oldRules)
		s.proxy.Kill()
		s.proxy = s.withLogin("--move-on-reload")

		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		writers, ctx := errgroup.WithContext(ctx)
		var written atomic.Int64
		for i := range 16 {
			conn := s.proxy.Connect(t, "sales")
			prepared, err := conn.SQL.PrepareContext(t.Context(), "INSERT INTO film (title) VALUES (?)")
			harness.Check(t, err)
			write := []func() error{
				func() error { return conn.Try("INSERT INTO film (title) VALUES ('text')") },
				func() error { _, err := prepared.Exec("prepared"); return err },
				func() error {
					for _, statement := range []string{"BEGIN", "INSERT INTO sales.film (title) VALUES (rentals_of(1))", "COMMIT"} {
						if err := conn.Try(statement); err != nil {
							return err
						}
					}
					return nil
				},
			}[i%3]
			writers.Go(func() error {
				for ctx.Err() == nil {
					if err := write(); err != nil {
						return fmt.Errorf("writer %d: %w", i, err)
					}
					written.Add(1)
				}
				return nil
			})
		}
		progress := func() {
			wanted := written.Load() + 100
			harness.Eventually(t, "the writers go on", func() bool { return written.Load() > wanted || ctx.Err() != nil })
		}
		for i, config := range []string{newRules, oldRules, newRules} {
			progress()
			s.proxy.Reload(t, config)
			harness.Eventually(t, "the reload ends", func() bool { return s.proxy.Metric(t, "tableroute_reloads_total") > float64(i) })
			harness.Equal(t, s.proxy.Metric(t, "tableroute_last_reload_successful"), 1)
		}
		progress()
		stop()
		harness.Check(t, writers.Wait())

		want := strconv.FormatInt(written.Load()+2, 10)
		harness.Equal(t, s.server.Value(t, "SELECT COUNT(*) FROM attic.old_film"), want)
		harness.Equal(t, s.server.Value(t, "SELECT COUNT(*) FROM attic.old_film_text WHERE title LIKE '%!'"), want)
	})
}

// withLogin starts a proxy on the shop's ledger whose --target has a login.
func (s shop) withLogin(args ...string) *harness.Proxy {
	args = append(args, "--target", s.server.URL(), "--state-dir", s.proxy.StateDir)
	return harness.Serve(s.t, s.server.Endpoint, oldRules, args...)
}

func TestAReloadAcceptsATableThatWasMovedByHand(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MariaDB)
	proxy := harness.Serve(t, server.Endpoint, oldRules, "--target", server.URL())
	proxy.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.orders (id INT)", "INSERT INTO sales.orders VALUES (7)")
	proxy.Reload(t, newRules)
	proxy.WaitForLog(t, "ErrOwnedTableWouldMove")

	server.Exec(t, "CREATE DATABASE attic", "RENAME TABLE archive.orders TO attic.old_orders")
	proxy.Reload(t, newRules)
	proxy.WaitForLog(t, `"reloaded"`)
	harness.Equal(t, proxy.Value(t, "SELECT id FROM sales.orders"), "7")
}

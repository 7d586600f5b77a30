package follow

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// durable makes a server keep its commits when it is killed.
const durable = "--innodb-flush-log-at-trx-commit=2"

func TestThreeOriginsSurviveKills(t *testing.T) {
	t.Parallel()
	names := []string{"eu", "us", "asia"}
	sources := []*harness.Server{
		startSource(t, harness.MySQL, durable),
		harness.Start(t, harness.MySQL, harness.Options{Binlog: true, Restarts: true,
			Args: []string{durable, "--default-time-zone=-05:00"}}),
		startSource(t, harness.MariaDB, durable),
	}
	target := harness.Start(t, harness.MySQL, harness.Options{Restarts: true, Args: []string{durable}})
	config := fmt.Sprintf("target = %q\nroute = ['shop.*=shop_{origin}']\n", target.URL())
	for i, source := range sources {
		createShop(t, source.Endpoint, harness.Scale(25_000, 300_000))
		config += fmt.Sprintf("[[origins]]\nname = %q\nsource = %q\n", names[i], source.URL())
	}
	admin := harness.FreeAddr(t)
	args := []string{
		"follow", "--config", harness.File(t, "follow.toml", config), "--state-dir", harness.Dir(t),
		"--admin", admin, "--log-format", "text",
	}
	stopLoad := runWorkloads(t, sources)
	process := harness.Tableroute(t, args...).Start()

	// origins fails the test if any has stopped for good.
	origins := func() []originStatus {
		status := readStatus(admin)
		if !process.Running() {
			t.Fatalf("follow has ended:\n%s", process.Logs())
		}
		if logs := process.Logs(); strings.Contains(logs, "this origin has stopped") {
			t.Fatalf("an origin has stopped:\n%s", logs)
		}
		return status
	}
	// working waits until rows are being written in a state, or if that is "copying" until all copies are done.
	working := func(state string) {
		before := map[string]int{}
		harness.Eventually(t, "rows while "+state, func() bool {
			status := origins()
			following := 0
			for _, origin := range status {
				rows, seen := before[origin.Origin]
				before[origin.Origin] = origin.Rows
				if origin.State == state && seen && origin.Rows > rows {
					return true
				}
				if origin.State == "following" {
					following++
				}
			}
			return state == "copying" && following == len(sources)
		})
	}
	random := rand.New(rand.NewPCG(firstSeed(), 2))
	kill := func(n int) {
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		t.Logf("kill %d, after %d new snapshots: %v", n, strings.Count(process.Logs(), "a new snapshot"), origins())
		switch n % 4 {
		case 1:
			target.Restart(t)
		case 2:
			sources[(2+n/4)%len(sources)].Restart(t)
		default:
			process.Kill()
			process = harness.Tableroute(t, args...).Start()
		}
	}

	kills := harness.Scale(6, 40)
	// MySQL needs a hand if it is killed in CREATE DATABASE; see TestDirectoriesLeftByACrash.
	harness.Eventually(t, "the target's schemas", func() bool {
		origins()
		return len(target.Column(t, `SHOW DATABASES LIKE 'shop\_%'`)) == len(sources)
	})
	for n := range kills / 2 {
		working("copying")
		kill(n)
	}
	for _, name := range names {
		awaitCopy(t, name, origins)
		watchBalance(t, target.Endpoint, "shop_"+name)
	}
	for n := range kills / 2 {
		working("following")
		kill(n)
	}
	stopLoad()
	origins()
	process.Kill()

	result := harness.Tableroute(t, append(args, "--until-caught-up")...).Run()
	if result.Code != 0 {
		t.Fatalf("follow exited with %d:\n%s", result.Code, result.Stderr)
	}
	for i, source := range sources {
		harness.Contains(t, result.Stdout, names[i]+": caught up at ")
		wantEqual(t, source.Endpoint, "shop", target.Endpoint, "shop_"+names[i])
	}
}

// awaitCopy has patience for each step, since a slow machine may take longer for them all. A copy bounds its rounds.
func awaitCopy(t *testing.T, name string, origins func() []originStatus) {
	for last := (originStatus{}); last.State != "following"; {
		harness.Eventually(t, "progress in the copy of "+name, func() bool {
			for _, origin := range origins() {
				if origin.Origin == name && (origin.State == "following" || origin.Rows != last.Rows) {
					last = origin
					return true
				}
			}
			return false
		})
	}
}

// runWorkloads changes each source until stop is called.
func runWorkloads(t *testing.T, sources []*harness.Server) (stop func()) {
	done := make(chan struct{})
	var running sync.WaitGroup
	for i, source := range sources {
		running.Go(func() {
			load := newWorkload(t, source.Endpoint, firstSeed()+uint64(i))
			defer load.finish()
			for {
				select {
				case <-done:
					return
				case <-time.After(50 * time.Millisecond):
					load.step()
				}
			}
		})
	}
	stop = sync.OnceFunc(func() {
		close(done)
		running.Wait()
	})
	t.Cleanup(stop)
	return stop
}

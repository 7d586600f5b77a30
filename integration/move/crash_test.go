package move

import (
	"math/rand/v2"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// steps are parts of statements, in the order in which a move of the shop sends them.
var steps = []string{
	"CREATE DATABASE tableroute_move", "INSERT INTO tableroute_move", "COMMIT", "CREATE DATABASE IF NOT EXISTS",
	"DROP EVENT IF", "DROP TRIGGER IF", "DROP VIEW IF", "DROP FUNCTION IF", "`tableroute_move`.`waiting` TO",
	"CREATE DEFINER", "CREATE ALGORITHM", "AFTER INSERT", "ON SCHEDULE", "DROP DATABASE IF EXISTS `",
	"DELETE FROM tableroute_move", "DROP DATABASE tableroute_move",
}

// Each run loses its connection at another statement, which may or may not have run.
func TestAMoveThatIsCutShortIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		s := newShop(t, flavor, oldRules)
		before := s.dump()
		cutter := harness.NewCutter(t, s.server.Endpoint)
		random := rand.New(rand.NewPCG(21, 3))
		for round := range harness.Scale(2, 20) {
			from, to := oldRules, newRules
			if round%2 == 1 {
				from, to = to, from
			}
			s.proxy.Kill()
			for _, step := range steps {
				lose := cutter.LoseReply
				if random.IntN(2) == 0 && step != "CREATE DATABASE tableroute_move" {
					lose = cutter.LoseRequest
				}
				lost := lose(step)
				run := s.command(cutter.Endpoint, to, "--target", cutter.URL()+"?tls=disabled")
				if result := run.Run(); result.Code == 0 {
					break // An earlier run had all but ended.
				}
				harness.Await(t, "the cut at "+step, lost)
				if step != "DROP VIEW IF" {
					continue
				}
				for _, config := range []string{from, to} {
					s.proxy.WriteConfig(t, config)
					harness.Contains(t, s.proxy.Command(t).Run().Stderr, "a move was begun and has not ended")
				}
				harness.Contains(t, s.command(s.server.Endpoint, rules("sales.*=third")).Run().Stderr,
					"has other rules")
			}
			s.move(to)
			s.wantDump(before)
			harness.Equal(t, len(s.server.Column(t, harness.SchemasQuery)), 1)
			s.wantWorking()
		}
	})
}

// killMove runs a move, and kills it some messages after a statement. The last message is lost, or arrives after its
// sender's death, or is let go just before it. The result is false if the move ended first.
func (s shop) killMove(config, statement string, messages int, random *rand.Rand) bool {
	s.t.Helper()
	cutter := harness.NewCutter(s.t, s.server.Endpoint)
	held := cutter.FreezeAfter(statement, messages)
	process := s.command(cutter.Endpoint, config, "--target", cutter.URL()+"?tls=disabled").Start()
	harness.Eventually(s.t, "the move to reach the step",
		func() bool { return harness.Closed(held) || !process.Running() })
	if !process.Running() {
		harness.Equal(s.t, process.Wait(s.t).Code, 0)
		cutter.Cut() // It may hold the goodbye, and so the move's lock.
		return false
	}
	switch random.IntN(3) {
	case 0:
		process.Kill()
		cutter.Cut()
	case 1:
		process.Kill()
	default:
		cutter.Freeze(false)
		process.Kill()
	}
	cutter.Freeze(false)
	return true
}

func TestAMoveThatIsKilledIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		s := newShop(t, flavor, oldRules)
		before := s.dump()
		kills, rounds := 0, harness.Scale(2, 2*len(steps))
		for round := range rounds {
			random := rand.New(rand.NewPCG(21, uint64(round)))
			config := []string{newRules, oldRules}[round%2]
			s.proxy.Kill()
			statement, messages := steps[harness.Scale(random.IntN(len(steps)), round/2)], random.IntN(8)
			for range 4 {
				if !s.killMove(config, statement, messages, random) {
					break
				}
				kills++
				statement, messages = "GET_LOCK", random.IntN(70) // anywhere in a run that resumes
			}
			s.move(config)
			s.wantDump(before)
			harness.Equal(t, len(s.server.Column(t, harness.SchemasQuery)), 1)
			s.wantWorking()
		}
		t.Logf("%d kills in %d moves", kills, rounds)
		harness.Equal(t, kills > 0, true)
	})
}

func TestAnOnlineMoveThatIsKilledIsFinishedByMove(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		s := newShop(t, flavor, oldRules)
		before := s.dump()
		s.proxy.Kill()
		cutter := harness.NewCutter(t, s.server.Endpoint)
		state := s.proxy.StateDir
		s.proxy = harness.Serve(t, s.server.Endpoint, oldRules, "--move-on-reload",
			"--target", cutter.URL()+"?tls=disabled", "--state-dir", state)
		s.proxy.StateDir = state

		// The tables have their new names, and no view or program exists.
		held := cutter.FreezeAfter("`tableroute_move`.`waiting` TO", 1)
		s.proxy.Reload(t, newRules)
		harness.Await(t, "the tables to be renamed", held)
		s.proxy.Kill()
		cutter.Freeze(false)
		for _, config := range []string{oldRules, newRules} {
			s.proxy.WriteConfig(t, config)
			harness.Contains(t, s.proxy.Command(t).Run().Stderr, "a move was begun and has not ended")
		}

		harness.Contains(t, s.move(newRules), "Finishing an earlier move")
		s.wantDump(before)
		s.wantWorking()
	})
}

// Package status tests the status command against each command that it can watch.
package status

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m.Run) }

const route = "sales.*=archive.{table}"

// document spells out the JSON, so that a renamed field fails.
type document struct {
	NotReady string `json:"not_ready"`
	Proxy    *struct {
		Events  struct{ Total float64 }
		Streams []struct {
			ServerID int `json:"server_id"`
			Position int
			File     string
			GTID     string
		}
	}
	Origins []struct {
		State, Position, Error string
		Rows                   int
		LagSeconds             float64 `json:"lag_seconds"`
	}
	Shadow *struct{ Verdict, Summary string }
}

func command(t *testing.T, admin string, args ...string) *harness.Cmd {
	return harness.Tableroute(t, append([]string{"status", "--admin", admin, "--interval", "10ms"}, args...)...)
}

// await returns the first status that meets a condition.
func await(t *testing.T, admin, what string, met func(document) bool) (found document) {
	t.Helper()
	harness.Eventually(t, what, func() bool {
		found = document{}
		harness.Check(t, json.Unmarshal([]byte(command(t, admin, "--json").Output()), &found))
		return met(found)
	})
	return found
}

// wantScreen waits until each pattern matches a whole line of the text.
func wantScreen(t *testing.T, admin string, patterns ...string) {
	t.Helper()
	var screen string
	defer func() {
		if t.Failed() {
			t.Log("the last screen:\n" + screen)
		}
	}()
	harness.Eventually(t, fmt.Sprintf("a screen with %q", patterns), func() bool {
		screen = command(t, admin).Output()
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			return !regexp.MustCompile("(?m)^" + pattern + "$").MatchString(screen)
		})
	})
}

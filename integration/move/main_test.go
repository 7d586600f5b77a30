// Package move tests taking a target to new rules.
package move

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m.Run) }

func rules(routes ...string) string {
	return fmt.Sprintf("route = [\"%s\"]\n", strings.Join(routes, `", "`))
}

// shop is a target that holds testdata/shop.sql as the source schema sales.
type shop struct {
	t      *testing.T
	server *harness.Server
	proxy  *harness.Proxy
}

func newShop(t *testing.T, flavor harness.Flavor, config string) shop {
	t.Helper()
	server := harness.Shared(t, flavor)
	server.Exec(t, "CREATE USER owner", "GRANT ALL ON *.* TO owner")
	s := shop{t, server, harness.Serve(t, server.Endpoint, config)}
	script, err := os.ReadFile("testdata/shop.sql")
	harness.Check(t, err)
	s.proxy.Client(t, "mysql", "--comments").Input("CREATE DATABASE sales; USE sales;\n" + string(script)).Output()
	return s
}

func (s shop) command(target harness.Endpoint, config string, args ...string) *harness.Cmd {
	return harness.Tableroute(s.t, append([]string{
		"move", "--config", harness.File(s.t, "new.toml", config), "--target", target.URL(), "--state-dir", s.proxy.StateDir,
	}, args...)...)
}

// move stops the proxy, moves the target, and starts the proxy with the new rules.
func (s shop) move(config string) string {
	s.t.Helper()
	s.proxy.Kill()
	plan := s.command(s.server.Endpoint, config).Output()
	s.restart(config)
	return plan
}

func (s shop) restart(config string) {
	s.t.Helper()
	s.proxy.WriteConfig(s.t, config)
	s.proxy.Restart(s.t)
}

var dumpComment = regexp.MustCompile(`(?m)^-- (Dump completed|Host:).*`)

func (s shop) dump(schemas ...string) string {
	s.t.Helper()
	args := append([]string{"--routines", "--events", "--no-tablespaces", "--databases", "sales"}, schemas...)
	return dumpComment.ReplaceAllString(s.proxy.Client(s.t, "mysqldump", args...).Output(), "")
}

// wantWorking uses every view and program, and leaves no trace.
func (s shop) wantWorking() {
	s.t.Helper()
	conn := s.proxy.Connect(s.t, "sales")
	defer conn.Close()
	conn.ExecAll("BEGIN", "INSERT INTO film VALUES (-1, 'New', 1)")
	harness.Equal(s.t, conn.Value("SELECT title FROM film_text WHERE id = -1"), "New!")
	harness.Equal(s.t, conn.Column("SELECT * FROM best"), []string{"Tide Tables"})
	conn.ExecAll("CALL rent(77)", "DELETE FROM film WHERE id = 1")
	harness.Equal(s.t, conn.Value("SELECT rentals_of(1)"), "0")
	conn.Exec("ROLLBACK")
}

func (s shop) wantDump(want string, schemas ...string) {
	s.t.Helper()
	got, wanted := strings.Split(s.dump(schemas...)+"\n(end)", "\n"), strings.Split(want+"\n(end)", "\n")
	for i := range min(len(got), len(wanted)) {
		if got[i] != wanted[i] {
			s.t.Fatalf("line %d of the dump is\n%s\nand was\n%s", i+1, got[i], wanted[i])
		}
	}
}

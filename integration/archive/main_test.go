// Package archive tests the rule keys history-table, merge and conflict on real servers.
package archive

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m.Run) }

const historyRule = `
[[sink.dispatchers]]
matcher = ["shop.*"]
target-schema = "archive"
history-table = "{table}_history"
`

// eachQuickFlavor leaves MySQL, whose schema changes are slow, to the long form of a test.
func eachQuickFlavor(t *testing.T, test func(t *testing.T, flavor harness.Flavor)) {
	if harness.Soak() {
		harness.EachFlavor(t, test)
		return
	}
	t.Run(string(harness.MariaDB), func(t *testing.T) { test(t, harness.MariaDB) })
}

// startSource logs each statement's text, without which a REPLACE looks like an UPDATE.
func startSource(t *testing.T, flavor harness.Flavor, args ...string) *harness.Server {
	if flavor != harness.MariaDB {
		args = append(args, "--binlog-rows-query-log-events=ON")
	}
	return harness.Start(t, flavor, harness.Options{Binlog: true, GTID: true, Args: args})
}

// job is a config file and a ledger, for follow, apply and verify.
type job struct {
	t             *testing.T
	config, state string
}

// newJob names the origins a, b and so on. With none it is a job for apply.
func newJob(t *testing.T, target harness.Endpoint, rules string, sources ...*harness.Server) *job {
	config := fmt.Sprintf("target = %q\n", target.URL())
	for i, source := range sources {
		config += fmt.Sprintf("[[origins]]\nname = \"%c\"\nsource = %q\n", 'a'+i, source.URL())
	}
	return &job{t, harness.File(t, "routes.toml", config+rules), harness.Dir(t)}
}

func (j *job) command(name string, args ...string) *harness.Cmd {
	common := []string{name, "--config", j.config, "--state-dir", j.state, "--log-format", "text"}
	return harness.Tableroute(j.t, append(common, args...)...)
}

// catchUp returns follow's log.
func (j *job) catchUp() string {
	j.t.Helper()
	return j.succeeds(j.command("follow", "--until-caught-up"))
}

func (j *job) succeeds(command *harness.Cmd) string {
	j.t.Helper()
	result := command.Run()
	if result.Code != 0 {
		j.t.Fatalf("exit code %d:\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	return result.Stderr
}

// stops runs follow to a stop whose message holds every fragment.
func (j *job) stops(fragments ...string) {
	j.t.Helper()
	result := j.command("follow", "--until-caught-up").Run()
	harness.Contains(j.t, result.Stderr, fragments...)
	harness.Equal(j.t, result.Code, 1)
}

// kill ends a process that must not have ended by itself.
func kill(t *testing.T, process *harness.Process) {
	t.Helper()
	if !process.Running() {
		t.Fatalf("the process has ended:\n%s", process.Logs())
	}
	process.Kill()
}

// lines returns a query's rows, sorted, each with its values joined by spaces.
func lines(t *testing.T, server harness.Endpoint, query string) []string {
	t.Helper()
	var joined []string
	for _, row := range server.Rows(t, query) {
		joined = append(joined, strings.Join(row, " "))
	}
	slices.Sort(joined)
	return joined
}

func wantRows(t *testing.T, server harness.Endpoint, query string, want ...string) {
	t.Helper()
	slices.Sort(want)
	harness.Equal(t, lines(t, server, query), want)
}

// columnsOf is the query for a table's columns and their types, without the display widths of integers.
func columnsOf(schema, table string) string {
	return fmt.Sprintf("SELECT column_name, IF(data_type LIKE '%%int', data_type, column_type) FROM "+
		"information_schema.columns "+
		"WHERE table_schema = '%s' AND table_name = '%s'", schema, table)
}

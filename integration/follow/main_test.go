package follow

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m.Run) }

func startSource(t *testing.T, flavor harness.Flavor, args ...string) *harness.Server {
	return harness.Start(t, flavor, harness.Options{Binlog: true, GTID: true, Restarts: true, Args: args})
}

// job is follow's command line, from the schema shop of one source to copy on a target.
type job struct {
	t              *testing.T
	source, target harness.Endpoint
	state, admin   string
	args           []string
}

func newJob(t *testing.T, source, target harness.Endpoint, args ...string) *job {
	return &job{t: t, source: source, target: target, state: harness.Dir(t), admin: harness.FreeAddr(t), args: args}
}

func (j *job) command(args ...string) *harness.Cmd {
	return harness.Tableroute(j.t, slices.Concat([]string{
		"follow", "--route", "shop.*=copy", "--source", j.source.URL(), "--target", j.target.URL(),
		"--state-dir", j.state, "--admin", j.admin, "--log-format", "text",
	}, j.args, args)...)
}

// start returns once the copy is done.
func (j *job) start(args ...string) *harness.Process {
	j.t.Helper()
	process := j.command(args...).Start()
	process.WaitForLog(j.t, "following")
	return process
}

func (j *job) catchUp(args ...string) harness.Result {
	j.t.Helper()
	result := j.command(append(args, "--until-caught-up")...).Run()
	if result.Code != 0 {
		j.t.Fatalf("follow exited with %d:\n%s", result.Code, result.Stderr)
	}
	return result
}

// fails runs follow to a stop whose message holds every fragment.
func (j *job) fails(fragments ...string) string {
	j.t.Helper()
	result := j.command("--until-caught-up").Run()
	harness.Contains(j.t, result.Stderr, fragments...)
	harness.Equal(j.t, result.Code, 1)
	return result.Stderr
}

func (j *job) wantEqual() {
	j.t.Helper()
	wantEqual(j.t, j.source, "shop", j.target, "copy")
}

// await waits until a running follow has applied all that the source has now.
func (j *job) await(process *harness.Process) {
	j.t.Helper()
	show := "SHOW MASTER STATUS"
	if j.source.Flavor != harness.MariaDB && j.source.Flavor != harness.MySQL80 {
		show = "SHOW BINARY LOG STATUS"
	}
	source := j.source.Connect(j.t, "")
	defer source.Close()
	harness.Eventually(j.t, "follow to catch up", func() bool {
		if !process.Running() {
			j.t.Fatalf("follow has ended:\n%s", process.Logs())
		}
		end := source.Rows(show)[0]
		origins := readStatus(j.admin)
		return len(origins) == 1 && origins[0].Position == end[0]+":"+end[1]
	})
}

type originStatus struct {
	Origin, State, Position, Error string
	Rows, Transactions             int
}

// readStatus returns nothing while the admin port is closed.
func readStatus(admin string) []originStatus {
	response, err := http.Get("http://" + admin + "/status")
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var status struct{ Origins []originStatus }
	_ = json.NewDecoder(response.Body).Decode(&status) // A page that was cut off gives no origins.
	return status.Origins
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// wantEqual compares the tables of two schemas, their columns, indexes and rows, with the servers alone.
func wantEqual(t *testing.T, source harness.Endpoint, sourceSchema string,
	target harness.Endpoint, targetSchema string,
) {
	t.Helper()
	from, to := source.Connect(t, ""), target.Connect(t, "")
	defer from.Close()
	defer to.Close()
	const tables = "SELECT table_name FROM information_schema.tables WHERE table_schema = ? ORDER BY BINARY table_name"
	const columns = "SELECT column_name, data_type FROM information_schema.columns " +
		"WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position"
	const indexes = "SELECT CONCAT_WS(' ', non_unique, seq_in_index, column_name) FROM information_schema.statistics " +
		"WHERE table_schema = ? AND table_name = ? ORDER BY 1"
	harness.Equal(t, to.Column(tables, targetSchema), from.Column(tables, sourceSchema))
	from.Exec("SET time_zone = '+00:00'")
	to.Exec("SET time_zone = '+00:00'")
	for _, table := range from.Column(tables, sourceSchema) {
		harness.Equal(t, to.Column(columns, targetSchema, table), from.Column(columns, sourceSchema, table))
		harness.Equal(t, to.Column(indexes, targetSchema, table), from.Column(indexes, sourceSchema, table))
		var values []string
		for _, column := range from.Rows(columns, sourceSchema, table) {
			values = append(values, exactValue(quote(column[0]), column[1]))
		}
		read := func(conn *harness.Conn, schema string) (rows []string) {
			query := "SELECT " + strings.Join(values, ",") + " FROM " + quote(schema) + "." + quote(table)
			for _, row := range conn.Rows(query) {
				rows = append(rows, strings.Join(row, " | "))
			}
			slices.Sort(rows)
			return rows
		}
		if got, want := read(to, targetSchema), read(from, sourceSchema); !slices.Equal(got, want) {
			t.Errorf("%s.%s differs (%d rows for %d)\nonly on the target: %s\nonly on the source: %s",
				targetSchema, table, len(got), len(want), firstMissing(got, want), firstMissing(want, got))
		}
	}
}

func exactValue(column, dataType string) string {
	switch {
	case dataType == "float", dataType == "double":
		return column + "+0e0"
	case strings.Contains(dataType, "char"), strings.Contains(dataType, "text"):
		return fmt.Sprintf("IF(LENGTH(%s) > 40, SHA2(%[1]s, 256), HEX(%[1]s))", column)
	case strings.Contains(dataType, "binary"), strings.Contains(dataType, "blob"), dataType == "bit",
		dataType == "geometry", dataType == "point", dataType == "vector":
		return "SHA2(" + column + ", 256)"
	}
	return "CONCAT(" + column + ")"
}

func firstMissing(rows, among []string) string {
	for _, row := range rows {
		if _, found := slices.BinarySearch(among, row); !found {
			return row
		}
	}
	return "nothing"
}

package relay

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// commitsOf returns the end position of each commit that mysqlbinlog has printed.
func commitsOf(script string) (ends []string) {
	for _, match := range regexp.MustCompile(`end_log_pos (\d+) .*Xid = `).FindAllStringSubmatch(script, -1) {
		ends = append(ends, match[1])
	}
	return ends
}

func stopsAtAPosition(t *testing.T, source *harness.Server, replica harness.Replica) {
	const inserts = 150
	source.Exec(t, "SET GLOBAL binlog_checksum = CRC32", "FLUSH BINARY LOGS")
	start := endOfLog(t, source)
	writer := source.Connect(t, "")
	writer.ExecAll("CREATE DATABASE counted", "USE counted", "CREATE TABLE t (n INT)", "CREATE TABLE noise (note LONGTEXT)")
	for n := range inserts {
		writer.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", n))
	}
	read := func(from harness.Endpoint, file, start string, more ...string) string {
		args := append([]string{"--read-from-remote-server", "--start-position=" + start, file}, more...)
		return from.Client(t, "mysqlbinlog", args...).Output()
	}
	ends := commitsOf(read(source.Endpoint, start.file, start.position))
	writer.ExecAll("INSERT INTO noise VALUES (REPEAT('n', 3 << 20))", "INSERT INTO t VALUES (-1)", "TRUNCATE noise")
	beforeTheDrop := endOfLog(t, source)
	writer.Exec("DROP TABLE t")
	// The statement itself starts after its GTID event.
	theDrop := source.Rows(t, "SHOW BINLOG EVENTS IN '"+start.file+"' FROM "+beforeTheDrop.position)[1][1]

	// The source's positions hold where names grow a little, or shrink.
	for _, schema := range []string{"a_somewhat_longer_schema_name", "c"} {
		relay := harness.Relay(t, source.Endpoint, "route = ['counted.*="+schema+".{table}']\n[filter]\nrules = ['counted.t']")
		part := commitsOf(read(relay.Endpoint, start.file, ends[69], "--stop-position="+ends[99]))
		harness.Equal(t, part[1:], ends[71:100]) // the first has less room, as its BEGIN repeats nothing
		harness.Equal(t, strings.Contains(read(relay.Endpoint, start.file, ends[149], "--stop-position="+theDrop), "DROP"), false)
		script := read(relay.Endpoint, start.file, start.position, "--stop-position="+beforeTheDrop.position)
		replica.Forget(t)
		replica.Client(t, "mysql", "--binary-mode").Input(script).Output()
		harness.Equal(t, replica.Value(t, "SELECT COUNT(*) FROM "+schema+".t"), fmt.Sprint(inserts+1))
	}

	// Where they grow by more than there is room for, the printed ones do.
	long := strings.Repeat("x", 63)
	relay := harness.Relay(t, source.Endpoint, "route = ['counted.t="+long+"."+long+"']")
	whole := read(relay.Endpoint, start.file, start.position, "--base64-output=decode-rows")
	ends = commitsOf(whole)[:inserts]
	harness.Equal(t, commitsOf(read(relay.Endpoint, start.file, start.position, "--stop-position="+ends[139])), ends[:140])
	relay.WaitForLog(t, "use one that it has printed")
	routed := regexp.MustCompile(`Rotate to (binlog_routed\S+)`).FindStringSubmatch(whole)[1]
	relay.Restart(t)
	rest := commitsOf(read(relay.Endpoint, routed, ends[139], "--stop-position="+ends[147]))
	harness.Equal(t, slices.Concat(ends[:140], rest), ends[:148])
}

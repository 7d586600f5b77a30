package status

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func startSource(t *testing.T) *harness.Server {
	return harness.Start(t, harness.MariaDB, harness.Options{Binlog: true})
}

func logEnd(t *testing.T, source *harness.Server) string {
	end := source.Rows(t, "SHOW MASTER STATUS")[0]
	return end[0] + ":" + end[1]
}

func TestStatusShowsWhereARelaysReplicaIs(t *testing.T) {
	t.Parallel()
	source := startSource(t)
	relay := harness.Relay(t, source.Endpoint, "", "--route", route)
	replica := harness.Replica{Server: harness.Start(t, harness.MariaDB, harness.Options{})}
	replica.Follow(t, relay.Endpoint)
	source.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.t (id INT)", "INSERT INTO sales.t VALUES (1)")

	end, gtid := logEnd(t, source), source.Value(t, "SELECT @@gtid_binlog_pos")
	got := await(t, relay.Admin, "the stream to reach the end", func(d document) bool {
		return len(d.Proxy.Streams) == 1 && fmt.Sprint(d.Proxy.Streams[0].File, ":", d.Proxy.Streams[0].Position) == end
	})
	id := replica.Value(t, "SELECT @@server_id")
	harness.Equal(t, strconv.Itoa(got.Proxy.Streams[0].ServerID), id)
	harness.Equal(t, got.Proxy.Streams[0].GTID, gtid)
	harness.Equal(t, got.Proxy.Events.Total >= 6, true)
	wantScreen(t, relay.Admin, `Ready, .*connections?, 0 busy`, `REPLICA +LAG +POSITION +GTID`,
		id+` +\S+ +`+end+` +`+gtid, `EVENTS +PER SECOND +TOTAL\nread +\d+ +\d+`)
}

func TestStatusShowsFollowsPositionLagAndTrouble(t *testing.T) {
	t.Parallel()
	source, target, admin := startSource(t), harness.Shared(t, harness.MariaDB), harness.FreeAddr(t)
	source.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.t (id INT PRIMARY KEY)")
	toSource, toTarget := harness.NewCutter(t, source.Endpoint), harness.NewCutter(t, target.Endpoint)
	harness.Tableroute(t, "follow", "--route", route, "--source", toSource.URL(), "--target", toTarget.URL(),
		"--state-dir", harness.Dir(t), "--admin", admin).Start().WaitForLog(t, "following")
	arrived := func(rows int) {
		t.Helper()
		end := logEnd(t, source)
		await(t, admin, "follow to reach the end", func(d document) bool {
			o := d.Origins[0]
			return o.Position == end && o.Rows == rows && o.LagSeconds == 0 && d.NotReady == ""
		})
		wantScreen(t, admin, `Ready.*`, `ORIGIN +STATE +LAG +BACKLOG +ROWS/S +TRANSACTIONS/S +ROWS +POSITION`,
			fmt.Sprintf(`- +following +0s +0 +\d+ +\d+ +%d +%s`, rows, end))
	}
	source.Exec(t, "INSERT INTO sales.t VALUES (1), (2)")
	arrived(2)

	toTarget.Freeze(true)
	source.Exec(t, fmt.Sprint("SET timestamp = ", time.Now().Add(-time.Hour).Unix()), "INSERT INTO sales.t VALUES (3)")
	got := await(t, admin, "the lag to show", func(d document) bool { return d.Origins[0].LagSeconds >= 3600 })
	harness.Equal(t, got.Proxy, nil)
	wantScreen(t, admin, `- +following +1h\w+ .*`)
	toTarget.Freeze(false)
	arrived(3)

	toSource.Refuse(true)
	toSource.Cut()
	await(t, admin, "the lost source to show",
		func(d document) bool { return d.NotReady != "" && d.Origins[0].Error != "" })
	wantScreen(t, admin, `NOT READY(, up .*)?`, `error: .+`)
	toSource.Refuse(false)
	arrived(3)

	toTarget.Cut()
	source.Exec(t, "INSERT INTO sales.t VALUES (4)")
	arrived(4)
	wantScreen(t, admin, `so far: 0 conflicts, [1-9]\d* reconnects? to the target`)
}

func TestStatusShowsWhatApplyHasDone(t *testing.T) {
	t.Parallel()
	target, admin := harness.Shared(t, harness.MariaDB), harness.FreeAddr(t)
	events, feed, err := os.Pipe()
	harness.Check(t, err)
	defer events.Close()
	defer feed.Close()
	apply := harness.Tableroute(t, "apply", "--route", route, "--target", target.URL(), "--state-dir", harness.Dir(t),
		"--admin", admin)
	apply.Stdin = events
	apply.Start().WaitForListener(t, admin)

	const source = `"source":{"connector":"mysql","name":"shop","db":"sales","table":"t","server_id":1,` +
		`"file":"binlog.000007","pos":%d,"row":0}`
	_, err = fmt.Fprintf(feed, `{"databaseName":"sales","ddl":"CREATE DATABASE sales",`+source+"}\n"+
		`{"databaseName":"sales","ddl":"CREATE TABLE t (id INT PRIMARY KEY)",`+source+"}\n"+
		`{"before":null,"after":{"id":1},"op":"c",`+source+"}\n", 100, 200, 300)
	harness.Check(t, err)
	got := await(t, admin, "the row to be applied",
		func(d document) bool { return len(d.Origins) == 1 && d.Origins[0].Rows == 1 })
	harness.Equal(t, got.Origins[0].Position, "line 3")
	wantScreen(t, admin, `Ready.*`, `- +applying +\S+ +0 +\d+ +\d+ +1 +line 3`)
}

func TestStatusShowsTheShadowsVerdict(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MariaDB)
	proxy := harness.Serve(t, server.Endpoint, fmt.Sprintf("route = [%q]\n[shadow]\ntarget = %q\n"+
		"[[shadow.dispatchers]]\nmatcher = ['sales.*']\ntarget-schema = 'shadow'\n", route, server.URL()))
	verdict := func(want string) {
		t.Helper()
		got := await(t, proxy.Admin, "the verdict "+want, func(d document) bool { return d.Shadow.Verdict == want })
		harness.Equal(t, got.Shadow.Summary != "", true)
		wantScreen(t, proxy.Admin, `Shadow: `+want+`\. .+`)
	}
	verdict("empty")
	server.Exec(t, "CREATE DATABASE archive", "CREATE DATABASE shadow")
	proxy.Exec(t, "CREATE TABLE sales.t (id INT)")
	verdict("match")
	server.Exec(t, "INSERT INTO archive.t VALUES (1)")
	proxy.Exec(t, "DELETE FROM sales.t")
	verdict("differs")
}

package verify

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestALaggingReplicaRaisesNoFalseAlarm(t *testing.T) {
	t.Parallel()
	options := harness.Options{Binlog: true, GTID: true, Args: []string{"--innodb-buffer-pool-size=512M"}}
	source := harness.Start(t, harness.MySQL, options)
	replica := harness.Replica{Server: harness.Start(t, harness.MySQL, options)}
	relay := harness.Relay(t, source.Endpoint, "", "--route", "sales.*=archive.{table}")
	replica.Follow(t, relay.Endpoint)
	source.Exec(t, "CREATE DATABASE sales")
	rows := harness.Scale(10_000, 1_000_000)
	sysbench := func(args ...string) *harness.Cmd {
		return source.Sysbench(t, append([]string{"oltp_write_only", "--mysql-db=sales"}, args...)...)
	}
	sysbench("--table-size="+strconv.Itoa(rows), "--create-secondary=off", "prepare").Output()
	replica.CatchUp(t, source)
	replica.Exec(t, "STOP REPLICA", "CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 1", "START REPLICA")

	// The last row is left alone, so that damage to it stays.
	load := sysbench("--table-size="+strconv.Itoa(rows-1), "--threads=4", "--rate=25", "--time=2400", "run").Start()
	before := source.Checksum(t, "sales.sbtest1")
	harness.Eventually(t, "the load starts", func() bool { return source.Checksum(t, "sales.sbtest1") != before })
	p := verifyPair{t: t, from: source.Endpoint, to: replica.Endpoint, live: true}
	for run := range harness.Scale(2, 20) {
		began := time.Now()
		got := p.run()
		if got.Code != 0 {
			t.Fatalf("a false alarm:\n%s%s", got.Stdout, got.Stderr)
		}
		outcome, _, _ := strings.Cut(got.Stdout, "\n")
		t.Logf("run %d took %s, with the replica %s s behind: %s", run+1, time.Since(began).Round(time.Second),
			replica.Status(t)["Seconds_Behind_Source"], outcome)
	}

	replica.Exec(t, "SET sql_log_bin = 0", fmt.Sprintf("UPDATE archive.sbtest1 SET k = k + 1 WHERE id = %d", rows))
	got := p.run()
	harness.Equal(t, got.Code, 1)
	harness.Contains(t, got.Stdout, fmt.Sprintf("%d rows, 1 changed", rows))
	harness.Contains(t, got.Stdout, fmt.Sprintf("changed id=%d (k)\n", rows))
	harness.Equal(t, load.Running(), true)
}

func TestARowThatNeverHoldsStillIsUnsettled(t *testing.T) {
	t.Parallel()
	p := verifyOnOneServer(t, harness.MariaDB)
	p.live = true
	p.source.Exec("CREATE TABLE hot (id INT PRIMARY KEY, n BIGINT); INSERT INTO hot VALUES (1, 1), (2, 2)")
	p.target.Exec("CREATE TABLE hot LIKE sales.hot; INSERT INTO hot VALUES (1, -1), (2, 2)")
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		for {
			select {
			case <-stop:
				stopped <- nil
				return
			default:
			}
			if err := p.source.Try("UPDATE hot SET n = n + 1 + SLEEP(0.02) WHERE id = 1"); err != nil {
				<-stop
				stopped <- err
				return
			}
		}
	}()
	p.want(0, `
ok   sales.hot -> archive.hot: 2 rows, 1 unsettled
     unsettled id=1
1 table and 2 rows compared, 0 failed
1 row never held still, and could not be compared
`, "--settle", "1m")
	close(stop)
	harness.Check(t, <-stopped)
}

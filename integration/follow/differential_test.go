package follow

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// firstSeed lets a run try other workloads.
func firstSeed() uint64 {
	seed, _ := strconv.ParseUint(os.Getenv("FOLLOW_SEED"), 10, 64)
	return seed
}

// eachPair runs a test for each source flavor with each kind of target. The source is emptied in between.
func eachPair(t *testing.T, test func(t *testing.T, source, target *harness.Server)) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source := startSource(t, flavor, "--binlog-row-event-max-size=8192")
		for _, kind := range []harness.Flavor{harness.MySQL, harness.MariaDB} {
			if kind == harness.MySQL && flavor != harness.MariaDB {
				kind = flavor
			}
			t.Run("to "+string(kind), func(t *testing.T) {
				defer source.Wipe(t)
				test(t, source, harness.Shared(t, kind))
			})
		}
	})
}

func TestRandomChangesEndEqual(t *testing.T) {
	t.Parallel()
	eachPair(t, func(t *testing.T, source, target *harness.Server) {
		createShop(t, source.Endpoint, 100)
		job := newJob(t, source.Endpoint, target.Endpoint)
		process := job.start()
		job.wantEqual()
		harness.Equal(t, target.Value(t, "CALL copy.count_rich()"), "1")

		stopReading := watchBalance(t, target.Endpoint, "copy")
		// These tables get their definitions from DDL in the log, and every edge as a row of it.
		edges := edgesOf(source.Flavor)
		conn := source.Connect(t, "shop")
		conn.ExecAll(append([]string{laxMode}, edges.create("_later")...)...)
		for row := range edgeRows {
			conn.ExecAll(edges.insert("_later", row, row)...)
			conn.ExecAll(edges.insert("_later", edgeRows+row, row)...)
			conn.ExecAll(edges.update("_later", edgeRows+row, row+1)...)
			conn.ExecAll(edges.remove("", row)...)
		}
		for round := range uint64(harness.Scale(1, 10)) {
			load := newWorkload(t, source.Endpoint, firstSeed()+round)
			for range 300 {
				load.step()
			}
			load.finish()
			job.await(process)
			job.wantEqual()
		}
		stopReading()
		result := process.Stop(t)
		harness.Equal(t, result.Code, 0)
		harness.Contains(t, result.Stdout, "source: stopped at ")
		harness.Equal(t, target.Column(t, harness.SchemasQuery), []string{"copy", "tableroute"})
	})
}

// watchBalance fails the test if a reader sees a part of a transfer.
func watchBalance(t *testing.T, target harness.Endpoint, schema string) (stop func()) {
	db := target.DB(t, "")
	done := make(chan struct{})
	reads := 0
	var reading sync.WaitGroup
	reading.Go(func() {
		for {
			var sum int
			// The pause only spares the processor.
			err := db.QueryRow(fmt.Sprintf("SELECT SUM(balance) + SLEEP(0.002) FROM %s.accounts", schema)).Scan(&sum)
			if err == nil { // The target may have been killed.
				reads++
			}
			if err == nil && sum != totalBalance {
				t.Errorf("a reader of %s saw a total of %d", schema, sum)
				return
			}
			select {
			case <-done:
				if reads > 0 || t.Failed() {
					return
				}
			default:
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(done)
		reading.Wait()
	})
	t.Cleanup(stop)
	return stop
}

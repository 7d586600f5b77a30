package archive

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func steps() int { return harness.Scale(160, 600) }

const allOrders = "SELECT id, serial, note FROM "

func TestFollowKeepsEachRemovedRowOnce(t *testing.T) {
	t.Parallel()
	eachQuickFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		source, target := startSource(t, flavor), harness.Shared(t, flavor)
		conn := source.Connect(t, "")
		load := newWorkload(t, func(statement string) bool { conn.Exec(statement); return true })
		job := newJob(t, target.Endpoint, historyRule, source)
		job.catchUp()
		for range steps() {
			load.step()
		}
		job.killAtEachCut(target.Endpoint, "follow", "--until-caught-up")
		job.catchUp()
		load.wantEachRowOnce(target.Endpoint)
		harness.Equal(t, lines(t, target.Endpoint, allOrders+"archive.orders"),
			lines(t, source.Endpoint, allOrders+"shop.orders"))
	})
}

// cuts returns ways to lose a connection just before and just after the target runs a statement.
func cuts(cutter *harness.Cutter) (list []func() <-chan struct{}) {
	for range harness.Scale(1, 3) {
		for _, text := range []string{"TRUNCATE", "DROP TABLE", "_history` (", "RENAME TABLE", "\x03COMMIT"} {
			list = append(list, func() <-chan struct{} { return cutter.LoseRequest(text) },
				func() <-chan struct{} { return cutter.LoseReply(text) })
		}
	}
	return list
}

// killAtEachCut runs a command again and again, and kills it each time that its connection is cut.
func (j *job) killAtEachCut(target harness.Endpoint, name string, args ...string) {
	cutter := harness.NewCutter(j.t, target)
	for n, cut := range cuts(cutter) {
		done := cut()
		process := j.command(name, append([]string{"--target", cutter.URL() + "?tls=disabled"}, args...)...).Start()
		harness.Eventually(j.t, "the cut", func() bool { return harness.Closed(done) || !process.Running() })
		process.Kill()
		if n < 4 { // Later runs may find no work left.
			harness.Await(j.t, "the cut that ended the run", done)
		}
	}
}

// recorder runs statements on a source, and writes what they did as Debezium would.
type recorder struct {
	t        *testing.T
	conn     *harness.Conn
	events   []string
	begun    int // how many events there were at BEGIN
	position int
}

type row map[string]json.RawMessage

func (r *recorder) emit(table string, event map[string]any) {
	r.position += 100
	event["source"] = map[string]any{
		"connector": "mysql", "name": "shop", "server_id": 1, "file": "binlog.000001", "pos": r.position, "row": 0,
		"db": "shop", "table": table, "snapshot": "false", "ts_ms": 1_600_000_000_000 + r.position,
	}
	line, err := json.Marshal(event)
	harness.Check(r.t, err)
	r.events = append(r.events, string(line)+"\n")
}

func (r *recorder) rows(table string) map[string]row {
	columns := r.conn.Column("SELECT column_name FROM information_schema.columns WHERE table_schema = 'shop' "+
		"AND table_name = ? ORDER BY ordinal_position", table)
	bySerial := map[string]row{}
	for _, values := range r.conn.Rows("SELECT * FROM shop." + table) {
		image := row{}
		for i, value := range values {
			if value == harness.Null {
				value = "null"
			} else if columns[i] == "note" {
				value = `"` + value + `"`
			}
			image[columns[i]] = json.RawMessage(value)
		}
		bySerial[values[1]] = image
	}
	return bySerial
}

func (r *recorder) run(statement string) bool {
	table := "orders"
	switch verb, _, _ := strings.Cut(statement, " "); verb {
	case "BEGIN":
		r.begun = len(r.events)
	case "ROLLBACK":
		r.events = r.events[:r.begun]
	case "COMMIT":
	case "TRUNCATE":
		r.emit(table, map[string]any{"op": "t"})
	case "INSERT":
		table = "_orders_new"
		fallthrough
	case "REPLACE", "UPDATE", "DELETE":
		before := r.rows(table)
		r.conn.Exec(statement)
		r.emitDifference(table, before, r.rows(table))
		return true
	default:
		r.emit("", map[string]any{"databaseName": "shop", "ddl": statement})
	}
	r.conn.Exec(statement)
	return true
}

func (r *recorder) emitDifference(table string, before, after map[string]row) {
	for _, serial := range slices.Sorted(maps.Keys(before)) {
		if after[serial] == nil {
			r.emit(table, map[string]any{"op": "d", "before": before[serial]})
		}
	}
	for _, serial := range slices.Sorted(maps.Keys(after)) {
		if before[serial] == nil {
			r.emit(table, map[string]any{"op": "c", "after": after[serial]})
		} else if string(before[serial]["note"]) != string(after[serial]["note"]) {
			r.emit(table, map[string]any{"op": "u", "before": before[serial], "after": after[serial]})
		}
	}
}

func TestApplyKeepsEachRemovedRowOnce(t *testing.T) {
	t.Parallel()
	source, target := harness.Shared(t, harness.MariaDB), harness.Shared(t, harness.MariaDB)
	events := &recorder{t: t, conn: source.Connect(t, "")}
	load := newWorkload(t, events.run)
	for range steps() {
		load.step()
	}
	job, file := newJob(t, target.Endpoint, historyRule), harness.File(t, "events.jsonl", strings.Join(events.events, ""))
	job.killAtEachCut(target.Endpoint, "apply", file)
	job.succeeds(job.command("apply", file))
	load.wantEachRowOnce(target.Endpoint)
	harness.Equal(t, lines(t, target.Endpoint, allOrders+"archive.orders"),
		lines(t, source.Endpoint, allOrders+"shop.orders"))
	wantRows(t, target.Endpoint, "SELECT DISTINCT DATE(_at) FROM archive.orders_history", "2020-09-13")
}

func TestServeKeepsEachRemovedRowOnce(t *testing.T) {
	t.Parallel()
	eachQuickFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target := harness.Shared(t, flavor)
		cutter := harness.NewCutter(t, target.Endpoint)
		proxy := harness.Serve(t, cutter.Endpoint, historyRule)
		pending, kills := cuts(cutter), 0
		pending = append(pending, func() <-chan struct{} { return cutter.LoseReply("COMMENT = 'tableroute") },
			func() <-chan struct{} { return cutter.LoseRequest("CREATE TRIGGER") })
		var done <-chan struct{}
		conn := proxy.Connect(t, "")
		load := newWorkload(t, func(statement string) bool {
			err := conn.Try(statement)
			if err != nil && done == nil {
				t.Fatalf("%s: %v", statement, err)
			}
			if err != nil {
				harness.Await(t, fmt.Sprintf("the cut behind %s: %v", statement, err), done)
			}
			if !harness.Closed(done) {
				return true
			}
			done, kills = nil, kills+1
			proxy.Restart(t)
			conn = proxy.Connect(t, "")
			return err == nil && statement != "BEGIN"
		})
		for step := 0; step < steps() || done != nil || len(pending) > 0; step++ {
			if done == nil && len(pending) > 0 {
				done, pending = pending[0](), pending[1:]
			}
			load.step()
		}
		load.wantEachRowOnce(target.Endpoint)
		harness.Equal(t, kills, len(cuts(cutter))+2)
	})
}

package relay

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// relayRead reads up to limit events with go-mysql's BinlogSyncer, or up to the end of the log, and returns where to resume.
func relayRead(t *testing.T, from harness.Endpoint, start mysql.Position, limit int) ([]*replication.BinlogEvent, mysql.Position) {
	t.Helper()
	flavor := mysql.MySQLFlavor
	if from.Flavor == harness.MariaDB {
		flavor = mysql.MariaDBFlavor
	}
	port, err := strconv.ParseUint(from.Port(), 10, 16)
	harness.Check(t, err)
	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		ServerID: 4000, Flavor: flavor, Host: from.Host(), Port: uint16(port), User: from.User, Password: from.Password,
		VerifyChecksum: true, DisableRetrySync: true, Logger: slog.New(slog.DiscardHandler),
		DumpCommandFlag: replication.BINLOG_SEND_ANNOTATE_ROWS_EVENT,
	})
	defer syncer.Close()
	streamer, err := syncer.StartSync(start)
	harness.Check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	var events []*replication.BinlogEvent
	for next := start; ; {
		e, err := streamer.GetEvent(ctx)
		harness.Check(t, err)
		switch body := e.Event.(type) {
		case *replication.RotateEvent:
			next = mysql.Position{Name: string(body.NextLogName), Pos: uint32(body.Position)}
		case *replication.FormatDescriptionEvent:
		case *replication.TransactionPayloadEvent:
			events, next.Pos = append(events, body.Events...), e.Header.LogPos
		default:
			events, next.Pos = append(events, e), e.Header.LogPos
		}
		if query, ok := e.Event.(*replication.QueryEvent); ok && strings.Contains(string(query.Query), "the_end") {
			return events, mysql.Position{}
		}
		// A reader cannot resume between a map and its rows.
		if len(events) >= limit && (e.Header.EventType == replication.XID_EVENT || e.Header.EventType == replication.GTID_EVENT) {
			return events, next
		}
	}
}

// relayRowChanges describes every rows event, with its table's name passed through rename.
func relayRowChanges(events []*replication.BinlogEvent, rename func(string) string) (changes []string) {
	for _, e := range events {
		if rows, ok := e.Event.(*replication.RowsEvent); ok {
			changes = append(changes, fmt.Sprint(rename(string(rows.Table.Schema)+"."+string(rows.Table.Table)), rows.Type(), rows.Rows))
		}
	}
	return changes
}

// relayStatements returns the default schema and text of every statement and annotation.
func relayStatements(events []*replication.BinlogEvent) (statements []string) {
	for _, e := range events {
		switch body := e.Event.(type) {
		case *replication.QueryEvent:
			statements = append(statements, string(body.Schema)+": "+string(body.Query))
		case *replication.RowsQueryEvent:
			statements = append(statements, string(body.Query))
		case *replication.MariadbAnnotateRowsEvent:
			statements = append(statements, string(body.Query))
		}
	}
	return statements
}

func TestRelayReaderSeesRoutedNamesAndResumesExactly(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source := binlogSource(t, flavor)
		relay := harness.Relay(t, source.Endpoint, binlogRules, "--allow-file-position")
		workload := newBinlogWorkload(t, source.Endpoint, "/*!80000 SET binlog_rows_query_log_events = ON */")
		workload.run(harness.Scale(40, 400))
		workload.exec("/*!80000 SET binlog_transaction_compression = ON */")
		workload.run(harness.Scale(20, 400))
		workload.exec("CREATE DATABASE the_end")

		start := mysql.Position{Name: "binlog.000001", Pos: 4}
		var pieces []*replication.BinlogEvent
		for next, reads := start, 0; next.Name != ""; reads++ {
			var events []*replication.BinlogEvent
			events, next = relayRead(t, relay.Endpoint, next, 23)
			pieces = append(pieces, events...)
			if reads == 3 {
				relay.Restart(t)
			}
		}
		direct, _ := relayRead(t, source.Endpoint, start, 1<<30)
		whole, _ := relayRead(t, relay.Endpoint, start, 1<<30)

		harness.Equal(t, relayRowChanges(pieces, strings.Clone), relayRowChanges(direct, binlogTarget))
		harness.Equal(t, relayStatements(pieces), relayStatements(whole))
		for _, statement := range relayStatements(whole) {
			text := strings.ReplaceAll(statement, "'sales.orders'", "a value")
			if slices.ContainsFunc([]string{"sales.", "`sales`", "sales:", "crm.", "`crm`", "crm:", "customer_relations", "withheld"},
				func(name string) bool { return strings.Contains(text, name) }) {
				t.Errorf("a source name is left in %q", statement)
			}
		}
	})
}

// The program ends at an artificial rotation to another file, so it must not get the one that is meant for replicas.
func TestRelayFeedsMariaDBBinlogFromAGTID(t *testing.T) {
	t.Parallel()
	source := binlogSource(t, harness.MariaDB)
	relay := harness.Relay(t, source.Endpoint, `route = ["sales.*=archive.{table}"]`, "--allow-file-position")
	source.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.item (n INT)")
	start := source.Value(t, "SELECT @@gtid_binlog_pos")
	source.Exec(t, "INSERT INTO sales.item VALUES (1)", "INSERT INTO sales.item VALUES (2)")
	script := harness.Command(t, harness.MariaDB.Program(t, "mysqlbinlog"), "--no-defaults", "--read-from-remote-server",
		"--host="+relay.Host(), "--port="+relay.Port(), "--user="+relay.User, "--password="+relay.Password,
		"--start-position="+start, "binlog.000001").Output()
	harness.Equal(t, strings.Count(script, "Table_map: `archive`.`item`"), 2)
}

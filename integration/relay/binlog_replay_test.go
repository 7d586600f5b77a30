package relay

import (
	"encoding/base64"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// binlogScript returns what mysqlbinlog prints for all of a server's logs.
func binlogScript(t *testing.T, source *harness.Server, args ...string) string {
	t.Helper()
	source.Exec(t, "FLUSH BINARY LOGS")
	files, err := filepath.Glob(filepath.Join(source.DataDir, "binlog.0*"))
	harness.Check(t, err)
	args = append(append([]string{"--no-defaults", "--local-load=" + harness.Dir(t)}, args...), files[:len(files)-1]...)
	return harness.Command(t, source.Flavor.Program(t, "mysqlbinlog"), args...).Output()
}

func binlogReplay(t *testing.T, proxy *harness.Proxy, script string) harness.Result {
	t.Helper()
	return proxy.Client(t, "mysql", "--binary-mode", "--skip-comments", "--local-infile", "--max-allowed-packet=1G").Input(script).Run()
}

func binlogMustReplay(t *testing.T, proxy *harness.Proxy, script string) {
	t.Helper()
	if result := binlogReplay(t, proxy, script); result.Code != 0 {
		t.Fatalf("replay failed: %.2000s", result.Stderr)
	}
}

func TestBinlogReplayGivesEqualTables(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source := binlogSource(t, flavor)
		compress := "SET binlog_transaction_compression = ON, binlog_rows_query_log_events = ON"
		if flavor == harness.MariaDB {
			compress = "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10"
		}
		workload := newBinlogWorkload(t, source.Endpoint)
		workload.exec("INSERT INTO sales.orders (id, note) VALUES (2, REPEAT('large', 4 << 20))", "CREATE TABLE sales.copied AS SELECT 1 AS n")
		for _, setting := range []string{"SET GLOBAL binlog_row_metadata = FULL", "SET GLOBAL binlog_checksum = NONE", compress, "SET GLOBAL binlog_checksum = CRC32"} {
			workload.exec(setting)
			workload.run(harness.Scale(15, 300))
		}
		binlogStatementWorkload(t, source, workload)

		t.Run("GTIDs kept", func(t *testing.T) {
			target := binlogSource(t, flavor)
			binlogMustReplay(t, harness.Serve(t, target.Endpoint, binlogRules), binlogScript(t, source, "-vv"))
			binlogSameTables(t, source.Endpoint, target.Endpoint)
		})
		if flavor != harness.MariaDB { // whose program has no such option
			t.Run("GTIDs skipped", func(t *testing.T) {
				target := harness.Shared(t, flavor)
				binlogMustReplay(t, harness.Serve(t, target.Endpoint, binlogRules), binlogScript(t, source, "--skip-gtids"))
				binlogSameTables(t, source.Endpoint, target.Endpoint)
			})
		}
	})
}

func TestBinlogReplayArchiveKeepsEveryRow(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source, target := binlogSource(t, flavor), binlogSource(t, flavor)
		binlogArchiveWorkload(t, source.Endpoint)
		binlogMustReplay(t, harness.Serve(t, target.Endpoint, binlogArchiveRules), binlogScript(t, source))
		binlogCheckArchive(t, target.Endpoint)
		if flavor != harness.MariaDB {
			harness.Equal(t, target.Value(t, "SELECT @@gtid_executed"), source.Value(t, "SELECT @@gtid_executed"))
		}
	})
}

func TestBinlogStatementsMeetTheLedger(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source, target := binlogSource(t, flavor), harness.Shared(t, flavor)
		source.Exec(t, "CREATE DATABASE sales", "CREATE DATABASE crm", "CREATE TABLE sales.turn (n INT)", "CREATE TABLE crm.turn (n INT)",
			"INSERT INTO sales.turn VALUES (1)", "INSERT INTO crm.turn VALUES (2)")
		found := regexp.MustCompile(`BINLOG '([^']*)'`).FindAllStringSubmatch(binlogScript(t, source), -1)
		format, sales, crm := found[0], found[1], found[2]
		conn := harness.Serve(t, target.Endpoint, binlogRules).Connect(t, "")
		conn.Exec(format[0])
		conn.Exec("/*!80000 SET gtid_next = AUTOMATIC */")

		// A statement that fails claims nothing, and the first that succeeds owns the table.
		if err := conn.Try(crm[0]); err == nil {
			t.Fatal("rows were applied to a table that does not exist")
		}
		target.Exec(t, "CREATE DATABASE archive", "CREATE TABLE archive.turn (n INT)")
		conn.Exec(sales[0])
		harness.WantError(t, conn.Try(crm[0]), 1105, "ErrTableRouteConflict")
		harness.WantError(t, conn.Try("BINLOG '"+base64.StdEncoding.EncodeToString([]byte("not an event"))+"'"), 1105, "ErrUnroutableEvent")
		want := []string{"1"}

		if flavor == harness.MariaDB {
			fragments := func(text string) error {
				conn.Exec("SET @binlog_fragment_0 = '" + text[:31] + "'")
				conn.Exec("SET @binlog_fragment_1 = '" + text[31:] + "'")
				return conn.Try("BINLOG @binlog_fragment_0, @binlog_fragment_1")
			}
			harness.WantError(t, fragments(crm[1]), 1105, "ErrTableRouteConflict")
			harness.Check(t, fragments(sales[1]))
			want = append(want, "1")
		}
		conn.Exec(strings.ReplaceAll(sales[0], "\n", `\n`))
		conn.Exec("COMMIT")
		harness.Equal(t, target.Column(t, "SELECT n FROM archive.turn"), append(want, "1"))
	})
}

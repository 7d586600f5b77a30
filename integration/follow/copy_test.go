package follow

import (
	"fmt"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// chunkRows is how many rows the copy puts in a chunk of a small table.
const chunkRows = 20_000

func TestCopyResumesAndNoticesDDL(t *testing.T) {
	t.Parallel()
	source, target := startSource(t, harness.MariaDB), harness.Shared(t, harness.MariaDB)
	const definition = " (id INT PRIMARY KEY, u INT UNIQUE)"
	source.Exec(t, "CREATE DATABASE shop", "USE shop", "CREATE TABLE big"+definition,
		fmt.Sprintf("INSERT INTO big SELECT seq, seq FROM seq_1_to_%d", 2*chunkRows+10),
		"CREATE TABLE altered (id INT)", "CREATE TABLE dropped (id INT)",
		"CREATE TABLE swapped (id INT)", "INSERT INTO swapped VALUES (1)",
		"CREATE TABLE spare (id INT)", "INSERT INTO spare VALUES (2)")
	j := newJob(t, source.Endpoint, target.Endpoint, "--copy-workers", "1")

	// An uncommitted row with a key of the last chunk holds the copy there.
	target.Exec(t, "CREATE DATABASE copy", "CREATE TABLE copy.big"+definition)
	blocker := target.Connect(t, "copy")
	blocker.ExecAll("BEGIN", fmt.Sprintf("INSERT INTO big VALUES (%d, NULL)", 2*chunkRows+5))
	awaitRows := func(count int) {
		harness.Eventually(t, fmt.Sprint(count, " rows"), func() bool {
			return target.Value(t, "SELECT COUNT(*) FROM copy.big") == fmt.Sprint(count)
		})
	}
	process := j.command().Start()
	awaitRows(2 * chunkRows)
	process.Kill()

	// A unique value moves from the first chunk to the last, and the second stays as it was.
	source.Exec(t, "USE shop", "DELETE FROM big WHERE id = 1",
		fmt.Sprintf("UPDATE big SET u = 1 WHERE id = %d", 2*chunkRows+1),
		"ALTER TABLE altered ADD v INT", "INSERT INTO altered VALUES (1, 1)", "DROP TABLE dropped")
	process = j.command().Start()
	awaitRows(2*chunkRows - 1)
	// The source's writers and its DDL do not wait for the copy.
	source.Exec(t, "USE shop", "SET lock_wait_timeout = 60", "INSERT INTO altered VALUES (2, 2)",
		"RENAME TABLE swapped TO x, spare TO swapped, x TO spare", "RENAME TABLE big TO y, y TO big")
	blocker.Exec("ROLLBACK")
	process.WaitForLog(t, "following")
	j.await(process)
	j.wantEqual()
	harness.Contains(t, process.Logs(), "DDL ran on the source during the copy of shop.big", fmt.Sprintf(`"kept": %d`, 2*chunkRows+9))
	harness.Equal(t, target.Value(t, "SELECT COUNT(*) FROM tableroute.apply_checkpoints WHERE name LIKE 'copy/%'"), "0")
}

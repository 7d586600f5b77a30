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
	target.Exec(t, "CREATE DATABASE copy", "CREATE TABLE copy.big"+definition, "ALTER TABLE copy.big ADD mark INT")
	blocker := target.Connect(t, "copy")
	blocker.ExecAll("BEGIN", fmt.Sprintf("INSERT INTO big (id) VALUES (%d)", 2*chunkRows+5))
	process := j.command().Start()
	harness.Eventually(t, "two chunks", func() bool {
		return target.Value(t, "SELECT COUNT(*) FROM copy.big") == fmt.Sprint(2*chunkRows)
	})
	process.Kill()
	target.Exec(t, fmt.Sprintf("UPDATE copy.big SET mark = 1 WHERE id > 0 ORDER BY id LIMIT %d", 2*chunkRows))

	// A unique value moves from the first chunk to the last, and the second stays as it was.
	source.Exec(t, "USE shop", "DELETE FROM big WHERE id = 1",
		fmt.Sprintf("UPDATE big SET u = 1 WHERE id = %d", 2*chunkRows+1),
		"ALTER TABLE altered ADD v INT", "INSERT INTO altered VALUES (1, 1)", "DROP TABLE dropped")
	process = j.command().Start()
	harness.Eventually(t, "the first chunk to be mended", func() bool {
		return target.Value(t, "SELECT COUNT(*) FROM copy.big") == fmt.Sprint(2*chunkRows-1) &&
			target.Value(t, "SELECT COUNT(*) FROM tableroute.apply_checkpoints WHERE value LIKE '%partial%'") == "0"
	})
	// The source's writers and its DDL do not wait for the copy.
	source.Exec(t, "USE shop", "SET lock_wait_timeout = 60", "INSERT INTO altered VALUES (2, 2)",
		"RENAME TABLE swapped TO x, spare TO swapped, x TO spare", "RENAME TABLE big TO y, y TO big")
	blocker.Exec("ROLLBACK")
	process.WaitForLog(t, "following")
	j.await(process)
	// The rows that had not changed were not written again.
	harness.Equal(t, target.Value(t, "SELECT COUNT(*) FROM copy.big WHERE mark = 1"), fmt.Sprint(2*chunkRows-1))
	target.Exec(t, "ALTER TABLE copy.big DROP mark")
	j.wantEqual()
	harness.Contains(t, process.Logs(), "DDL ran on the source during the copy of shop.big",
		fmt.Sprintf(`"kept": %d`, 2*chunkRows+9))
	harness.Equal(t, target.Value(t, "SELECT COUNT(*) FROM tableroute.apply_checkpoints WHERE name LIKE 'copy/%'"), "0")
}

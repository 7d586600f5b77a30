package follow

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

var newScratchSchema = regexp.MustCompile("^CREATE DATABASE `(tableroute_scratch_\\w+)`")

// MySQL leaves a schema's directory when it is killed during CREATE DATABASE.
func TestDirectoriesLeftByACrash(t *testing.T) {
	t.Parallel()
	source, target := startSource(t, harness.MariaDB), harness.Start(t, harness.MySQL, harness.Options{})
	source.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.t (id INT PRIMARY KEY)",
		"CREATE DATABASE shard", "CREATE TABLE shard.t (id INT PRIMARY KEY)")
	config := harness.File(t, "merge.toml", "[[sink.dispatchers]]\nmatcher = ['shard.*']\n"+
		"target-schema = 'merged'\nmerge = true\n")
	cutter := harness.NewCutter(t, target.Endpoint)
	j := newJob(t, source.Endpoint, target.Endpoint, "--config", config, "--target", cutter.URL()+noTLS)

	directory := filepath.Join(target.DataDir, "copy")
	harness.Check(t, os.Mkdir(directory, 0o700))
	j.fails("3678", "copy", "a crash of the target", "move the schema's directory out of the data directory")
	harness.Check(t, os.Remove(directory))
	j.catchUp()

	// The names come from a first pair of statements, so that the second pair meets their directories.
	names := make(chan string, 100)
	cutter.Edit(func(query string) string {
		if match := newScratchSchema.FindStringSubmatch(query); match != nil {
			names <- match[1]
		}
		return query
	})
	source.Exec(t, "ALTER TABLE shop.t ADD v INT", "ALTER TABLE shard.t ADD v INT")
	j.catchUp()
	for len(names) > 0 {
		harness.Check(t, os.MkdirAll(filepath.Join(target.DataDir, <-names), 0o700))
	}
	left, err := filepath.Glob(filepath.Join(target.DataDir, "tableroute_scratch_*"))
	harness.Check(t, err)
	harness.Equal(t, len(left), 3) // one to track each source schema, and one to merge

	source.Exec(t, "ALTER TABLE shop.t ADD w INT", "INSERT INTO shop.t VALUES (1, 2, 3)",
		"ALTER TABLE shard.t ADD w INT", "INSERT INTO shard.t VALUES (4, 5, 6)")
	j.catchUp()
	j.wantEqual()
	harness.Equal(t, strings.Join(target.Rows(t, "SELECT id, v, w FROM merged.t")[0], " "), "4 5 6")
}

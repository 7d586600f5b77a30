package follow

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// MySQL leaves such a directory when it is killed during CREATE DATABASE.
func TestADirectoryLeftByACrashIsPassedOver(t *testing.T) {
	t.Parallel()
	source, target := startSource(t, harness.MySQL), harness.Start(t, harness.MySQL, harness.Options{})
	source.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.t (id INT PRIMARY KEY)")
	j := newJob(t, source.Endpoint, target.Endpoint)
	j.catchUp()

	left := fmt.Sprintf("tableroute_scratch_%08x_0", uint32(xxhash.Sum64String("")))
	harness.Check(t, os.Mkdir(filepath.Join(target.DataDir, left), 0o700))
	source.Exec(t, "ALTER TABLE shop.t ADD v INT", "INSERT INTO shop.t VALUES (1, 2)")
	j.catchUp()
	j.wantEqual()
}

package shadow

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// folderHolds reports whether some file below a folder has a text.
func folderHolds(t *testing.T, dir, text string) (found bool) {
	harness.Check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // it may be a folder, or gone by now
		found = found || bytes.Contains(content, []byte(text))
		return nil
	}))
	return found
}

func startCapture(t *testing.T, target harness.Endpoint, args ...string) (proxy *harness.Proxy, dir string) {
	dir = filepath.Join(harness.Dir(t), "capture")
	return harness.Serve(t, target, `route = ["sales.*=archive.{table}"]`, append(args, "--capture", dir)...), dir
}

func replay(t *testing.T, dir string, server harness.Endpoint, args ...string) harness.Result {
	return harness.Tableroute(t, append([]string{"replay", dir, "--target", server.URL()}, args...)...).Run()
}

func replayJSON(t *testing.T, dir string, server harness.Endpoint, args ...string) (r shadowReport, code int) {
	t.Helper()
	result := replay(t, dir, server, append(args, "--speed", "max", "--json")...)
	if err := json.Unmarshal([]byte(result.Stdout), &r); err != nil {
		t.Fatalf("%v: %+v", err, result)
	}
	r.text = result.Stdout
	return r, result.Code
}

func TestCaptureAndReplay(t *testing.T) {
	target, other := harness.Shared(t, harness.MariaDB), harness.Shared(t, harness.MariaDB)
	proxy, dir := startCapture(t, target.Endpoint)
	m := shadowed{Proxy: proxy}
	m.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.log (n INT)", "INSERT INTO sales.log VALUES (1)")
	harness.Equal(t, proxy.Stop(t).Code, 0)
	proxy.Restart(t) // which goes on in the same folder
	m.sysbench(t, 500, "prepare").Output()
	m.underLoad(t, 500, harness.Scale(50, 2000), 0)
	m.Exec(t, "SELECT COUNT(*) FROM sales.log")
	harness.Equal(t, proxy.Stop(t).Code, 0)
	want := target.Checksum(t, "archive.sbtest1")
	harness.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	harness.Equal(t, folderHolds(t, dir, harness.Password), false)

	t.Run("through other rules", func(t *testing.T) {
		defer other.Wipe(t)
		r, code := replayJSON(t, dir, other.Endpoint, "--route", "sales.*=next.new_{table}")
		if code != 0 || len(r.Differences) > 0 || len(r.Notes) > 0 || r.Statements < 1000 {
			t.Errorf("exit %d: %.2000s", code, r.text)
		}
		harness.Equal(t, other.Checksum(t, "next.new_sbtest1"), want)
	})
	t.Run("on a server that differs", func(t *testing.T) {
		defer other.Wipe(t)
		other.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.log SELECT 0 AS n")
		result := replay(t, dir, other.Endpoint, "--speed", "max", "--reads-only", "--sample-rate", "0.1")
		harness.Equal(t, other.Tables(t), []string{"sales.log"})
		harness.Contains(t, result.Stdout, "not_read", "unsampled")
		result = replay(t, dir, other.Endpoint, "--speed", "max")
		harness.Equal(t, result.Code, 1)
		harness.Contains(t, result.Stdout, "DIFFERS", "error 1050", "SELECT COUNT(*) FROM sales.log")
	})
	t.Run("on its own server", func(t *testing.T) {
		for _, args := range [][]string{nil, {"--route", "sales.*=archive.{table}"}} {
			r, code := replayJSON(t, dir, target.Endpoint, args...)
			harness.Contains(t, strings.Join(r.Notes, " "), "--no-fence")
			harness.Equal(t, r.SameServer && code == 1, true)
		}
		_, code := replayJSON(t, dir, target.Endpoint, "--route", "sales.*=again.{table}")
		harness.Equal(t, code, 0)
		harness.Equal(t, target.Tables(t), []string{"again.log", "again.sbtest1", "archive.log", "archive.sbtest1"})
		harness.Equal(t, target.Checksum(t, "archive.sbtest1"), want)
		harness.Equal(t, target.Checksum(t, "again.sbtest1"), want)
		harness.Equal(t, target.Value(t, "SELECT COUNT(*) FROM archive.log"), "1")
	})
}

func TestACaptureThatIsNotWhole(t *testing.T) {
	target, other := harness.Shared(t, harness.MariaDB), harness.Shared(t, harness.MariaDB)
	proxy, dir := startCapture(t, target.Endpoint, "--capture-max-bytes", "8KiB")
	c := proxy.Connect(t, "")
	c.ExecAll("CREATE DATABASE sales", "CREATE TABLE sales.t (id INT AUTO_INCREMENT PRIMARY KEY, v TEXT)")
	c.ExecAll("INSERT INTO sales.t (v) VALUES ('first')", "INSERT INTO sales.t (v) VALUES ('second')")
	for range 200 {
		c.Exec("INSERT INTO sales.t (v) VALUES ('more')")
	}
	proxy.WaitForLog(t, "reached its size limit")
	harness.Equal(t, proxy.Stop(t).Code, 0)
	file := filepath.Join(dir, "0000000000000000.traffic")
	whole, err := os.ReadFile(file)
	harness.Check(t, err)
	harness.Equal(t, len(whole) < 9<<10, true)
	second := bytes.Index(whole, []byte("second"))

	for _, test := range []struct {
		content      []byte
		code         int
		says, lastID string
	}{
		{whole, 0, "ended at its size limit", ""},
		{whole[:second], 0, "up to the cut", "1"},
		{bytes.Replace(whole, []byte("second"), []byte("s3cond"), 1), 1, "damaged", "1"},
		{bytes.Replace(whole, []byte("traffic 1"), []byte("traffic 2"), 1), 2, "this version", ""},
	} {
		harness.Check(t, os.WriteFile(file, test.content, 0o600))
		result := replay(t, dir, other.Endpoint, "--speed", "max")
		harness.Equal(t, result.Code, test.code)
		harness.Contains(t, result.Stdout+result.Stderr, test.says)
		if test.lastID != "" {
			harness.Equal(t, other.Value(t, "SELECT MAX(id) FROM sales.t"), test.lastID)
		}
		other.Exec(t, "DROP DATABASE IF EXISTS sales")
	}
	for advice, args := range map[string][]string{
		"serve --capture wrote": {"replay", harness.Dir(t), "--target", other.URL()},
		"give --target":         {"replay", dir},
		`or "max"`:              {"replay", "--speed", "fast", dir, "--target", other.URL()},
	} {
		result := harness.Tableroute(t, args...).Run()
		harness.Equal(t, result.Code, 2)
		harness.Contains(t, result.Stderr, advice)
	}
}

func TestReplayKeepsThePace(t *testing.T) {
	server := harness.Shared(t, harness.MariaDB).Endpoint
	proxy, dir := startCapture(t, server)
	proxy.Exec(t, "SELECT 1", "DO SLEEP(0.2)", "SELECT 2") // the sleep itself is left out
	harness.Equal(t, proxy.Stop(t).Code, 0)
	start := time.Now()
	harness.Equal(t, replay(t, dir, server, "--speed", "0.1").Code, 0)
	if elapsed := time.Since(start); elapsed < 2*time.Second {
		t.Errorf("a fifth of a second at a tenth of the speed took %v", elapsed)
	}
}

package shadow

import (
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// In a soak run this is a real upgrade, from 8.0 to 9.6.
func TestTheUpgradeGuide(t *testing.T) {
	from, to := harness.MySQL, harness.MySQL
	if harness.Soak() {
		from, to = harness.MySQL80, harness.MySQL96
	}
	old, next, spare := harness.Shared(t, from), harness.Shared(t, to), harness.Shared(t, to)
	application, admin := old.Endpoint, harness.FreeAddr(t)
	application.Addr = harness.FreeAddr(t)
	replacements := []string{
		"127.0.0.1:3307", application.Addr, "127.0.0.1:9307", admin,
		"admin:secret", harness.User + ":" + harness.Password,
		"-u admin -psecret", "-u " + harness.User + " -p" + harness.Password,
	}
	for name, server := range map[string]*harness.Server{"old": old, "new": next, "spare": spare} {
		replacements = append(replacements,
			name+":3306", server.Addr, "-h "+name+" -P 3306", "-h "+server.Host()+" -P "+server.Port())
	}
	guide := harness.Guide(t, "guides/upgrade.md", from, replacements...)
	old.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.log (id INT AUTO_INCREMENT PRIMARY KEY, stage TEXT)")
	sysbench := func(server harness.Endpoint, args ...string) {
		server.Sysbench(t, append([]string{"oltp_read_write", "--mysql-db=shop", "--table-size=1000"},
			args...)...).Output()
	}
	sysbench(old.Endpoint, "prepare")

	// work sends traffic through a proxy, waits for its shadow, and stops it.
	work := func(proxy *harness.Process, stage string) {
		proxy.WaitForListener(t, application.Addr)
		application.Exec(t, "INSERT INTO shop.log (stage) VALUES ('"+stage+"')")
		if harness.Soak() {
			sysbench(application, "--threads=16", "--time=10", "run")
		}
		var r shadowReport
		harness.Eventually(t, "the queue is empty", func() bool {
			harness.Check(t, json.Unmarshal(get(t, "http://"+admin+"/shadow"), &r))
			return r.QueueBytes == 0
		})
		t.Logf("%s", get(t, "http://"+admin+"/shadow.txt"))
		harness.Equal(t, r.Verdict == "match" || r.Verdict == "slower", true)
		harness.Equal(t, proxy.Stop(t).Code, 0)
	}
	guide.Run(t, "Copy the data")
	work(guide.Run(t, "Start the shadow").Process, "rehearsal")
	harness.Contains(t, guide.Run(t, "Try a fix").Output, "No difference")
	work(guide.Run(t, "Cut over").Process, "cut over")
	guide.Run(t, "Roll back").Process.WaitForListener(t, application.Addr)
	harness.Equal(t, application.Value(t, "SELECT @@port"), old.Port())
	harness.Equal(t, application.Column(t, "SELECT stage FROM shop.log ORDER BY id"), []string{"rehearsal", "cut over"})
	harness.Equal(t, spare.Column(t, "SELECT stage FROM shop.log"), []string{"rehearsal"})
}

func get(t *testing.T, url string) []byte {
	response, err := http.Get(url)
	harness.Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	return body
}

package ledger

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// A limit of 0 on the size of files fails every write of the proxy, as a full disk does, and needs no mount.
func TestLedgerOnAFullDiskRefusesDDL(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	proxy := ledgerServe(t, server)
	conn := proxy.Connect(t, "sales")
	conn.Exec("CREATE TABLE orders (id INT)")

	var usual unix.Rlimit
	harness.Check(t, unix.Prlimit(proxy.PID(), unix.RLIMIT_FSIZE, nil, &usual))
	harness.Check(t, unix.Prlimit(proxy.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: usual.Max}, nil))
	for _, statement := range []string{"CREATE TABLE items (id INT)", "DROP TABLE orders", "RENAME TABLE orders TO old"} {
		harness.WantError(t, conn.Try(statement), 1105, ledgerUnavailable, "check that its disk has room")
	}
	conn.Exec("INSERT INTO orders VALUES (1)")
	harness.Equal(t, server.Tables(t), []string{"archive.orders"})

	harness.Check(t, unix.Prlimit(proxy.PID(), unix.RLIMIT_FSIZE, &usual, nil))
	conn.Exec("CREATE TABLE crm.items (id INT)")
	proxy.Restart(t)
	ledgerWantConflict(t, proxy.Connect(t, ""), "SELECT * FROM crm.orders", "SELECT * FROM sales.items")
}

package harness

import "testing"

func TestMain(m *testing.M) { Main(m.Run) }

func TestSharedServerComesBackEmpty(t *testing.T) {
	EachFlavor(t, func(t *testing.T, flavor Flavor) {
		var first string
		t.Run("dirty", func(t *testing.T) {
			server := Shared(t, flavor)
			first = server.Addr
			server.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.t (id INT)", "CREATE USER visitor")
			Equal(t, server.Tables(t), []string{"sales.t"})
		})
		t.Run("reused", func(t *testing.T) {
			server := Shared(t, flavor)
			Equal(t, server.Addr, first)
			Equal(t, server.Column(t, SchemasQuery), nil)
			server.Exec(t, "CREATE USER visitor", "SET GLOBAL max_connections = 77")
		})
		Equal(t, takeIdle(flavor), nil)
	})
}

func TestPrivateServerRestartsWithItsData(t *testing.T) {
	EachFlavor(t, func(t *testing.T, flavor Flavor) {
		certificates := NewCertificates(t)
		server := Start(t, flavor, Options{Binlog: true, GTID: true, TLS: certificates, Restarts: true})
		server.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.t (id INT)", "INSERT INTO sales.t VALUES (7)")
		server.Stop(t)
		server.Restart(t)
		out := server.Client(t, "mysql", "--ssl-ca="+certificates.CA, "-Ne", "SELECT id, @@log_bin FROM sales.t").Output()
		Equal(t, out, "7\t1\n")
		Equal(t, server.Rows(t, "SHOW VARIABLES LIKE 'innodb_doublewrite'"), [][]string{{"innodb_doublewrite", "ON"}})
	})
}

func TestCutterLosesRequestsAndReplies(t *testing.T) {
	server := Shared(t, MariaDB)
	cutter := NewCutter(t, server.Endpoint)
	for statement, lose := range map[string]func(string) <-chan struct{}{
		"CREATE DATABASE never_arrived": cutter.LoseRequest,
		"CREATE DATABASE arrived":       cutter.LoseReply,
	} {
		cut := lose(statement)
		if cutter.Connect(t, "").Try(statement) == nil {
			t.Fatalf("%s was acknowledged", statement)
		}
		Await(t, "the cut", cut)
	}
	Equal(t, server.Column(t, SchemasQuery), []string{"arrived"})
}

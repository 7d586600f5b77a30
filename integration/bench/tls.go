package main

import (
	"os"
	"path/filepath"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// overTLS runs sysbench with TLS. The baseline passes the client's TLS through, and so does no cryptography,
// while tableroute ends TLS on both legs. HAProxy and stunnel cannot: MySQL starts TLS in the middle of its login.
func overTLS(b *bench) {
	certificates := harness.NewCertificates(b.t)
	server := b.startServer(harness.Options{Args: []string{
		"--ssl-ca=" + certificates.CA, "--ssl-cert=" + certificates.Cert, "--ssl-key=" + certificates.Key,
		"--connect-timeout=120",
	}})
	hops := b.apart(server, []path{
		b.haproxy(server).named("HAProxy passing TLS through"),
		// 256 clients that start TLS at once can be slower than the usual limit on a login.
		b.tableroute(server, "--login-timeout", "2m", "--tls-cert", certificates.Cert, "--tls-key", certificates.Key),
		b.haproxy(server).named("HAProxy again (A/A)"),
	})
	for _, p := range hops {
		b.prepareSysbench(p)
	}
	// sysbench takes its certificates from fixed names in its folder.
	b.sysbenchDir = filepath.Dir(harness.File(b.t, "empty", ""))
	for name, file := range map[string]string{
		"cacert.pem": certificates.CA, "client-cert.pem": certificates.Cert, "client-key.pem": certificates.Key,
	} {
		harness.Check(b.t, os.Symlink(file, filepath.Join(b.sysbenchDir, name)))
	}
	accepts := func() string { return server.Rows(b.t, "SHOW GLOBAL STATUS LIKE 'Ssl_finished_accepts'")[0][1] }
	for _, p := range hops {
		before := accepts()
		b.runSysbench(p, "--mysql-ssl=on")
		if accepts() == before {
			b.t.Fatalf("sysbench did not use TLS through %s", p.name)
		}
	}
	for _, w := range []workload{writes, pointSelects} {
		b.sysbenchMatrix(server, hops, w, " over TLS", 0.95, "--mysql-ssl=on")
	}
}

package main

import (
	"fmt"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const mirrorConfig = `[shadow]
target = %q
queue-bytes = "2GiB"
`

// mirror measures what clients lose to a mirror. The shadow's server shares the machine, so its work counts too.
func mirror(b *bench) {
	server := b.startServer(harness.Options{})
	shadow := b.startServer(harness.Options{Args: []string{"--innodb-flush-log-at-trx-commit=0"}})
	config := fmt.Sprintf(mirrorConfig, shadow.URL())
	proxy := harness.Serve(b.t, server.Endpoint, config, "--route", route)
	mirrored := path{Endpoint: proxy.Endpoint, name: "with a mirror", schema: sourceSchema, process: proxy.Process}
	shadow.Exec(b.t, "CREATE DATABASE "+sourceSchema)
	catchUp := func() {
		harness.Eventually(b.t, "the shadow has caught up",
			func() bool { return proxy.Metric(b.t, "tableroute_shadow_queue_bytes") == 0 })
		if proxy.Metric(b.t, "tableroute_shadow_mirroring") != 1 {
			b.t.Fatalf("the mirror has stopped:\n%s", proxy.Logs())
		}
	}
	b.prepareSysbench(mirrored)
	catchUp()

	paths := []path{b.tableroute(server).named("without a mirror"), mirrored}
	for _, threads := range []int{1, 8} {
		var delivered []float64
		title := fmt.Sprintf("Mirroring sysbench oltp_write_only, connections: %d", threads)
		comparison{title, "transactions", b.fewer(30), paths, whole(func(p path) sample {
			s := b.runSysbench(p, fmt.Sprintf("--threads=%d", threads))
			if p.name == mirrored.name {
				ended := time.Now()
				catchUp()
				delivered = append(delivered, s.work/(s.elapsed+time.Since(ended)).Seconds())
			}
			return s
		})}.run()
		fmt.Printf("\nCounting the time that it took to catch up, the shadow got %s transactions/s.\n",
			spread("%.0f", delivered))
	}
}

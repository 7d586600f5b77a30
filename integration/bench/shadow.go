package main

import (
	"fmt"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const shadowConfig = `[shadow]
target = %q
queue-bytes = "2GiB"
`

// shadowCost measures what clients lose to a shadow. Its server shares the machine, so its work counts too.
func shadowCost(b *bench) {
	server := b.startServer(harness.Options{})
	shadow := b.startServer(harness.Options{Args: []string{"--innodb-flush-log-at-trx-commit=0"}})
	config := fmt.Sprintf(shadowConfig, shadow.URL())
	proxy := harness.Serve(b.t, server.Endpoint, config, "--route", route)
	shadowed := path{Endpoint: proxy.Endpoint, name: "with a shadow", schema: sourceSchema, process: proxy.Process}
	shadow.Exec(b.t, "CREATE DATABASE "+sourceSchema)
	catchUp := func() {
		harness.Eventually(b.t, "the shadow has caught up",
			func() bool { return proxy.Metric(b.t, "tableroute_shadow_queue_bytes") == 0 })
		if proxy.Metric(b.t, "tableroute_shadow_mirroring") != 1 {
			b.t.Fatalf("the shadow has stopped:\n%s", proxy.Logs())
		}
	}
	b.prepareSysbench(shadowed)
	catchUp()

	paths := []path{b.tableroute(server).named("without a shadow"), shadowed}
	for _, threads := range []int{1, 8} {
		var delivered []float64
		title := fmt.Sprintf("Shadowing sysbench oltp_write_only, connections: %d", threads)
		comparison{title, "transactions", b.fewer(30), paths, whole(func(p path) sample {
			s := b.runSysbench(p, fmt.Sprintf("--threads=%d", threads))
			if p.name == shadowed.name {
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

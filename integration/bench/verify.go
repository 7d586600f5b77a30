package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// verify compares a source with its replica. pt-table-checksum needs one, and has it repeat each checksum.
func verify(b *bench) {
	options := harness.Options{Binlog: true, GTID: true, Args: []string{"--mysql-native-password=ON"}}
	source := b.startServer(options)
	replica := harness.Replica{Server: harness.Start(b.t, harness.MySQL, harness.Options{
		Binlog: true, GTID: true, Args: []string{"--innodb-buffer-pool-size=2G", "--mysql-native-password=ON"},
	})}
	replica.Follow(b.t, source.Endpoint)
	rows := b.scaled(1_000_000)
	source.Sysbench(b.t, "oltp_read_only", "--mysql-db="+targetSchema, "--table-size="+strconv.Itoa(rows),
		"--create-secondary=off", "prepare").Output()
	source.Exec(b.t, "CREATE USER toolkit IDENTIFIED WITH mysql_native_password BY 'toolkit'", "GRANT ALL ON *.* TO toolkit")
	replica.CatchUp(b.t, source)

	paths := []path{{name: "pt-table-checksum"}, {name: "verify"}}
	results := comparison{"Comparing a table on two servers", "rows", b.fewer(40), paths, whole(func(p path) sample {
		start := time.Now()
		if p.name == "verify" {
			report := harness.Tableroute(b.t, "verify", "--source", source.URL(), "--target", replica.URL(),
				"--tables", targetSchema+".*").Output()
			harness.Contains(b.t, report, fmt.Sprintf("%d rows compared", rows))
		} else {
			report := harness.Command(b.t, harness.Tool(b.t, "pt-table-checksum"), "--no-version-check",
				"--recursion-method=none", "--no-check-binlog-format", "--databases="+targetSchema,
				fmt.Sprintf("h=%s,P=%s,u=toolkit,p=toolkit", source.Host(), source.Port())).Output()
			harness.Contains(b.t, report, strconv.Itoa(rows))
			replica.CatchUp(b.t, source)
		}
		return sample{work: float64(rows), elapsed: time.Since(start)}
	})}.run()
	ratios := results[1].over(results[0])
	b.verdict("verify on equal tables", spread("%.2f× pt-table-checksum", ratios), "≥ 1×", median(ratios) >= 1)
}
